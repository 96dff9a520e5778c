#include <wick/export/detail/elements.h>

#include <wick/core/detail/host.h>

#include <algorithm>
#include <bit>
#include <map>

namespace wick::detail::ir {
namespace {

/// The strides with which a view of `shape` reaches `places`, if any do.
std::optional<Shape> strides_to(const std::vector<int64_t>& places, const Shape& shape) {
  Shape strides = row_major_strides(shape);
  for (int64_t& stride : strides) stride = places[stride] - places[0];
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; }) ||
      places_of(shape, strides, places[0]) != places) {
    return std::nullopt;
  }
  return strides;
}

/// The shape in which `places` might be a view: an axis for each run of even steps.
Shape even_runs(const std::vector<int64_t>& places) {
  Shape shape;
  for (size_t step = 1; step < places.size(); step *= shape.front()) {
    const int64_t stride = places[step] - places[0];
    size_t size = 2;
    while (size * step < places.size() &&
           places[size * step] - places[(size - 1) * step] == stride) {
      ++size;
    }
    while (places.size() / step % size != 0) ++size;
    shape.insert(shape.begin(), static_cast<int64_t>(size));
  }
  return shape;
}

Value from_one_source(Graph& graph, const Elements& elements, const Shape& shape) {
  const auto source = static_cast<Value>(elements[0].source);
  std::vector<int64_t> places;
  for (const Element& element : elements) places.push_back(element.place);
  for (const Shape& tried : {shape, even_runs(places)}) {
    if (const auto strides = strides_to(places, tried))
      return graph.reshape(graph.view(source, tried, *strides, places[0]), shape);
  }
  return graph.take(source, graph.integers(shape, places));
}

/// The end of each stretch along `axis` in which no element's source differs from its neighbour's.
std::vector<int64_t> stretch_ends(const Elements& elements, const Shape& shape, size_t axis) {
  const int64_t step = row_major_strides(shape)[axis];
  std::vector<bool> is_first(shape[axis]);
  for (int64_t i = step; step > 0 && i < std::ssize(elements); ++i) {
    if (elements[i].source != elements[i - step].source) is_first[i / step % shape[axis]] = true;
  }
  std::vector<int64_t> ends;
  for (int64_t end = 1; end <= shape[axis]; ++end) {
    if (end == shape[axis] || is_first[end]) ends.push_back(end);
  }
  return ends;
}

}  // namespace

std::optional<Type> type_of(torch::Dtype dtype) {
  constexpr std::pair<torch::Dtype, Type> kTypes[] = {
      {torch::kFloat, Type::kFloat}, {torch::kDouble, Type::kDouble}, {torch::kBool, Type::kBool},
      {torch::kUInt8, Type::kUint8}, {torch::kInt8, Type::kInt8},     {torch::kInt16, Type::kInt16},
      {torch::kInt32, Type::kInt32}, {torch::kInt64, Type::kInt64}};
  for (const auto& [known, type] : kTypes) {
    if (known == dtype) return type;
  }
  return std::nullopt;
}

Value tensor_constant(Graph& graph, const torch::Tensor& tensor) {
  const torch::Tensor plain = tensor.contiguous();
  return graph.constant(plain.sizes().vec(), type_of(plain.scalar_type()).value(),
                        {bytes(plain), plain.nbytes()});
}

Elements elements_of(const torch::Tensor& constant) {
  const torch::Tensor numbers = constant.to(torch::kDouble).contiguous();
  Elements all;
  for (const double number : elements<double>(numbers))
    all.push_back({.place = std::bit_cast<int64_t>(number)});
  return all;
}

Elements elements_of(const Graph& graph, Value value) {
  const Node view = graph.as_view(value);
  Elements all;
  for (const int64_t place : places_of(view.shape, view.strides, view.offset))
    all.push_back({0, static_cast<int>(view.operands[0]), place});
  return all;
}

torch::Tensor tensor_of(const Elements& constants, torch::Dtype dtype) {
  const torch::Tensor numbers = host_empty({std::ssize(constants)}, torch::kDouble);
  std::ranges::transform(constants, elements<double>(numbers).begin(),
                         [](const Element& each) { return std::bit_cast<double>(each.place); });
  return numbers.to(dtype);
}

void convert(Graph& graph, Elements& elements, torch::Dtype dtype) {
  Elements constants;
  std::ranges::copy_if(elements, std::back_inserter(constants), &Element::is_constant);
  constants = elements_of(tensor_of(constants, dtype));
  auto next_constant = constants.begin();
  std::map<int, int> copies;
  for (Element& element : elements) {
    if (element.is_constant()) {
      element = *next_constant++;
      continue;
    }
    const auto [copy, is_new] = copies.try_emplace(element.source);
    if (is_new) copy->second = static_cast<int>(graph.cast(element.source, type_of(dtype).value()));
    element.source = copy->second;
  }
}

Value arrange(Graph& graph, const Elements& elements, const Shape& shape, torch::Dtype dtype) {
  const Shape strides = row_major_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::vector<int64_t> ends = stretch_ends(elements, shape, axis);
    if (ends.size() == 1) continue;
    std::vector<Value> parts;
    int64_t first = 0;
    for (const int64_t end : ends) {
      Shape own = shape;
      own[axis] = end - first;
      Elements part;
      for (const int64_t place : places_of(own, strides, first * strides[axis]))
        part.push_back(elements[place]);
      parts.push_back(arrange(graph, part, own, dtype));
      first = end;
    }
    return graph.concat(std::move(parts), axis);
  }
  if (elements[0].is_constant())
    return tensor_constant(graph, tensor_of(elements, dtype).view(shape));
  return from_one_source(graph, elements, shape);
}

}  // namespace wick::detail::ir
