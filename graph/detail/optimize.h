#pragma once
#include <wick/graph/detail/graph.h>

namespace wick::detail::graph {

/// Rewrites a graph for the kernels. If it `repeats`, it will run many times on the same weights.
void optimize(Graph& graph, bool repeats);

}  // namespace wick::detail::graph
