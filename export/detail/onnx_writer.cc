#include <wick/export/detail/onnx_writer.h>

#include <wick/export/detail/onnx_file.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

namespace wick::detail::ir {
namespace {

Shape after(int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// A view as a block of its operand, once that has the shape `whole`.
struct Block {
  Shape whole, starts, sizes;
  Shape order;  // The axes of the block, as the view has them.
};

/// Nothing if the view's steps overlap, or do not divide each other.
std::optional<Block> block_of(const Node& view, int64_t elements) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] != 0) axes.push_back(axis);
  }
  std::ranges::sort(axes, std::greater(), [&](size_t axis) { return view.strides[axis]; });
  Block block;
  int64_t span = elements;
  const auto add_axis = [&](int64_t stride, int64_t size) {
    block.whole.push_back(span / stride);
    block.starts.push_back(view.offset % span / stride);
    block.sizes.push_back(size);
    return std::exchange(span, stride) % stride == 0 &&
           block.starts.back() + size <= block.whole.back();
  };
  for (const size_t axis : axes) {
    if (!add_axis(view.strides[axis], view.shape[axis])) return std::nullopt;
  }
  block.order.resize(axes.size());
  std::iota(block.order.begin(), block.order.end(), 0);
  std::ranges::sort(block.order, {}, [&](int64_t own) { return axes[own]; });
  if (span > 1) {
    block.order.push_back(std::ssize(axes));
    add_axis(1, 1);
  }
  return block;
}

/// Null for a function that takes several operators.
const char* onnx_operator(Function function) {
  using enum Function;
  constexpr std::pair<Function, const char*> kOperators[] = {
      {kNeg, "Neg"},     {kAbs, "Abs"},     {kExp, "Exp"},         {kLog, "Log"},
      {kSqrt, "Sqrt"},   {kTanh, "Tanh"},   {kSigmoid, "Sigmoid"}, {kRelu, "Relu"},
      {kElu, "Elu"},     {kErf, "Erf"},     {kSin, "Sin"},         {kCos, "Cos"},
      {kFloor, "Floor"}, {kRound, "Round"}, {kAdd, "Add"},         {kSub, "Sub"},
      {kMul, "Mul"},     {kDiv, "Div"},     {kPow, "Pow"},         {kMin, "Min"},
      {kMax, "Max"},     {kEqual, "Equal"}, {kLess, "Less"},       {kLessEqual, "LessOrEqual"},
      {kWhere, "Where"}};
  for (const auto& [known, name] : kOperators) {
    if (known == function) return name;
  }
  return nullptr;
}

class OnnxWriter {
 public:
  explicit OnnxWriter(const Graph& graph) : graph_(graph) {
    for (const Port& port : ports_) {
      file_.declare(port, graph[port.value].shape, graph[port.value].type);
      if (!port.is_output) names_.emplace(port.value, port.name);
    }
    for (const Value value : graph.schedule()) {
      if (graph[value].op != Op::kInput) names_.emplace(value, translate(graph[value]));
    }
    for (const Port& port : ports_) {
      if (port.is_output) file_.set_output(port.name, batched(port.value));
    }
  }

  std::string bytes() const { return file_.bytes(); }

 private:
  using Names = OnnxFile::Names;

  /// Adds what computes the node, and returns the name of the result.
  std::string translate(const Node& node) {
    switch (node.op) {
      case Op::kConstant:
        return file_.constant(node.shape, node.type, node.bytes);
      case Op::kView:
        return view(node);
      case Op::kCopy:
        return copy(node);
      case Op::kConcat:
        return file_.call("Concat", all_batched(node),
                          {{"axis", static_cast<int64_t>(node.axis) + 1}});
      case Op::kMap:
        return map(node);
      case Op::kReduce:
        return reduce(node);
      case Op::kTake:
        return take(node);
      case Op::kPut:
        return put(node);
      case Op::kLinear:
        return with_weights("Gemm", node, 1, {{"transB", 1}});
      case Op::kConv:
      case Op::kMaxPool:
      case Op::kAveragePool:
        return slide(node);
      case Op::kInput:
        break;
    }
    throw std::logic_error("The ONNX writer does not know this operation.");
  }

  std::string view(const Node& node) {
    const Shape& source = graph_[node.operands[0]].shape;
    Shape once = node.shape;
    for (size_t axis = 0; axis < once.size(); ++axis) {
      if (node.strides[axis] == 0) once[axis] = 1;
    }
    std::string x = batched(node.operands[0]);
    if (count(once) == count(source) && node.strides == row_major_strides(once)) {
      x = reshape(x, source, once);
    } else if (const auto block = block_of(node, count(source))) {
      x = cut(reshape(x, source, block->whole), *block, once);
    } else {
      const std::vector<int64_t> places = places_of(once, node.strides, node.offset);
      const std::string table =
          file_.constant(once, Type::kInt64, std::as_bytes(std::span(places)));
      x = file_.call("Gather", {reshape(x, source, {count(source)}), table}, {{"axis", 1}});
    }
    return once == node.shape ? x : file_.call("Expand", {x, integers(after(1, node.shape))});
  }

  std::string cut(std::string x, const Block& block, const Shape& shape) {
    Shape starts, ends, axes, order = {0}, sizes;
    for (size_t axis = 0; axis < block.whole.size(); ++axis) {
      order.push_back(block.order[axis] + 1);
      sizes.push_back(block.sizes[block.order[axis]]);
      if (block.sizes[axis] == block.whole[axis]) continue;
      starts.push_back(block.starts[axis]);
      ends.push_back(block.starts[axis] + block.sizes[axis]);
      axes.push_back(static_cast<int64_t>(axis) + 1);
    }
    if (!axes.empty())
      x = file_.call("Slice", {x, integers(starts), integers(ends), integers(axes)});
    if (!std::ranges::is_sorted(order)) x = file_.call("Transpose", {x}, {{"perm", order}});
    return reshape(x, sizes, shape);
  }

  std::string copy(const Node& node) {
    const Node& operand = graph_[node.operands[0]];
    const std::string x = reshape(batched(node.operands[0]), operand.shape, node.shape);
    return operand.type == node.type ? x : file_.call("Cast", {x}, {{"to", node.type}});
  }

  std::string map(const Node& node) {
    Names in;
    for (const Value operand : node.operands) in.push_back(names_.at(operand));
    // Constants alone give a result that has no batch dimension.
    if (std::ranges::all_of(node.operands, [&](Value x) { return is_constant(x); }))
      in[0] = batched(node.operands[0]);
    if (const char* op = onnx_operator(node.function)) return file_.call(op, in);
    if (node.function == Function::kNotEqual) return file_.call("Not", {file_.call("Equal", in)});
    const float number = 1;
    const std::string one = file_.constant({}, Type::kFloat, std::as_bytes(std::span(&number, 1)));
    if (node.function == Function::kExpm1) return file_.call("Sub", {file_.call("Exp", in), one});
    if (node.function == Function::kLog1p)
      return file_.call("Log", {file_.call("Add", {in[0], one})});
    throw std::logic_error("The ONNX writer does not know this function.");
  }

  std::string reduce(const Node& node) {
    using enum Reducer;
    std::string x = batched(node.operands[0]);
    if (node.reducer == kSum)
      return file_.call("ReduceSum", {x, integers({-1})}, {{"keepdims", 0}});
    if (node.reducer == kMax || node.reducer == kMin) {
      return file_.call(node.reducer == kMax ? "ReduceMax" : "ReduceMin", {x},
                        {{"axes", Shape{-1}}, {"keepdims", 0}});
    }
    // Few runtimes find the winner among int64s.
    if (graph_[node.operands[0]].type == Type::kInt64)
      x = file_.call("Cast", {x}, {{"to", Type::kDouble}});
    return file_.call(node.reducer == kArgMax ? "ArgMax" : "ArgMin", {x},
                      {{"axis", -1}, {"keepdims", 0}});
  }

  std::string take(const Node& node) {
    const Value x = node.operands[0], places = node.operands[1];
    if (is_constant(places))
      return file_.call("Gather", {batched(x), names_.at(places)}, {{"axis", 1}});
    if (is_constant(x)) return file_.call("Gather", {names_.at(x), names_.at(places)});
    const Shape flat = {count(node.shape)};
    const Names in = {names_.at(x), reshape(names_.at(places), node.shape, flat)};
    return reshape(file_.call("GatherElements", in, {{"axis", 1}}), flat, node.shape);
  }

  std::string put(const Node& node) {
    const Names in = all_batched(node);
    return file_.call("ScatterElements", {in[0], in[2], in[1]},
                      {{"axis", 1}, {"reduction", std::string(node.adds ? "add" : "none")}});
  }

  std::string slide(const Node& node) {
    const Window& window = node.window;
    Shape pads = window.padding;
    pads.insert(pads.end(), window.padding.begin(), window.padding.end());
    OnnxFile::Attributes attributes = {
        {"kernel_shape", window.kernel}, {"strides", window.strides}, {"pads", pads}};
    if (node.op == Op::kConv) attributes.emplace("group", window.groups);
    if (node.op == Op::kAveragePool) {
      attributes.emplace("count_include_pad", int64_t{window.counts_padding});
    } else {
      attributes.emplace("dilations", window.dilations);
    }
    const char* op = node.op == Op::kConv      ? "Conv"
                     : node.op == Op::kMaxPool ? "MaxPool"
                                               : "AveragePool";
    return with_weights(op, node, window.kernel.size() + 1, attributes);
  }

  /// For an operator that takes a batch of items of `rank`, of which a step may have several.
  std::string with_weights(const char* op, const Node& node, size_t rank,
                           const OnnxFile::Attributes& attributes) {
    Names in = {batched(node.operands[0])};
    for (size_t i = 1; i < node.operands.size(); ++i) in.push_back(names_.at(node.operands[i]));
    if (node.shape.size() == rank) return file_.call(op, in, attributes);
    Shape items = graph_[node.operands[0]].shape;
    items[0] = -1;
    in[0] = file_.call("Reshape", {in[0], integers(items)});
    return file_.call("Reshape", {file_.call(op, in, attributes), integers(after(-1, node.shape))});
  }

  bool is_constant(Value value) const { return graph_[value].op == Op::kConstant; }

  /// Repeats a constant for each row of the batch.
  std::string batched(Value value) {
    if (!is_constant(value)) return names_.at(value);
    const std::string rows = file_.call("Shape", {ports_[0].name}, {{"end", 1}});
    const Shape& shape = graph_[value].shape;
    return file_.call(
        "Expand",
        {names_.at(value),
         shape.empty() ? rows : file_.call("Concat", {rows, integers(shape)}, {{"axis", 0}})});
  }

  Names all_batched(const Node& node) {
    Names all;
    for (const Value operand : node.operands) all.push_back(batched(operand));
    return all;
  }

  /// A 0 keeps the batch's size.
  std::string reshape(const std::string& x, const Shape& from, const Shape& to) {
    return from == to ? x : file_.call("Reshape", {x, integers(after(0, to))});
  }

  std::string integers(const std::vector<int64_t>& numbers) {
    return file_.constant({std::ssize(numbers)}, Type::kInt64, std::as_bytes(std::span(numbers)));
  }

  const Graph& graph_;
  std::vector<Port> ports_ = graph_.ports();
  OnnxFile file_;
  std::map<Value, std::string> names_;
};

}  // namespace

std::string onnx_model(const Graph& graph) { return OnnxWriter(graph).bytes(); }

}  // namespace wick::detail::ir
