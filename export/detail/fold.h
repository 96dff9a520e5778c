#pragma once
#include <wick/graph/detail/graph.h>

namespace wick::detail::ir {

/// The result of a map, a reduction, a gather, a scatter or a product of these constants.
torch::Tensor fold(const graph::Node& node, const std::vector<torch::Tensor>& operands);

}  // namespace wick::detail::ir
