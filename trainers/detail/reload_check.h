#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

namespace wick::detail {

/// If the policy has registered layers of the user's own: why its file would load as another
/// policy, which it finds by trying. It leaves the policy and LibTorch's generator as they were.
std::optional<std::string> reload_problem(Policy& policy, const EnvSpec& spec);

}  // namespace wick::detail
