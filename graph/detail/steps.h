#pragma once
// A node, made ready to run: its kernel chosen, and its strides and addresses worked out.
#include <wick/graph/detail/schedule.h>

namespace wick::detail::graph {

/// The memory of a plan while it runs.
struct Bindings {
  std::vector<std::byte*> buffers;     // Where each starts, unless it is local.
  std::vector<torch::Tensor> results;  // What operators without a kernel returned, by buffer.
  std::span<Rng* const> streams;
};

/// Some rows of the batch. In a stage that is not split, all that are in use.
struct Block {
  Bindings& bindings;
  std::byte* local;
  size_t shard, first, rows;
  bool accumulate;  // Whether the shard has had a block before.
  bool is_alone;    // No other thread runs the stage, so a step may keep what it works out.
  bool is_repeat;   // Its rows are those of the stage's last block.
  bool is_rebound;  // Inputs, outputs or operators' results may have moved since that.
};

using Step = std::function<void(const Block&)>;

Step make_step(const Graph& graph, const MemoryPlan& memory, const Node& node);
/// For a node that has no kernel.
Step make_operator_step(const Graph& graph, const Node& node);

}  // namespace wick::detail::graph
