#include <wick/export/detail/buffers.h>

#include <wick/core/detail/host.h>

#include <algorithm>

namespace wick::detail::ir {
namespace {

graph::Value without_repeats(graph::Value x) {
  for (int64_t axis = 0; axis < x.dim(); ++axis) {
    if (x.strides[axis] == 0) x.sizes[axis] = std::min<int64_t>(x.sizes[axis], 1);
  }
  return x;
}

std::vector<int64_t> places_in_buffer(const graph::Value& x) {
  return places_of({x.sizes.begin(), x.sizes.end()}, {x.strides.begin(), x.strides.end()},
                   x.offset);
}

}  // namespace

Buffers::Buffers(const graph::Graph& recorded, Graph& step)
    : recorded_(recorded), step_(step), elements_(recorded.buffers.size()) {
  for (const graph::Buffer& buffer : recorded.buffers) contents_.push_back(buffer.contents);
}

torch::Tensor Buffers::contents_of(const graph::Value& x) const {
  const torch::Tensor& all = contents_[x.buffer];
  return all.as_strided(x.sizes, x.strides, all.storage_offset() + x.offset);
}

Elements Buffers::read(const graph::Value& x) const {
  if (contents_[x.buffer].defined()) return elements_of(contents_of(x));
  Elements all;
  for (const int64_t place : places_in_buffer(x)) all.push_back(elements_[x.buffer].at(place));
  return all;
}

void Buffers::write(const graph::Value& x, const Elements& elements) {
  Elements& buffer = elements_[x.buffer];
  buffer.resize(recorded_.buffer_of(x).size);
  auto next = elements.begin();
  for (const int64_t place : places_in_buffer(x)) buffer.at(place) = *next++;
}

std::optional<torch::Tensor> Buffers::constant(const graph::Value& x) const {
  if (contents_[x.buffer].defined()) return contents_of(x);
  const graph::Value once = without_repeats(x);
  const Elements all = read(once);
  if (!std::ranges::all_of(all, &Element::is_constant)) return std::nullopt;
  return tensor_of(all, recorded_.dtype(x)).view(once.sizes).expand(x.sizes);
}

void Buffers::set_constant(const graph::Value& x, const torch::Tensor& values) {
  const graph::Buffer& buffer = recorded_.buffer_of(x);
  if (!contents_[x.buffer].defined()) contents_[x.buffer] = torch::zeros(buffer.size, buffer.dtype);
  contents_of(x).copy_(values);
}

void Buffers::copy(const graph::Node& node) {
  const bool is_constant = std::ranges::all_of(
      node.operands, [&](const graph::Value& x) { return contents_[x.buffer].defined(); });
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const graph::Value &from = node.operands[i], &to = node.results[i];
    if (is_constant) {
      set_constant(to, contents_of(from));
      continue;
    }
    Elements elements = read(from.expand(to.sizes));
    convert(step_, elements, recorded_.dtype(to));
    write(to, elements);
  }
}

void Buffers::pick(const graph::Node& node, const torch::Tensor& index) {
  graph::Value lines = node.operands[0];
  const int64_t step = std::exchange(lines.strides.back(), 0);
  lines.sizes = index.sizes();
  const torch::Tensor plain = index.contiguous();
  auto next = elements<int64_t>(plain).begin();
  Elements picked;
  for (const int64_t first : places_in_buffer(lines))
    picked.push_back(elements_[lines.buffer].at(first + *next++ * step));
  write(node.results[0], picked);
}

graph::Value Buffers::row_view(const graph::Value& x, RowAxis rows, int64_t row) const {
  const int64_t span = recorded_.rows() * rows.inner;
  graph::Value view = x.narrow(rows.axis, row * rows.inner, rows.inner).unsqueeze(rows.axis);
  view.sizes[rows.axis] = x.sizes[rows.axis] / span;
  view.strides[rows.axis] = x.strides[rows.axis] * span;
  return without_repeats(view);
}

bool Buffers::has_rows(const graph::Value& x, RowAxis rows) const {
  if (rows.axis >= x.dim() || x.sizes[rows.axis] % (recorded_.rows() * rows.inner) != 0)
    return false;
  if (contents_[x.buffer].defined() && x.strides[rows.axis] == 0) return true;
  const Elements first = read(row_view(x, rows, 0));
  for (int64_t row = 0; row < recorded_.rows(); ++row) {
    const auto follows = [row](const Element& own, const Element& model) {
      return own.source == model.source && own.place == model.place &&
             (own.is_constant() || own.row == row);
    };
    if (!std::ranges::equal(read(row_view(x, rows, row)), first, follows)) return false;
  }
  return true;
}

Shape Buffers::row_shape(const graph::Value& x, RowAxis rows) const {
  Shape shape(x.sizes.begin(), x.sizes.end());
  shape[rows.axis] /= recorded_.rows();
  if (shape[rows.axis] == 1) shape.erase(shape.begin() + rows.axis);
  return shape;
}

Value Buffers::row(const graph::Value& x, RowAxis rows, torch::Dtype dtype) {
  graph::Value once = without_repeats(x);
  once.sizes[rows.axis] = x.sizes[rows.axis];
  Shape shape = row_shape(once, rows);
  if (x.strides[rows.axis] == 0 && std::ssize(shape) == x.dim()) shape[rows.axis] = 1;
  const graph::Value first = row_view(x, rows, 0);
  if (const auto known = constant(first))
    return tensor_constant(step_, known->to(dtype).reshape(shape));
  Elements elements = read(first);
  convert(step_, elements, dtype);
  return arrange(step_, elements, shape, dtype);
}

void Buffers::set_rows(const graph::Value& x, RowAxis rows, Value value) {
  value = step_.cast(value, type_of(recorded_.dtype(x)).value());
  Elements elements = elements_of(step_, step_.expand(value, row_shape(x, rows)));
  for (int row = 0; row < recorded_.rows(); ++row) {
    for (Element& element : elements) element.row = row;
    write(row_view(x, rows, row), elements);
  }
}

}  // namespace wick::detail::ir
