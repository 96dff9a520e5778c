#pragma once
#include <wick/core/spec.h>

#include <algorithm>

namespace wick::detail {

inline bool is_image(const Spec& spec) {
  return spec.dtype() == torch::kByte && spec.shape().size() >= 2;
}

/// Adds the observations that are images to `keys`, unless it has them.
inline void add_image_keys(const CompositeSpec& observation, Keys& keys) {
  for (const auto& [key, leaf] : observation) {
    if (is_image(leaf) && std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
}

/// Whether one step's leaf of this shape is taken to be [depth, *frame].
inline bool is_stack(c10::IntArrayRef shape) {
  constexpr int64_t kDeepestStack = 16;
  return shape.size() >= 3 && shape[0] <= kDeepestStack;
}
/// The frames in such a leaf. What is not a stack is one frame.
inline int64_t stack_depth(c10::IntArrayRef shape) { return is_stack(shape) ? shape[0] : 1; }

}  // namespace wick::detail
