#pragma once
// What the commands that use a saved policy need of its run's config.
#include <wick/collectors/arena.h>
#include <wick/config/detail/document.h>
#include <wick/config/registry.h>

namespace wick::detail {

/// The config's agent, with its first weights, for so many environments of this spec. Without a
/// spec, the config's environments are made to find it.
Agent build_blank_agent(const Registry& registry, Node document, const Device& device,
                        std::optional<EnvSpec> spec, int64_t num_envs);

struct EvaluationRequest {
  std::vector<std::string> changed_keys;  // Each must be one that an evaluation reads.
  bool explore = false;
  bool zero_is_default = true;  // A config that asks for no episodes then gets the usual number.
  bool one_env = false;
};

/// The environments that a config's run scores its policy in.
struct Evaluation {
  std::string env_name;
  std::shared_ptr<BatchedEnv> envs;
  EvaluateOptions options;
  bool clip_actions, fast_path;
  std::optional<bool> compile;
  std::shared_ptr<const Opponents> opponents;  // Null if there are none.
};
Evaluation build_evaluation(const Registry& registry, Node document,
                            const EvaluationRequest& request);

}  // namespace wick::detail
