#pragma once
#include <wick/graph/detail/guard.h>
#include <wick/graph/detail/plan.h>
#include <wick/graph/detail/rehearsal.h>

namespace wick::detail::graph {

/// A plan among tensors: it binds a batch and the weights, and hands out results and gradients.
class Program {
 public:
  /// The rehearsal has no obstacle.
  Program(const Rehearsal& rehearsal, const Request& request);

  const Plan& plan() const { return plan_; }
  /// Whether it can run on fewer rows than it was recorded on.
  bool takes_any_rows() const { return takes_any_rows_; }

  /// Readies it for any number of runs on the batch's memory, with the weights as they are now.
  void bind(const Request& request, const std::vector<OutsideTensor>& outside);
  /// Computes the outputs. Of all else it changes only the streams.
  void run(const Request& request) { plan_.run(rows_, request.streams); }
  /// Writes to the buffers that the function writes to, and adds the gradients.
  void commit();

  /// The function's results. Later runs write over them, until it is bound again.
  TensorDict results() const;
  /// Those, then the gradients, as a rehearsal lists them.
  std::vector<torch::Tensor> outputs() const;

 private:
  torch::Tensor output(size_t index) const;

  Plan plan_;
  TensorDict model_;  // Has the results' keys.
  std::vector<torch::Tensor> parameters_, outputs_;
  std::vector<torch::Tensor> written_;  // A tensor over each storage that it writes to.
  std::vector<torch::Tensor> copies_;   // Of leaves that were not contiguous.
  int64_t capacity_, rows_ = 0;
  bool takes_any_rows_;
};

}  // namespace wick::detail::graph
