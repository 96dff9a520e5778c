#include <wick/export/detail/graph.h>

#include <algorithm>
#include <utility>

namespace wick::detail::ir {

int64_t count(const Shape& shape, size_t first) {
  int64_t product = 1;
  for (size_t axis = first; axis < shape.size(); ++axis) product *= shape[axis];
  return product;
}

Value Graph::add(Node node) {
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

Value Graph::input(std::string name, Shape shape, Type type) {
  const Value value = add({.op = Op::kInput, .shape = std::move(shape), .type = type});
  inputs_.push_back({.name = std::move(name), .value = value});
  return value;
}

void Graph::output(std::string name, Value value, int64_t choices) {
  outputs_.push_back(
      {.name = std::move(name), .value = value, .is_output = true, .choices = choices});
}

Value Graph::constant(Shape shape, std::vector<float> numbers) {
  return add({.op = Op::kConstant, .shape = std::move(shape), .numbers = std::move(numbers)});
}

Value Graph::to_float(Value x) {
  if (nodes_[x].type == Type::kFloat) return x;
  return add({.op = Op::kToFloat, .operands = {x}, .shape = nodes_[x].shape});
}

Value Graph::reshape(Value x, Shape shape) {
  if (nodes_[x].shape == shape) return x;
  return add(
      {.op = Op::kReshape, .operands = {x}, .shape = std::move(shape), .type = nodes_[x].type});
}

Value Graph::concat(const std::vector<Value>& parts) {
  Value whole = parts.at(0);
  for (size_t i = 1; i < parts.size(); ++i) {
    const int64_t size = count(nodes_[whole].shape) + count(nodes_[parts[i]].shape);
    whole = add({.op = Op::kConcat,
                 .operands = {whole, parts[i]},
                 .shape = {size},
                 .type = nodes_[whole].type});
  }
  return whole;
}

Value Graph::slice(Value x, int64_t first, int64_t size) {
  if (count(nodes_[x].shape) == size) return x;
  return add(
      {.op = Op::kSlice, .operands = {x}, .shape = {size}, .type = nodes_[x].type, .first = first});
}

Value Graph::linear(Value x, Value weight, Value bias) {
  return add({.op = Op::kLinear, .operands = {x, weight, bias}, .shape = nodes_[bias].shape});
}

Value Graph::transpose(Value x) {
  const Shape& shape = nodes_[x].shape;
  return add({.op = Op::kTranspose, .operands = {x}, .shape = {shape[0], shape[2], shape[1]}});
}

Value Graph::conv(Value x, Value weight, Value bias, int64_t stride) {
  const Shape& image = nodes_[x].shape;
  const Shape& filters = nodes_[weight].shape;
  const auto places = [&](size_t axis) { return (image[axis] - filters[axis + 1]) / stride + 1; };
  return add({.op = Op::kConv,
              .operands = {x, weight, bias},
              .shape = {filters[0], places(1), places(2)},
              .stride = stride});
}

Value Graph::unary(Op op, Value x) {
  return add({.op = op, .operands = {x}, .shape = nodes_[x].shape});
}

Value Graph::binary(Op op, Value a, Value b) {
  return add({.op = op, .operands = {a, b}, .shape = nodes_[a].shape});
}

Value Graph::sum(Value x, size_t axis) {
  Shape shape = nodes_[x].shape;
  shape.at(axis) = 1;
  return add({.op = Op::kSum, .operands = {x}, .shape = std::move(shape), .axis = axis});
}

Value Graph::mean(Value x, size_t axis) {
  const Value total = sum(x, axis);
  return binary(Op::kDiv, total, scalar(static_cast<double>(nodes_[x].shape[axis])));
}

Value Graph::softmax(Value x, size_t axis) {
  return add({.op = Op::kSoftmax, .operands = {x}, .shape = nodes_[x].shape, .axis = axis});
}

Value Graph::best(Value scores, std::optional<Value> legal) {
  std::vector<Value> operands = {scores};
  if (legal) operands.push_back(*legal);
  return add({.op = legal ? Op::kBestLegal : Op::kBest,
              .operands = std::move(operands),
              .shape = {1},
              .type = Type::kChoice});
}

Value Graph::one_hot(Value index, int64_t choices) {
  return add({.op = Op::kOneHot, .operands = {index}, .shape = {choices}, .type = Type::kChoice});
}

Value Graph::shift(Value index, int64_t amount) {
  if (amount == 0) return index;
  return add({.op = Op::kShift,
              .operands = {index},
              .shape = nodes_[index].shape,
              .type = nodes_[index].type,
              .first = amount});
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
  all.insert(all.end(), outputs_.begin(), outputs_.end());
  return all;
}

}  // namespace wick::detail::ir
