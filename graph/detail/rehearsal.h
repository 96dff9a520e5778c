#pragma once
#include <wick/core/module.h>
#include <wick/graph/detail/record.h>
#include <wick/graph/detail/request.h>

namespace wick::detail::graph {

/// A recorded call that has left no trace.
struct Rehearsal {
  /// Its results are the function's, then a gradient for each of the `parameters`.
  Recording recording;
  TensorDict results;
  std::vector<torch::Tensor> parameters;
};

/// Records the request on `rows` rows: the batch's, repeated if it has fewer. Unless the module
/// `is_trusted`, any other change to its exposed state is taken back too, and is an obstacle.
Rehearsal rehearse(Module& module, const Request& request, int64_t rows, bool is_trusted);

/// What differs between `outputs` and the rehearsal's by more than `tolerance`, in words: the first
/// such result or gradient. Empty if nothing does.
std::string first_difference(const Module& module, const Rehearsal& expected,
                             const std::vector<torch::Tensor>& outputs, double tolerance);

}  // namespace wick::detail::graph
