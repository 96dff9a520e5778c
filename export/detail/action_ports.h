#pragma once
// From the action that a policy returns to the outputs of its export.
#include <wick/envs/env.h>
#include <wick/export/detail/graph.h>
#include <wick/modules/policy.h>

namespace wick::detail::ir {

/// Throws if the spec has choices and a mask, and the mask does not fit them.
void check_mask_spec(const Policy& policy, const EnvSpec& spec);

/// One output for each part of the action in `result`, or else one for all of it. They are
/// computed by operators, so that a recording includes them, and they obey any mask in `step`.
std::vector<std::pair<Port, torch::Tensor>> action_ports(const Policy& policy, const Spec& action,
                                                         const TensorDict& step,
                                                         const TensorDict& result);

}  // namespace wick::detail::ir
