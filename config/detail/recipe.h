#pragma once
#include <wick/config/detail/document.h>
#include <wick/config/registry.h>
#include <wick/trainers/trainer.h>

namespace wick::detail {

/// A whole config, checked and built. Nothing has been written or trained.
struct Recipe {
  std::unique_ptr<Trainer> trainer;
  Node resolved;
  std::string title;               // Such as "clip_ppo on CartPole-v1".
  std::vector<std::string> notes;  // What the user should know of the config.
};

/// Throws InputError for any mistake in the config. The trainer will write to `folder`. If it is to
/// resume from a `checkpoint`, the config must fit that.
Recipe build_recipe(const Registry& registry, Node document,
                    const std::filesystem::path& folder = {},
                    const Safetensors* checkpoint = nullptr);

/// The same for a config that the user has just written, with more help for its mistakes.
Recipe build_new_recipe(const Registry& registry, const Node& document,
                        const std::filesystem::path& folder = {});

/// Only the config's policy, with its first weights.
std::shared_ptr<Policy> build_policy(const Registry& registry, Node document, const Device& device);

/// The environments that a config's run scores its policy in.
struct Evaluation {
  std::shared_ptr<BatchedEnv> envs;
  EvaluateOptions options;
  bool fast_path;
  std::optional<bool> compile;
};
/// With `zero_is_default`, a config that asks for no episodes gets the usual number.
Evaluation build_evaluation(const Registry& registry, Node document, bool zero_is_default);

}  // namespace wick::detail
