#include <wick/graph/detail/schedule.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

bool is_product(const Node& node) {
  return node.op == Op::kProduct || node.op == Op::kOuterSum || node.op == Op::kRoutine;
}
bool is_check(const Node& node) {
  return node.op == Op::kHost && std::get<HostOp>(node.call->op).is_check;
}

/// Whether each row of the node reads only what that row owns of this operand.
bool is_aligned(const Graph& graph, const Node& node, size_t operand) {
  const int64_t axis = node.split_axis(operand);
  return axis >= 0 && graph.row_axis(node.operands[operand]) == axis;
}

/// Level 0 is the weights' stage. After it, whole nodes have odd levels and split ones even.
/// Each node gets the lowest that it can, but a split product none under `product_level`.
std::vector<int> earliest_levels(const Graph& graph, int product_level) {
  std::vector<int> levels, maker(graph.buffers.size(), -1);
  int last_effect = 1;
  for (const Node& node : graph.nodes) {
    const bool is_split = node.split != Split::kNone;
    const bool is_ordered = node.has_effects() && !is_check(node);
    int level = is_ordered ? last_effect : !is_split ? 0 : is_product(node) ? product_level : 2;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const int from = maker[node.operands[i].buffer];
      if (from < 0) {
        level = std::max(level, graph.buffer_of(node.operands[i]).varies ? 1 : 0);
        continue;
      }
      const Split made = graph.nodes[from].split;
      const bool same_stage =
          is_split ? made == Split::kRows && is_aligned(graph, node, i) : made == Split::kNone;
      level = std::max(level, levels[from] + (same_stage ? 0 : 1));
    }
    if (level > 0 && (level % 2 == 0) != is_split) ++level;
    if (is_ordered) last_effect = level;
    for (const Value& result : node.results) maker[result.buffer] = static_cast<int>(levels.size());
    levels.push_back(level);
  }
  return levels;
}

/// The networks wait for all that needs no network, such as the advantages' deviation. Then their
/// forward and backward passes can share one stage.
std::vector<int> levels_of(const Graph& graph) {
  const std::vector<int> earliest = earliest_levels(graph, 2);
  std::vector<bool> follows_product(graph.buffers.size());
  int start = 2;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool follows =
        is_product(node) || std::ranges::any_of(node.operands, [&](const Value& operand) {
          return follows_product[operand.buffer];
        });
    for (const Value& result : node.results) follows_product[result.buffer] = follows;
    if (!follows) start = std::max(start, earliest[i] + earliest[i] % 2);
  }
  return earliest_levels(graph, start);
}

/// In multiplications, or the time of as many.
int64_t cost_of(const Node& node) {
  constexpr int64_t kPerElement = 8;
  if (node.op == Op::kProduct) return node.operands[0].numel() * node.operands[1].sizes[1];
  if (node.op == Op::kOuterSum) return node.operands[0].sizes[0] * node.results[0].numel();
  return (node.routine ? node.routine->cost : kPerElement) * node.operands[0].numel();
}

int64_t count_shards(const Stage& stage, int64_t rows, int threads) {
  // A thread must have enough to do to pay for handing over weights and gradients.
  // Rows that cost as much as an image does pay for that even when they are few.
  constexpr int64_t kMinRows = 16, kMinCost = 900'000, kCostOfAnyRows = 8'000'000;
  int64_t cost = 0;
  for (const Node* node : stage.nodes) cost += cost_of(*node);
  const int64_t by_rows = std::clamp(cost / kCostOfAnyRows, rows / kMinRows, rows);
  return std::clamp<int64_t>(std::min(by_rows, cost / kMinCost), 1, threads);
}

}  // namespace

std::vector<Stage> schedule(const Graph& graph, int threads) {
  const std::vector<int> levels = levels_of(graph);
  std::map<int, Stage> by_level = {{0, {}}};
  for (size_t i = 0; i < levels.size(); ++i) by_level[levels[i]].nodes.push_back(&graph.nodes[i]);
  std::vector<Stage> stages;
  for (auto& [level, stage] : by_level) {
    stage.is_split = level > 0 && level % 2 == 0;
    if (stage.is_split) stage.shards = count_shards(stage, graph.rows(), threads);
    stages.push_back(std::move(stage));
  }
  return stages;
}

bool treats_rows_alike(const Graph& graph) {
  const auto has_rows = [&](const Value& value) {
    return value.buffer >= 0 && graph.buffer_of(value).row_stride > 0;
  };
  for (const Node& node : graph.nodes) {
    if (node.split == Split::kAcross) return false;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (has_rows(node.operands[i]) && !is_aligned(graph, node, i)) return false;
    }
    if (node.op == Op::kOperator && node.has_effects()) return false;
  }
  return graph.rows() > 1 && std::none_of(graph.outputs.end() - std::ssize(graph.written),
                                          graph.outputs.end(), has_rows);
}

}  // namespace wick::detail::graph
