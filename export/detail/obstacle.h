#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <optional>
#include <string>

namespace wick::detail {

/// The error that exporting the policy in any format would end with, such as "Cannot export the
/// policy: it uses aten::sort, which Wick cannot write as ONNX or C." It never throws, and leaves
/// the policy and all random streams as they were. No other thread may use the policy meanwhile.
std::optional<std::string> export_obstacle(const Policy& policy, const EnvSpec& spec);

}  // namespace wick::detail
