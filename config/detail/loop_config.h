#pragma once
// The `trainer`, `replay` and `hooks` sections.
#include <wick/config/agent_setup.h>

namespace wick::detail {

void read_on_policy(const Config& root, const LossInfo& loss, AgentSetup& setup);

void read_off_policy(const Config& root, const Registry& registry, AgentSetup& setup);

/// Adds to the agent's own.
void read_hooks(Context& context, Agent& agent);

}  // namespace wick::detail
