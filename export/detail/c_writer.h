#pragma once
#include <wick/export/detail/graph.h>

namespace wick::detail::ir {

/// The text of a C header that computes the graph for one step. `prefix` must be an identifier.
std::string c_header(const Graph& graph, const std::string& prefix);

}  // namespace wick::detail::ir
