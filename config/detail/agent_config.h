#pragma once
// The part of a config that needs no environment: what `make_agent` and the commands share.
#include <wick/config/agent_setup.h>
#include <wick/config/detail/sources.h>
#include <wick/config/detail/warm_start.h>

namespace wick::detail {

/// Reads the top-level keys, and returns the name of the device.
std::string read_run(const Config& root, RunOptions& run);
Device read_device(const Config& root, const std::string& name);

void read_evaluation_limit(const Config& section, std::optional<int64_t>& limit);

/// The agent of the `loss` section, on the default device.
Agent build_agent(Context& context);

/// Builds that agent in the setup, and reads its loop, its optimizers and its hooks. Returns the
/// agent's own networks.
Context::Networks read_learning(Context& context, InitialSteps& steps, AgentSetup& setup);

/// Fills in the rest of a setup that has its `num_envs`, and has been through `read_run`. Returns
/// the `init` section, which it has not loaded yet.
WarmStart read_agent(const Config& root, const Registry& registry, const EnvSpec& spec,
                     InitialSteps& steps, AgentSetup& setup, bool is_data_only = false);

}  // namespace wick::detail
