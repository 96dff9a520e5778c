#pragma once
#include <wick/graph/detail/graph.h>

namespace wick::detail::graph {

/// The graph of a tape, for a batch whose first dimension has `rows`. It has no node that the
/// outputs do not need, unless that has effects.
Graph lower(const Tape& tape, int64_t rows);

/// Removes the nodes that nothing needs.
void prune(Graph& graph);

}  // namespace wick::detail::graph
