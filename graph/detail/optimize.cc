#include <wick/graph/detail/optimize.h>

#include <wick/graph/detail/lower.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const Value& operand : node.operands) ++uses[operand.buffer];
  }
  for (const Value& output : graph.outputs) {
    if (output.buffer >= 0) ++uses[output.buffer];
  }
  return uses;
}

kernels::Activation activation_of(Function function) {
  using enum Function;
  if (function == kRelu || function == kReluSlope) return kernels::Activation::kRelu;
  if (function == kTanh || function == kTanhSlope) return kernels::Activation::kTanh;
  if (function == kElu || function == kEluSlope) return kernels::Activation::kElu;
  return kernels::Activation::kIdentity;
}

/// A routine takes over the activation that alone reads its first result, and lays it out alike.
void fuse_routines(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<Node*> routines(graph.buffers.size());
  for (Node& node : graph.nodes) {
    if (node.op == Op::kRoutine && node.routine->takes_activation)
      routines[node.results[0].buffer] = &node;
    if (node.op != Op::kMap || node.operands.size() > 1) continue;
    const Value &input = node.operands[0], &output = node.results[0];
    Node* const routine = routines[input.buffer];
    if (!routine || uses[input.buffer] > 1 || routine->split != node.split ||
        activation_of(node.function) == kernels::Activation::kIdentity ||
        input.numel() != routine->results[0].numel() ||
        !same_elements({Layout(input), output.buffer}, output)) {
      continue;
    }
    routine->activation = activation_of(node.function);
    // The map is left with a result that nothing reads.
    std::swap(routine->results[0].buffer, node.results[0].buffer);
  }
}

/// A product takes over the activation, or the activation's slope, that alone reads its result.
void fuse_activations(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<const Node*> products(graph.buffers.size());
  for (Node& node : graph.nodes) {
    if (node.op == Op::kProduct) products[node.results[0].buffer] = &node;
    if (node.op != Op::kMap || activation_of(node.function) == kernels::Activation::kIdentity)
      continue;
    const Value& input = node.operands[0];
    const Node* product = products[input.buffer];
    if (!product || uses[input.buffer] > 1 || !same_elements(input, product->results[0])) continue;

    Node fused = *product;
    fused.activation = activation_of(node.function);
    fused.results = node.results;
    fused.split = node.split;
    if (node.operands.size() == 2) {
      if (fused.operands.size() > 2 || !has_contiguous_rows(fused.operands[1]) ||
          !has_contiguous_rows(node.operands[1])) {
        continue;
      }
      fused.has_slope = true;
      fused.operands.push_back(node.operands[1]);
    }
    node = std::move(fused);
  }
}

/// The operands of a map that vectors cannot read as they lie are first copied to the result's
/// layout: those with a stride between columns, and any odd one out where rows are short.
void straighten_operands(Graph& graph, Node& node) {
  constexpr int64_t kShortRow = 8;
  const Value& result = node.results[0];
  std::vector<Value> all = node.operands;
  all.push_back(result);
  collapse(all);
  if (all[0].dim() == 0) return;
  const bool is_short = all[0].dim() > 1 && all[0].sizes.back() < kShortRow;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const bool is_odd = all[i].span() > 1 && all[i].strides != all.back().strides;
    if (all[i].strides.back() <= 1 && !(is_short && is_odd)) continue;
    // A copy of weights or constants belongs to no row, and so may be made once for a rollout.
    const bool splits =
        node.split == Split::kRows && graph.buffer_of(node.operands[i]).row_stride > 0;
    const Value straight = graph.allocate(result.sizes, torch::kFloat, splits ? 0 : -1);
    graph.nodes.push_back(
        {Op::kCopy, {node.operands[i]}, {straight}, splits ? Split::kRows : Split::kNone});
    node.operands[i] = straight;
  }
}

/// A product of a few rows, but more than two, is quicker on weights that have been transposed
/// beforehand.
void transpose_weights(Graph& graph, Node& node) {
  constexpr int64_t kVector = 16;
  Value& weight = node.operands[1];
  const Buffer& buffer = graph.buffer_of(weight);
  if (node.operands[0].sizes[0] <= 2 || buffer.storage < 0 || buffer.varies ||
      weight.sizes[1] < kVector || has_contiguous_rows(weight))
    return;
  const int64_t stride = in_odd_lines(weight.sizes[1]);
  const Value packed =
      graph.allocate({weight.sizes[0], stride}, torch::kFloat, -1).narrow(1, 0, weight.sizes[1]);
  graph.nodes.push_back({Op::kCopy, {weight}, {packed}});
  weight = packed;
}

}  // namespace

void optimize(Graph& graph, bool repeats) {
  fuse_routines(graph);
  fuse_activations(graph);
  prune(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == Op::kMap && graph.dtype(node.results[0]) == torch::kFloat)
      straighten_operands(graph, node);
    if (node.op == Op::kProduct && repeats) transpose_weights(graph, node);
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace wick::detail::graph
