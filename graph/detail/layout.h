#pragma once
// Where the elements of a tensor lie in a piece of memory. Views change only this.
#include <torch/types.h>

#include <optional>
#include <span>

namespace wick::detail::graph {

using Shape = c10::DimVector;

struct Layout {
  Shape sizes, strides;
  int64_t offset = 0;

  static Layout of(const torch::Tensor& tensor);
  static Layout contiguous(c10::IntArrayRef sizes);
  bool operator==(const Layout&) const = default;

  int64_t dim() const { return std::ssize(sizes); }
  int64_t numel() const { return c10::multiply_integers(sizes); }
  /// One more than the farthest place that it reaches, counted from its offset.
  int64_t span() const;
  bool is_contiguous() const;
  /// Its axes, from the widest stride to the narrowest.
  Shape memory_order() const;
};

/// A layout in one of a graph's buffers.
struct Value : Layout {
  int buffer = -1;

  bool operator==(const Value&) const = default;

  Value permute(c10::IntArrayRef order) const;
  Value move_axis(int64_t from, int64_t to) const;
  Value transpose() const { return move_axis(0, 1); }
  Value unsqueeze(int64_t axis) const;
  Value select(int64_t axis, int64_t index) const;
  Value narrow(int64_t axis, int64_t first, int64_t size) const;
  /// Broadcasts, as LibTorch does.
  Value expand(c10::IntArrayRef to) const;
};

/// The view of `whole` that `part` would be if the elements of `whole` lay in order from place 0.
/// Nothing if strides cannot express it.
std::optional<Value> view_of(const Value& whole, const Layout& part);

/// The same elements, in order, in another shape. `x` must allow that without a copy.
inline Value reshaped(const Value& x, c10::IntArrayRef sizes) {
  return view_of(x, Layout::contiguous(sizes)).value();
}

/// Whether both have the same elements at every index.
inline bool same_elements(const Value& a, const Value& b) {
  return a.sizes == b.sizes && a.expand(a.sizes) == b.expand(b.sizes);
}

/// Drops the axes of size 1, and joins neighbours that every value steps through evenly. The values
/// have one shape, apart from their last `kept` axes, which are left alone.
void collapse(std::span<Value> values, int64_t kept = 0);

}  // namespace wick::detail::graph
