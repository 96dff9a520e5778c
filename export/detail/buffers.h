#pragma once
// What the buffers of a recorded graph hold, in terms of the values of one step.
#include <wick/export/detail/elements.h>
#include <wick/graph/detail/graph.h>

namespace wick::detail::ir {

/// Where the rows of the batch lie in an array: `axis` is [outer, rows, inner], flattened.
struct RowAxis {
  int64_t axis = 0, inner = 1;
};

class Buffers {
 public:
  Buffers(const graph::Graph& recorded, Graph& step);

  /// Its elements, if they do not depend on the batch.
  std::optional<torch::Tensor> constant(const graph::Value& x) const;
  void set_constant(const graph::Value& x, const torch::Tensor& values);
  /// Runs a node of Op::kCopy.
  void copy(const graph::Node& node);
  /// Runs a node of Op::kGather, whose index is this constant.
  void pick(const graph::Node& node, const torch::Tensor& index);

  /// Whether each row of `x` has only elements of its own, and gets them as the first row does.
  bool has_rows(const graph::Value& x, RowAxis rows) const;
  /// The shape of one row of `x`. It has no axis for the rows, unless there is more along that.
  Shape row_shape(const graph::Value& x, RowAxis rows) const;
  /// One row of `x`, with a size of 1 along each axis on which it repeats.
  Value row(const graph::Value& x, RowAxis rows, torch::Dtype dtype);
  /// Gives each row of `x` its own `value`, which broadcasts.
  void set_rows(const graph::Value& x, RowAxis rows, Value value);

 private:
  graph::Value row_view(const graph::Value& x, RowAxis rows, int64_t row) const;
  torch::Tensor contents_of(const graph::Value& x) const;
  Elements read(const graph::Value& x) const;
  void write(const graph::Value& x, const Elements& elements);

  const graph::Graph& recorded_;
  Graph& step_;
  // Each buffer has one or the other.
  std::vector<torch::Tensor> contents_;
  std::vector<Elements> elements_;
};

}  // namespace wick::detail::ir
