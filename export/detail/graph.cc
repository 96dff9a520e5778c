#include <wick/export/detail/graph.h>

#include <algorithm>
#include <utility>

namespace wick::detail::ir {

int64_t count(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) product *= size;
  return product;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0; step *= shape[axis])
    strides[axis] = shape[axis] == 1 ? 0 : step;
  return strides;
}

std::vector<int64_t> places_of(const Shape& shape, const Shape& strides, int64_t offset) {
  std::vector<int64_t> places(count(shape), offset);
  int64_t done = 1;
  for (size_t axis = shape.size(); !places.empty() && axis-- > 0; done *= shape[axis]) {
    for (int64_t i = done; i < done * shape[axis]; ++i)
      places[i] = places[i - done] + strides[axis];
  }
  return places;
}

Value Graph::add(Node node) {
  const auto equal = std::ranges::find(nodes_, node);
  if (equal != nodes_.end() && node.op != Op::kInput) return equal - nodes_.begin();
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

Value Graph::input(std::string name, Shape shape, Type type) {
  const Value value = add({.op = Op::kInput, .shape = std::move(shape), .type = type});
  inputs_.push_back({.name = std::move(name), .value = value});
  return value;
}

void Graph::output(Port port) {
  const Node& node = nodes_[port.value];
  // The caller of a C header may give an output the memory of an input.
  if (nodes_[as_view(port.value).operands[0]].op == Op::kInput) {
    port.value =
        add({.op = Op::kCopy, .operands = {port.value}, .shape = node.shape, .type = node.type});
  }
  port.is_output = true;
  outputs_.push_back(std::move(port));
}

Value Graph::constant(Shape shape, Type type, std::span<const std::byte> bytes) {
  return add({.op = Op::kConstant,
              .shape = std::move(shape),
              .type = type,
              .bytes = {bytes.begin(), bytes.end()}});
}

Value Graph::integers(Shape shape, const std::vector<int64_t>& numbers) {
  return constant(std::move(shape), Type::kInt64, std::as_bytes(std::span(numbers)));
}

Value Graph::scalar(int64_t number, Type type) {
  if (type == Type::kInt64) return integers({}, {number});
  const auto real = static_cast<float>(number);
  return constant({}, type, std::as_bytes(std::span(&real, 1)));
}

Value Graph::view(Value x, Shape shape, Shape strides, int64_t offset) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  if (shape == nodes_[x].shape && strides == row_major_strides(shape)) return x;
  return add({.op = Op::kView,
              .operands = {x},
              .shape = std::move(shape),
              .type = nodes_[x].type,
              .strides = std::move(strides),
              .offset = offset});
}

Node Graph::as_view(Value x) const {
  const Node& node = nodes_[x];
  if (node.op == Op::kView) return node;
  return {.op = Op::kView,
          .operands = {x},
          .shape = node.shape,
          .type = node.type,
          .strides = row_major_strides(node.shape)};
}

Value Graph::expand(Value x, const Shape& shape) {
  const Node own = as_view(x);
  return view(own.operands[0], shape, own.strides, own.offset);
}

Value Graph::reshape(Value x, Shape shape) {
  const Node own = as_view(x);
  if (own.shape == shape) return x;
  if (nodes_[x].op == Op::kConstant) return constant(std::move(shape), own.type, nodes_[x].bytes);
  if (own.strides == row_major_strides(own.shape))
    return view(own.operands[0], shape, row_major_strides(shape), own.offset);
  return add({.op = Op::kCopy, .operands = {x}, .shape = std::move(shape), .type = own.type});
}

Value Graph::cast(Value x, Type type) {
  const Node& node = nodes_[x];
  if (node.type == type) return x;
  if (node.op == Op::kCopy) {
    // Every type holds a bool exactly.
    const Node& before = nodes_[node.operands[0]];
    if (before.type == Type::kBool && before.op != Op::kView) return cast(node.operands[0], type);
  }
  return add({.op = Op::kCopy, .operands = {x}, .shape = node.shape, .type = type});
}

Value Graph::concat(std::vector<Value> parts, size_t axis) {
  Shape shape = nodes_[parts[0]].shape;
  const Type type = nodes_[parts[0]].type;
  for (size_t i = 1; i < parts.size(); ++i) shape[axis] += nodes_[parts[i]].shape[axis];
  return add({.op = Op::kConcat,
              .operands = std::move(parts),
              .shape = std::move(shape),
              .type = type,
              .axis = axis});
}

Value Graph::map(Function function, std::vector<Value> operands) {
  Shape shape;
  for (const Value operand : operands) {
    const Shape& own = nodes_[operand].shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(), std::ranges::max);
  }
  const bool compares = function >= Function::kEqual && function <= Function::kLessEqual;
  const Type type = compares ? Type::kBool : nodes_[operands.back()].type;
  return add({.op = Op::kMap,
              .operands = std::move(operands),
              .shape = std::move(shape),
              .type = type,
              .function = function});
}

Value Graph::reduce(Reducer reducer, Value x) {
  const Node& node = nodes_[x];
  const bool gives_index = reducer == Reducer::kArgMax || reducer == Reducer::kArgMin;
  // Subtracting one number from all, as log_softmax does, changes no winner.
  if (gives_index && node.op == Op::kMap && node.function == Function::kSub) {
    const Node &all = nodes_[node.operands[0]], &shift = nodes_[node.operands[1]];
    if (all.op != Op::kConstant && all.shape == node.shape &&
        (shift.shape.empty() || shift.shape.back() == 1)) {
      return reduce(reducer, node.operands[0]);
    }
  }
  return add({.op = Op::kReduce,
              .operands = {x},
              .shape = {node.shape.begin(), node.shape.end() - 1},
              .type = gives_index ? Type::kInt64 : node.type,
              .reducer = reducer});
}

Value Graph::take(Value x, Value places) {
  return add({.op = Op::kTake,
              .operands = {reshape(x, {count(nodes_[x].shape)}), places},
              .shape = nodes_[places].shape,
              .type = nodes_[x].type});
}

Value Graph::put(Value base, Value x, Value places, bool adds) {
  const Shape all = {count(nodes_[base].shape)}, some = {count(nodes_[x].shape)};
  return add({.op = Op::kPut,
              .operands = {reshape(base, all), reshape(x, some), reshape(places, some)},
              .shape = all,
              .adds = adds});
}

Value Graph::linear(std::vector<Value> operands) {
  Shape shape = nodes_[operands[0]].shape;
  shape.back() = nodes_[operands[1]].shape[0];
  return add({.op = Op::kLinear, .operands = std::move(operands), .shape = std::move(shape)});
}

Value Graph::slide(Op op, std::vector<Value> operands, Window window, Shape shape) {
  return add({.op = op,
              .operands = std::move(operands),
              .shape = std::move(shape),
              .window = std::move(window)});
}

std::vector<Value> Graph::schedule() const {
  std::vector<bool> needed(nodes_.size());
  for (const Port& port : outputs_) needed[port.value] = true;
  std::vector<Value> order;
  for (Value value = nodes_.size(); value-- > 0;) {
    if (!needed[value]) continue;
    order.push_back(value);
    for (const Value operand : nodes_[value].operands) needed[operand] = true;
  }
  std::ranges::reverse(order);
  return order;
}

std::vector<Port> Graph::ports() const {
  const std::vector<Value> needed = schedule();
  std::vector<Port> all;
  for (const Port& port : inputs_) {
    if (std::ranges::binary_search(needed, port.value)) all.push_back(port);
  }
  // An ONNX model takes the size of the batch from an input.
  if (all.empty()) all.push_back(inputs_.at(0));
  all.insert(all.end(), outputs_.begin(), outputs_.end());
  return all;
}

}  // namespace wick::detail::ir
