#pragma once
#include <wick/graph/detail/graph.h>

namespace wick::detail::graph {

/// What a graph may be made of.
enum class Nodes {
  kPlain,  // What an export can write.
  kTuned,  // Also routines, and functions that stand for several.
};

/// The graph of a tape, for a batch whose first dimension has `rows`. It has no node that the
/// outputs do not need, unless that has effects.
Graph lower(const Tape& tape, int64_t rows, Nodes nodes);

/// Removes the nodes that nothing needs.
void prune(Graph& graph);

}  // namespace wick::detail::graph
