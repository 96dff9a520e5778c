#include <wick/graph/detail/graph.h>

#include <wick/core/detail/host.h>

#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <bit>

namespace wick::detail::graph {
namespace {

int64_t padded_width(int64_t cols) { return cols < 32 ? cols : in_odd_lines(cols); }

/// Keeps one element along each axis where all the values repeat theirs.
void drop_repeats(std::span<Value> values) {
  for (int64_t axis = 0; axis < values[0].dim(); ++axis) {
    if (std::ranges::any_of(values, [&](const Value& x) { return x.strides[axis] != 0; })) continue;
    for (Value& value : values) value.sizes[axis] = 1;
  }
}

void require_computable(torch::Dtype dtype) {
  if (dtype != torch::kFloat && dtype != torch::kLong) throw NoKernel();
}

}  // namespace

std::vector<int64_t> Graph::identity_of(const Node& node, torch::Dtype dtype) {
  std::vector<int64_t> key = {static_cast<int64_t>(node.op), static_cast<int64_t>(node.function),
                              static_cast<int64_t>(node.reducer), node.adds,
                              static_cast<int64_t>(dtype)};
  for (const Value& operand : node.operands) {
    key.insert(key.end(), {operand.buffer, operand.offset, operand.dim()});
    for (int64_t axis = 0; axis < operand.dim(); ++axis)
      key.insert(key.end(),
                 {operand.sizes[axis], operand.sizes[axis] == 1 ? 0 : operand.strides[axis]});
  }
  return key;
}

std::optional<kernels::Element> element_of(torch::Dtype dtype) {
  constexpr std::array kTypes = {torch::kFloat, torch::kDouble, torch::kBool,  torch::kUInt8,
                                 torch::kInt8,  torch::kInt16,  torch::kInt32, torch::kInt64};
  const auto* found = std::ranges::find(kTypes, dtype);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<kernels::Element>(found - kTypes.begin());
}

int64_t Node::split_axis(size_t operand) const {
  if (split == Split::kNone) return -1;
  if (op == Op::kRoutine) return operand < routine->row_operands ? 0 : -1;
  if (op == Op::kProduct) return operand == 0 || (operand == 2 && has_slope) ? 0 : -1;
  return split == Split::kAcross && op == Op::kReduce ? operands[0].dim() - 1 : 0;
}

bool Node::has_effects() const {
  return op == Op::kHost ||
         (op == Op::kOperator && graph::has_effects(std::get<c10::OperatorHandle>(call->op)));
}

int64_t Graph::row_axis(const Value& value) const {
  const int64_t row_stride = buffer_of(value).row_stride;
  for (int64_t axis = 0; row_stride > 0 && axis < value.dim(); ++axis) {
    const int64_t each = value.sizes[axis] / rows_;
    if (value.sizes[axis] % rows_ != 0 || each * value.strides[axis] != row_stride) continue;
    if (value.offset + value.narrow(axis, 0, each).span() <= row_stride) return axis;
  }
  return -1;
}

std::optional<double> Graph::number(const Value& value) const {
  const torch::Tensor& contents = buffer_of(value).contents;
  if (!contents.defined() || value.span() != 1) return std::nullopt;
  if (dtype(value) == torch::kFloat) return elements(contents)[value.offset];
  if (dtype(value) != torch::kLong) return std::nullopt;
  return static_cast<double>(elements<int64_t>(contents)[value.offset]);
}

Value Graph::add_buffer(Buffer buffer) {
  if (rows_ < 2) buffer.row_stride = 0;
  buffers.push_back(std::move(buffer));
  return {Layout::contiguous({buffers.back().size}), static_cast<int>(buffers.size()) - 1};
}

Value Graph::allocate(c10::IntArrayRef sizes, torch::Dtype dtype, int64_t row_axis, bool padded) {
  Value result{Layout::contiguous(sizes)};
  if (row_axis < 0) return {Layout(result), add_buffer({dtype, result.numel()}).buffer};
  result = {Layout::contiguous(result.move_axis(row_axis, 0).sizes)};
  if (padded && result.dim() == 2 && dtype == torch::kFloat)
    result.strides[0] = padded_width(result.sizes[1]);
  const int64_t size = result.sizes[0] * result.strides[0];
  result.buffer = add_buffer({dtype, size, size / rows_}).buffer;
  return result.move_axis(0, row_axis);
}

Value Graph::constant(const torch::Tensor& vector) {
  const std::byte* const all = bytes(vector);
  const bool is_uniform =
      vector.numel() > 0 && std::equal(all + vector.itemsize(), all + vector.nbytes(), all);
  const torch::Dtype dtype = vector.scalar_type();
  if (is_uniform && dtype == torch::kFloat)
    return scalar(elements(vector)[0]).expand({vector.numel()});
  if (is_uniform && dtype == torch::kLong)
    return scalar(elements<int64_t>(vector)[0], dtype).expand({vector.numel()});
  return add_buffer({.dtype = dtype, .size = vector.numel(), .contents = vector});
}

Value Graph::scalar(const c10::Scalar& number, torch::Dtype dtype) {
  require_computable(dtype);
  const bool is_float = dtype == torch::kFloat;
  const auto real = static_cast<float>(number.toDouble());
  const int64_t bits = is_float ? std::bit_cast<int32_t>(real) : number.toLong();
  const auto [found, is_new] = known_.try_emplace({-1, is_float, bits});
  if (!is_new) return found->second;
  const torch::Tensor contents = host_empty({1}, dtype);
  if (is_float) elements(contents)[0] = real;
  if (!is_float) elements<int64_t>(contents)[0] = bits;
  return found->second = add_buffer({.dtype = dtype, .size = 1, .contents = contents}).select(0, 0);
}

Value Graph::share(Node node, torch::Dtype dtype, c10::function_ref<Value()> allocate_result) {
  const auto [found, is_new] = known_.try_emplace(identity_of(node, dtype));
  if (is_new) {
    node.results = {found->second = allocate_result()};
    nodes.push_back(std::move(node));
  }
  return found->second;
}

Value Graph::add_node(Node node, c10::IntArrayRef sizes, torch::Dtype dtype, int64_t axes) {
  const auto has_rows = [&](const Value& x) { return row_axis(x) >= 0 && row_axis(x) < axes; };
  const auto leader = std::ranges::find_if(node.operands, has_rows);
  if (leader == node.operands.end())
    return share(std::move(node), dtype, [&] { return allocate(sizes, dtype, -1); });

  const int64_t axis = row_axis(*leader);
  for (Value& operand : node.operands) operand = operand.move_axis(axis, 0);
  node.split = Split::kRows;
  return share(std::move(node), dtype,
               [&] { return allocate(sizes, dtype, axis).move_axis(axis, 0); })
      .move_axis(0, axis);
}

Value Graph::cast(const Value& x, torch::Dtype to) {
  if (dtype(x) == to) return x;
  require_computable(to);
  if (const auto known = number(x); known && to == torch::kFloat)
    return scalar(*known).expand(x.sizes);
  Value once = x;
  drop_repeats({&once, 1});
  return add_node({Op::kCopy, {once}}, once.sizes, to, x.dim()).expand(x.sizes);
}

Value Graph::copy(const Value& x, torch::Dtype dtype) {
  const int64_t axis = row_axis(x);
  const bool splits =
      axis >= 0 && c10::multiply_integers(c10::IntArrayRef(x.sizes).slice(0, axis)) == 1;
  const Value result = allocate(x.sizes, dtype, splits ? axis : -1, false);
  nodes.push_back(
      splits ? Node{Op::kCopy, {x.move_axis(axis, 0)}, {result.move_axis(axis, 0)}, Split::kRows}
             : Node{Op::kCopy, {x}, {result}});
  return result;
}

Value Graph::assemble(c10::IntArrayRef sizes, const std::vector<std::pair<Layout, Value>>& pieces) {
  const Layout whole = Layout::contiguous(sizes);
  const torch::Dtype type = dtype(pieces[0].second);
  // The axis of the whole that the first piece with rows has them on.
  int64_t rows_on = -1;
  for (const auto& [place, value] : pieces) {
    const int64_t own = row_axis(value);
    for (int64_t axis = 0; rows_on < 0 && own >= 0 && axis < whole.dim(); ++axis) {
      if (sizes[axis] == place.sizes[own] && whole.strides[axis] == place.strides[own])
        rows_on = axis;
    }
  }
  for (const int64_t axis : {rows_on, int64_t{-1}}) {
    const Value result = allocate(sizes, type, axis);
    Node node{.op = Op::kCopy, .split = axis < 0 ? Split::kNone : Split::kRows};
    for (const auto& [place, value] : pieces) {
      const std::optional<Value> target = view_of(result, place);
      const int64_t own = target ? row_axis(*target) : -1;
      if (axis >= 0 && own < 0) break;
      node.operands.push_back(axis < 0 ? value : value.move_axis(own, 0));
      node.results.push_back(axis < 0 ? *target : target->move_axis(own, 0));
    }
    if (node.operands.size() < pieces.size()) continue;
    nodes.push_back(std::move(node));
    return result;
  }
  throw NoKernel();
}

std::optional<Value> Graph::simplified(Function function, const std::vector<Value>& operands) {
  const auto is = [&](size_t i, double value) { return number(operands[i]) == value; };
  using enum Function;
  if ((function == kMul || function == kDiv) && is(1, 1)) return operands[0];
  if (function == kMul && is(0, 1)) return operands[1];
  if (function == kWhere && number(operands[0])) return operands[is(0, 0) ? 2 : 1];
  if (dtype(operands[0]) == torch::kLong && function == kAdd && is(1, 0)) return operands[0];
  if (dtype(operands[0]) != torch::kFloat ||
      !std::ranges::all_of(operands, [&](const Value& x) { return number(x).has_value(); })) {
    return std::nullopt;
  }
  std::array<float, 4> numbers{};
  kernels::Tile tile;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i > 0 && i <= operands.size()) numbers[i] = static_cast<float>(*number(operands[i - 1]));
    tile.data[i] = reinterpret_cast<std::byte*>(&numbers[i]);
  }
  kernels::map_kernel(function)(tile);
  return scalar(numbers[0]);
}

Value Graph::map(Function function, std::vector<Value> operands) {
  const torch::Dtype type = dtype(operands[0]);
  require_computable(type);
  if (type == torch::kLong && !kernels::integer_map_kernel(function)) throw NoKernel();
  Shape sizes;
  for (const Value& operand : operands) {
    if (dtype(operand) != type) throw NoKernel();
    sizes = at::infer_size_dimvector(sizes, operand.sizes);
  }
  for (Value& operand : operands) operand = operand.expand(sizes);
  if (const auto simpler = simplified(function, operands)) return simpler->expand(sizes);
  // Images stay in the order that convolutions like.
  if (std::ranges::any_of(operands, has_channels_last)) {
    for (Value& operand : operands) operand = operand.move_axis(1, 3);
    return map_in_order(function, std::move(operands)).move_axis(3, 1);
  }
  return map_in_order(function, std::move(operands));
}

Value Graph::map_in_order(Function function, std::vector<Value> operands) {
  const Shape sizes = operands[0].sizes;
  const torch::Dtype type = dtype(operands[0]);

  drop_repeats(operands);
  const Shape computed = operands[0].sizes;
  return add_node({.op = Op::kMap, .operands = std::move(operands), .function = function}, computed,
                  type, std::ssize(sizes))
      .expand(sizes);
}

Value Graph::reduce(Reducer reducer, const Value& x, int64_t axis) {
  require_computable(dtype(x));
  const bool gives_index = reducer == Reducer::kArgMax || reducer == Reducer::kArgMin;
  const Value first = x.select(axis, 0);
  if (x.sizes[axis] == 1 || x.strides[axis] == 0) {
    if (gives_index) return scalar(0, torch::kLong).expand(first.sizes);
    return reducer == Reducer::kSum ? map(Function::kMul, {first, scalar(x.sizes[axis], dtype(x))})
                                    : first;
  }
  Node node{.op = Op::kReduce, .operands = {x.move_axis(axis, x.dim() - 1)}, .reducer = reducer};
  if (row_axis(x) == axis && !gives_index && dtype(x) == torch::kFloat) node.split = Split::kAcross;
  return add_node(std::move(node), first.sizes, gives_index ? torch::kLong : dtype(x), first.dim());
}

Value Graph::gather(const Value& x, const Value& index, int64_t axis) {
  require_computable(dtype(x));
  const int64_t last = x.dim() - 1;
  const Value picks = index.move_axis(axis, last);
  Value source = x.move_axis(axis, last);
  for (int64_t other = 0; other < last; ++other) source.sizes[other] = picks.sizes[other];
  return add_node({Op::kGather, {source, picks}}, picks.sizes, dtype(x), last)
      .move_axis(last, axis);
}

Value Graph::scatter(const Value& base, const Value& x, const Value& index, int64_t axis,
                     bool adds) {
  const int64_t last = base.dim() - 1;
  if (dtype(base) != torch::kFloat || base.select(axis, 0).sizes != index.select(axis, 0).sizes)
    throw NoKernel();
  Value source = x;
  source.sizes = index.sizes;
  const Value whole = base.move_axis(axis, last);
  const std::vector<Value> operands = {whole, source.move_axis(axis, last),
                                       index.move_axis(axis, last)};
  return add_node({.op = Op::kScatter, .operands = operands, .adds = adds}, whole.sizes,
                  torch::kFloat, last)
      .move_axis(last, axis);
}

Value Graph::with_contiguous_rows(const Value& matrix) {
  return has_contiguous_rows(matrix) ? matrix : copy(matrix, torch::kFloat);
}

Value Graph::product(const Value& a, const Value& b, const std::optional<Value>& bias) {
  if (dtype(a) != torch::kFloat || dtype(b) != torch::kFloat) throw NoKernel();
  const Shape sizes = {a.sizes[0], b.sizes[1]};
  const bool sums_rows = row_axis(a) != 0 && (row_axis(a) == 1 || row_axis(b) == 0);
  const bool is_flipped = row_axis(a) < 0 && row_axis(b) == 1;
  if (bias) {
    const Value each = bias->expand(sizes);
    if (sums_rows || is_flipped || (sizes[0] > 1 && each.strides[0] != 0))
      return map(Function::kAdd, {product(a, b), each});
  }
  if (is_flipped) return product(b.transpose(), a.transpose()).transpose();
  if (sums_rows) {
    return share({.op = Op::kOuterSum,
                  .operands = {with_contiguous_rows(a.transpose()), with_contiguous_rows(b)},
                  .split = Split::kAcross},
                 torch::kFloat, [&] { return allocate(sizes, torch::kFloat, -1); });
  }
  Node node{
      Op::kProduct,
      {with_contiguous_rows(a), has_contiguous_rows(b.transpose()) ? b : with_contiguous_rows(b)}};
  if (bias)
    node.operands.push_back(with_contiguous_rows(bias->expand(sizes).narrow(0, 0, 1)).select(0, 0));
  const bool splits = row_axis(node.operands[0]) == 0;
  node.split = splits ? Split::kRows : Split::kNone;
  return share(std::move(node), torch::kFloat,
               [&] { return allocate(sizes, torch::kFloat, splits ? 0 : -1); });
}

}  // namespace wick::detail::graph
