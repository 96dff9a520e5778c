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

}  // namespace wick::detail
