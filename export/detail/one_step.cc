#include <wick/export/detail/one_step.h>

#include <wick/core/detail/host.h>
#include <wick/export/detail/buffers.h>
#include <wick/export/detail/fold.h>

#include <algorithm>
#include <map>
#include <ranges>

namespace wick::detail::ir {
namespace {

constexpr const char* kRowsDiffer =
    "it does not act on each row of a batch alone. Take no mean or sum over the batch, read "
    "tensors only with operators, and keep memory in state_spec()";

[[noreturn]] void refuse_call(const graph::Call& call, const char* manner = "") {
  const auto* op = std::get_if<c10::OperatorHandle>(&call.op);
  if (op && op->hasTag(at::Tag::nondeterministic_seeded))
    refuse("it draws random numbers, with " + call.name());
  refuse("it uses " + call.name() + manner + ", which Wick cannot write as ONNX or C");
}

const c10::IValue& argument_of(const graph::Call& call, const char* name) {
  const c10::FunctionSchema& schema = std::get<c10::OperatorHandle>(call.op).schema();
  return call.arguments.at(schema.argumentIndexWithName(name).value()).value;
}

/// The window of a convolution or a pool with this kernel.
Window window_of(Op op, const graph::Call& call, const Shape& kernel) {
  const auto each_axis = [&](const char* name) {
    Shape sizes = argument_of(call, name).toIntVector();
    if (sizes.empty()) return kernel;
    sizes.resize(kernel.size(), sizes[0]);
    return sizes;
  };
  if (argument_of(call, op == Op::kConv ? "transposed" : "ceil_mode").toBool())
    refuse_call(call, op == Op::kConv ? " transposed" : " with ceil_mode");
  Window window = {kernel, each_axis("stride"), each_axis("padding")};
  if (op == Op::kConv) window.groups = argument_of(call, "groups").toInt();
  if (op == Op::kAveragePool) {
    if (!argument_of(call, "divisor_override").isNone()) refuse_call(call, " with a divisor");
    window.counts_padding = argument_of(call, "count_include_pad").toBool();
  } else {
    window.dilations = each_axis("dilation");
  }
  return window;
}

class OneStep {
 public:
  OneStep(Graph& step, const graph::Graph& recorded)
      : step_(step), recorded_(recorded), buffers_(recorded, step) {}

  std::vector<Value> add(const std::vector<Value>& inputs, size_t outputs) {
    for (int i = 0; i < std::ssize(recorded_.buffers); ++i) {
      const int leaf = recorded_.buffers[i].storage;
      if (leaf < 0 || recorded_.buffers[i].contents.defined()) continue;
      const Value input = inputs.at(leaf);
      const auto sizes = join_sizes(recorded_.rows(), step_[input].shape);
      buffers_.set_rows({graph::Layout::contiguous(sizes), i}, {}, input);
    }
    const std::span results(recorded_.outputs.data(), outputs);
    for (const graph::Node* node : needed_for(results)) add_node(*node);

    std::vector<Value> values;
    for (const graph::Value& result : results)
      values.push_back(whole_row(result, find_rows({result}, 1)));
    return values;
  }

 private:
  /// Leaves out checks, and whatever else has only effects.
  std::vector<const graph::Node*> needed_for(std::span<const graph::Value> results) {
    for (const graph::Value& result : results) is_needed_[result.buffer] = true;
    std::vector<const graph::Node*> nodes;
    for (const graph::Node& node : std::views::reverse(recorded_.nodes)) {
      if (std::ranges::none_of(node.results, [&](const auto& x) { return needs(x); })) continue;
      nodes.push_back(&node);
      for (const graph::Value& operand : node.operands) {
        is_needed_[operand.buffer] = true;
      }
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  bool needs(const graph::Value& x) const {
    return x.buffer >= 0 && x.numel() > 0 && is_needed_[x.buffer];
  }

  void add_node(const graph::Node& node) {
    using enum graph::Op;
    if (node.op == kCopy) return buffers_.copy(node);
    if (node.op == kHost) return add_host_op(node);
    if (node.op == kOperator) return add_operator(node);
    if (node.op == kOuterSum) refuse(kRowsDiffer);

    std::vector<torch::Tensor> constants;
    for (const graph::Value& operand : node.operands) {
      if (const auto known = buffers_.constant(operand)) constants.push_back(*known);
    }
    if (constants.size() == node.operands.size())
      return buffers_.set_constant(node.results[0], fold(node, constants));
    if (node.op == kProduct) return add_product(node);
    if (node.op == kGather) {
      if (const auto index = buffers_.constant(node.operands[1]))
        return buffers_.pick(node, *index);
    }

    const RowAxis rows =
        find_rows(node.operands, node.operands[0].dim() - (node.op == kMap ? 0 : 1));
    const Value result = node.op == kMap      ? map(node, rows)
                         : node.op == kReduce ? reduce(node, rows)
                         : node.op == kGather ? gather(node, rows)
                                              : scatter(node, rows);
    buffers_.set_rows(node.results[0], rows, result);
  }

  /// Looks among the first `axes`.
  RowAxis find_rows(const std::vector<graph::Value>& operands, int64_t axes) const {
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t size = operands[0].sizes[axis];
      for (RowAxis rows = {axis, size / recorded_.rows()}; rows.inner > 0; --rows.inner) {
        if (std::ranges::all_of(operands,
                                [&](const auto& x) { return buffers_.has_rows(x, rows); }))
          return rows;
      }
    }
    refuse(kRowsDiffer);
  }

  Value row(const graph::Value& x, RowAxis rows) {
    return buffers_.row(x, rows, recorded_.dtype(x));
  }
  Value whole_row(const graph::Value& x, RowAxis rows) {
    return step_.expand(row(x, rows), buffers_.row_shape(x, rows));
  }

  Value map(const graph::Node& node, RowAxis rows) {
    using enum Function;
    std::vector<Value> in;
    for (const graph::Value& x : node.operands) {
      const bool is_condition = node.function == kWhere && in.empty();
      in.push_back(is_condition ? buffers_.row(x, rows, torch::kBool) : row(x, rows));
    }
    if (node.function >= kReluSlope && node.function <= kSiluSlope)
      refuse("it computes a gradient");
    if (node.function == kSilu) return step_.map(kMul, {in[0], step_.map(kSigmoid, in)});
    return step_.map(node.function, std::move(in));
  }

  Value reduce(const graph::Node& node, RowAxis rows) {
    return step_.reduce(node.reducer, whole_row(node.operands[0], rows));
  }

  struct Indices {
    Value is_inside, places;
  };
  /// Indices along the last axis of an array of `shape`, as places among all its elements.
  Indices flat_indices(const graph::Value& index, RowAxis rows, Shape shape) {
    using enum Function;
    const int64_t size = std::exchange(shape.back(), 1);
    const Value given = row(index, rows);
    const Value above = step_.map(kMax, {given, step_.scalar(0, Type::kInt64)});
    Value inside = step_.map(kMin, {above, step_.scalar(size - 1, Type::kInt64)});
    const Value is_inside = step_.map(kEqual, {given, inside});
    if (count(shape) > 1)
      inside =
          step_.map(kAdd, {inside, step_.integers(shape, places_of({count(shape)}, {size}, 0))});
    return {is_inside, inside};
  }

  /// An index that is out of range gives 0.
  Value gather(const graph::Node& node, RowAxis rows) {
    Value x = row(node.operands[0], rows);
    Shape shape = step_[x].shape;
    shape.back() = node.operands[0].sizes.back();
    const auto [is_inside, places] = flat_indices(node.operands[1], rows, shape);
    if (step_[x].shape.back() > 1) x = step_.take(x, places);
    return step_.map(Function::kWhere, {is_inside, x, step_.scalar(0, step_[x].type)});
  }

  /// What has an index that is out of range goes to a spare place at the end.
  Value scatter(const graph::Node& node, RowAxis rows) {
    const Value base = whole_row(node.operands[0], rows), x = whole_row(node.operands[1], rows);
    const Shape& shape = step_[base].shape;
    const auto [is_inside, inside] = flat_indices(node.operands[2], rows, shape);
    const Value places =
        step_.map(Function::kWhere, {is_inside, inside, step_.scalar(count(shape), Type::kInt64)});
    const Value spare = tensor_constant(step_, torch::zeros(1, torch::kFloat));
    const Value all = step_.put(step_.concat({step_.reshape(base, {count(shape)}), spare}, 0), x,
                                step_.expand(places, step_[x].shape), node.adds);
    return step_.view(all, shape, row_major_strides(shape));
  }

  void add_product(const graph::Node& node) {
    graph::Value x = node.operands[0], result = node.results[0];
    std::optional<torch::Tensor> weight = buffers_.constant(node.operands[1].transpose());
    if (!weight && node.operands.size() == 2) {
      weight = buffers_.constant(x);
      x = node.operands[1].transpose();
      result = result.transpose();
    }
    const RowAxis rows = find_rows({x}, 1);
    std::vector<Value> in = {whole_row(x, rows), weight_constant(weight)};
    if (node.operands.size() > 2)
      in.push_back(weight_constant(buffers_.constant(node.operands[2])));
    buffers_.set_rows(result, rows, step_.linear(std::move(in)));
  }

  /// A weight that depends on the batch is shared by rows that it does not belong to.
  Value weight_constant(const std::optional<torch::Tensor>& weight) {
    if (!weight) refuse(kRowsDiffer);
    return tensor_constant(step_, *weight);
  }

  /// A number that C++ gives is written as it is now.
  void add_host_op(const graph::Node& node) {
    if (!node.operands.empty()) refuse_call(*node.call);
    const graph::Value& result = node.results[0];
    buffers_.set_constant(result, run_on_host(std::get<HostOp>(node.call->op), {}, result.sizes));
  }

  void add_operator(const graph::Node& node) {
    const graph::Call& call = *node.call;
    const std::map<std::string, Op> known = {{"aten::convolution", Op::kConv},
                                             {"aten::max_pool2d_with_indices", Op::kMaxPool},
                                             {"aten::avg_pool2d", Op::kAveragePool}};
    if (!known.contains(call.name()) || recorded_.dtype(node.operands[0]) != torch::kFloat)
      refuse_call(call);
    const Op op = known.at(call.name());
    if (op == Op::kMaxPool && needs(node.results[1])) refuse_call(call, " for its indices");

    const RowAxis rows = find_rows({node.operands[0]}, 1);
    std::vector<Value> in = {whole_row(node.operands[0], rows)};
    for (const graph::Value& operand : std::span(node.operands).subspan(1)) {
      in.push_back(weight_constant(buffers_.constant(operand)));
    }
    Shape kernel;
    if (op == Op::kConv) {
      kernel.assign(node.operands[1].sizes.begin() + 2, node.operands[1].sizes.end());
    } else {
      kernel = argument_of(call, "kernel_size").toIntVector();
      kernel.resize(2, kernel[0]);
      if (node.operands[0].dim() != 4) refuse_call(call, " on images with no axis of channels");
    }
    const graph::Value& result = node.results[0];
    buffers_.set_rows(result, rows,
                      step_.slide(op, std::move(in), window_of(op, call, kernel),
                                  buffers_.row_shape(result, rows)));
  }

  Graph& step_;
  const graph::Graph& recorded_;
  Buffers buffers_;
  std::vector<bool> is_needed_ = std::vector<bool>(recorded_.buffers.size());
};

}  // namespace

void refuse(const std::string& reason) {
  C10_THROW_ERROR(ValueError, "Cannot export the policy: " + reason + ".");
}

std::vector<Value> add_one_step(Graph& step, const graph::Graph& recorded,
                                const std::vector<Value>& inputs, size_t outputs) {
  return OneStep(step, recorded).add(inputs, outputs);
}

}  // namespace wick::detail::ir
