#pragma once
// The `trainer` and `replay` sections.
#include <wick/config/registry.h>
#include <wick/trainers/off_policy.h>
#include <wick/trainers/on_policy.h>

namespace wick::detail {

OnPolicyOptions read_on_policy(const Config& section, const LossInfo& loss, const Agent& agent);
OffPolicyOptions read_off_policy(const Config& root, const Agent& agent, int64_t total_frames);

}  // namespace wick::detail
