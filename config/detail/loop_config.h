#pragma once
// The `trainer`, `replay` and `hooks` sections.
#include <wick/config/agent_setup.h>
#include <wick/config/detail/sources.h>

namespace wick::detail {

void read_on_policy(const Config& root, const LossInfo& loss, AgentSetup& setup);

void read_off_policy(Context& context, InitialSteps& steps, AgentSetup& setup);
/// Fills the buffer of a loss that has asked for demonstrations.
void read_demonstrations(Context& context, InitialSteps& steps, const Agent& agent);

/// Adds to the agent's own.
void read_hooks(Context& context, Agent& agent);

}  // namespace wick::detail
