#pragma once
// The `agents` and `groups` sections: what learns for whom, in a run of several agents.
#include <wick/config/agent_setup.h>
#include <wick/config/detail/warm_start.h>

namespace wick::detail {

/// Fills in the setup's `groups`, and its `agent` for the whole.
void read_groups(const Config& root, const Registry& registry, const MultiAgentSpec& spec,
                 AgentSetup& setup);
/// Loads the first weights of each group's policy.
void load_group_weights(const Config& root, const WarmStart& start, const AgentSetup& setup);

}  // namespace wick::detail
