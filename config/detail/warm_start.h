#pragma once
#include <wick/config/agent_setup.h>

namespace wick::detail {

/// The `init` section, and the networks that it may fill.
struct WarmStart {
  std::filesystem::path from;  // Empty if there is none.
  bool critics = false;
  Context::Networks networks;
};

/// `source`, or the policy file of the run whose folder it is.
std::filesystem::path policy_file_in(const std::filesystem::path& source);

/// Loads the agent's first weights. `envs` may be null; they are stepped only to measure
/// observations that this run normalises and the saved one did not.
void load_warm_start(const Config& root, const Registry& registry, const WarmStart& start,
                     const AgentSetup& setup, const EnvSpec& spec,
                     const std::shared_ptr<BatchedEnv>& envs);

}  // namespace wick::detail
