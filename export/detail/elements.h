#pragma once
// An array as a list of where its elements come from. Views and copies only rearrange such lists,
// so a graph gets operations for them only where something computes with the result.
#include <wick/export/detail/graph.h>

#include <torch/types.h>

#include <optional>

namespace wick::detail::ir {

struct Element {
  int row = -1;       // The row of the batch that it belongs to; -1 for a constant.
  int source = -1;    // The Value that holds it, which is no view; -1 for a constant.
  int64_t place = 0;  // Its place in the source; for a constant, the bits of a double.

  bool is_constant() const { return source < 0; }
};
using Elements = std::vector<Element>;

/// Nothing for a type that an export cannot take.
std::optional<Type> type_of(torch::Dtype dtype);

Value tensor_constant(Graph& graph, const torch::Tensor& tensor);

Elements elements_of(const torch::Tensor& constant);
/// They belong to row 0.
Elements elements_of(const Graph& graph, Value value);
/// A vector of the elements, which must all be constants.
torch::Tensor tensor_of(const Elements& constants, torch::Dtype dtype);

/// Makes each element refer to a copy of itself in this type.
void convert(Graph& graph, Elements& elements, torch::Dtype dtype);
/// A value that has these elements, which all have this type, in row-major order.
Value arrange(Graph& graph, const Elements& elements, const Shape& shape, torch::Dtype dtype);

}  // namespace wick::detail::ir
