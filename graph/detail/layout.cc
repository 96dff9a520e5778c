#include <wick/graph/detail/layout.h>

#include <algorithm>
#include <numeric>

namespace wick::detail::graph {
namespace {

void erase_axis(Value& value, int64_t axis) {
  value.sizes.erase(value.sizes.begin() + axis);
  value.strides.erase(value.strides.begin() + axis);
}

}  // namespace

Layout Layout::of(const torch::Tensor& tensor) {
  return {Shape(tensor.sizes()), Shape(tensor.strides()), tensor.storage_offset()};
}

Layout Layout::contiguous(c10::IntArrayRef sizes) {
  Layout layout{Shape(sizes), Shape(sizes.size(), 1)};
  for (int64_t axis = layout.dim() - 1; axis > 0; --axis)
    layout.strides[axis - 1] = layout.strides[axis] * sizes[axis];
  return layout;
}

int64_t Layout::span() const {
  if (numel() == 0) return 0;
  int64_t last = 0;
  for (int64_t axis = 0; axis < dim(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return last + 1;
}

bool Layout::is_contiguous() const {
  int64_t expected = 1;
  for (int64_t axis = dim() - 1; axis >= 0; --axis) {
    if (sizes[axis] != 1 && strides[axis] != expected) return false;
    expected *= sizes[axis];
  }
  return true;
}

Shape Layout::memory_order() const {
  Shape order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(-strides[axis], axis); });
  return order;
}

Value Value::permute(c10::IntArrayRef order) const {
  Value view = *this;
  for (int64_t axis = 0; axis < dim(); ++axis) {
    view.sizes[axis] = sizes[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

Value Value::move_axis(int64_t from, int64_t to) const {
  Value view = *this;
  erase_axis(view, from);
  view.sizes.insert(view.sizes.begin() + to, sizes[from]);
  view.strides.insert(view.strides.begin() + to, strides[from]);
  return view;
}

Value Value::unsqueeze(int64_t axis) const {
  Value view = *this;
  view.sizes.insert(view.sizes.begin() + axis, 1);
  view.strides.insert(view.strides.begin() + axis, 0);
  return view;
}

Value Value::select(int64_t axis, int64_t index) const {
  Value view = narrow(axis, index, 1);
  erase_axis(view, axis);
  return view;
}

Value Value::narrow(int64_t axis, int64_t first, int64_t size) const {
  Value view = *this;
  view.offset += first * strides[axis];
  view.sizes[axis] = size;
  return view;
}

Value Value::expand(c10::IntArrayRef to) const {
  Value view = *this;
  while (view.dim() < std::ssize(to)) view = view.unsqueeze(0);
  for (int64_t axis = 0; axis < view.dim(); ++axis) {
    if (view.sizes[axis] == 1) view.strides[axis] = 0;
    view.sizes[axis] = to[axis];
  }
  return view;
}

std::optional<Value> view_of(const Value& whole, const Layout& part) {
  Value base = whole;
  collapse({&base, 1});
  const Shape steps = Layout::contiguous(base.sizes).strides;
  Value view{{part.sizes, Shape(part.sizes.size(), 0), base.offset}, base.buffer};

  // The highest index that the part reaches along each axis of the base, which it must not pass.
  Shape reach(base.sizes.size());
  for (int64_t axis = 0; axis < base.dim(); ++axis) {
    reach[axis] = part.offset / steps[axis] % base.sizes[axis];
    view.offset += reach[axis] * base.strides[axis];
  }
  for (int64_t own = 0; own < part.dim(); ++own) {
    const int64_t stride = part.strides[own];
    if (part.sizes[own] <= 1 || stride == 0) continue;
    const int64_t axis =
        std::ranges::find_if(steps, [&](int64_t step) { return step <= stride; }) - steps.begin();
    if (axis == base.dim() || stride % steps[axis] != 0) return std::nullopt;
    reach[axis] += stride / steps[axis] * (part.sizes[own] - 1);
    if (reach[axis] >= base.sizes[axis]) return std::nullopt;
    view.strides[own] = stride / steps[axis] * base.strides[axis];
  }
  return view;
}

void collapse(std::span<Value> values, int64_t kept) {
  const Value& first = values[0];
  for (int64_t axis = first.dim() - kept - 1; axis >= 0; --axis) {
    const auto continues = [axis](const Value& value) {
      return value.strides[axis] == value.strides[axis + 1] * value.sizes[axis + 1];
    };
    const int64_t size = first.sizes[axis];
    if (size != 1 && (axis + 1 == first.dim() - kept || !std::ranges::all_of(values, continues)))
      continue;
    for (Value& value : values) {
      if (size != 1) value.sizes[axis + 1] *= size;
      erase_axis(value, axis);
    }
  }
}

}  // namespace wick::detail::graph
