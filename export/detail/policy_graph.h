#pragma once
#include <wick/envs/env.h>
#include <wick/export/detail/graph.h>
#include <wick/modules/policy.h>

namespace wick::detail::ir {

/// What `policy.act` records, with its inputs in the order of the spec. Any recurrent state comes
/// last among the inputs and the outputs. Throws if that cannot be written, and says why. It
/// treats the policy as export.h says.
Graph policy_graph(const Policy& policy, const EnvSpec& spec);

}  // namespace wick::detail::ir
