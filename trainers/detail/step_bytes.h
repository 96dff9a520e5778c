#pragma once
#include <wick/envs/env.h>
#include <wick/replay/detail/images.h>

#include <algorithm>

namespace wick::detail {

/// The least that a step can take. Under each of the `image_keys`, it has one new frame.
inline double step_bytes(const EnvSpec& spec, const Keys& image_keys = {}) {
  constexpr double kRewardAndFlags = sizeof(float) + 5;
  double bytes = kRewardAndFlags +
                 static_cast<double>(spec.action.numel() * c10::elementSize(spec.action.dtype()));
  for (const auto& [key, leaf] : spec.observation) {
    const bool once = std::ranges::count(image_keys, key) > 0;
    const int64_t numbers = once ? leaf.numel() / stack_depth(leaf.shape()) : 2 * leaf.numel();
    bytes += static_cast<double>(numbers * c10::elementSize(leaf.dtype()));
  }
  return bytes;
}

}  // namespace wick::detail
