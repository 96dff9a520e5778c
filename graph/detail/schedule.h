#pragma once
// When each node of a graph runs, and where its results are kept.
#include <wick/graph/detail/graph.h>

namespace wick::detail::graph {

/// Nodes that run in order, either whole or on one block of rows after another.
struct Stage {
  std::vector<const Node*> nodes;
  bool is_split = false;
  int64_t shards = 1;      // Runs of rows, each for one thread.
  int64_t block_rows = 0;  // At most this many at a time, so that their values stay in cache.
};

/// The first stage depends on the weights alone, and is there even if it is empty.
std::vector<Stage> schedule(const Graph& graph, int threads);

/// Whether the graph gives the right result on any leading part of its rows.
bool treats_rows_alike(const Graph& graph);

/// Where a buffer lies, in bytes. One that is in neither arena is bound when the plan runs.
struct Placement {
  int64_t shared = -1;
  /// In each shard's own arena: a block's rows or, for a sum across rows, the shard's share.
  int64_t local = -1;
  bool is_share = false;
};

struct MemoryPlan {
  std::vector<Placement> placements;  // By buffer.
  int64_t shared_bytes = 0, local_bytes = 0;
};

/// Buffers whose lives do not overlap share memory. It also sets each stage's `block_rows`.
MemoryPlan plan_memory(const Graph& graph, std::vector<Stage>& stages);

}  // namespace wick::detail::graph
