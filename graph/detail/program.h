#pragma once
#include <wick/graph/detail/guard.h>
#include <wick/graph/detail/rehearsal.h>

namespace wick::detail::graph {

/// A plan among tensors: it binds a batch and the weights, and hands out results and gradients.
class Program {
 public:
  /// The one for the request's device. The rehearsal has no obstacle.
  static std::unique_ptr<Program> make(const Rehearsal& rehearsal, const Request& request);
  virtual ~Program() = default;

  /// Whether it can run on fewer rows than it was recorded on.
  virtual bool takes_any_rows() const { return false; }
  /// Sorted, without repeats.
  virtual std::span<const std::string> operators_without_kernel() const { return {}; }
  /// Why it is slower than a plan can be; empty if it is not.
  virtual std::string shortfall() const = 0;

  /// Readies it to run on the batch, with the weights as they are now.
  virtual void bind(const Request& request, const std::vector<OutsideTensor>& outside) = 0;
  /// Computes the outputs. Of all else it changes only the streams.
  virtual void run(const Request& request) = 0;
  /// Writes to the buffers that the function writes to, and adds the gradients.
  void commit();

  /// The function's results. Later runs may write over them, until it is bound again.
  TensorDict results() const;
  /// Those, then the gradients, as a rehearsal lists them.
  std::vector<torch::Tensor> outputs() const;

 protected:
  Program(const Rehearsal& rehearsal, const Request& request);

  /// Makes `outputs_` end with new contents for these storages of the tape.
  void expect_writes(const Tape& tape, const std::vector<int>& storages);

  TensorDict model_;  // Has the results' keys.
  std::vector<torch::Tensor> outputs_;
  int64_t capacity_, rows_;

 private:
  torch::Tensor output(size_t index) const;

  std::vector<torch::Tensor> parameters_;
  std::vector<torch::Tensor> written_;  // A tensor over each storage that it writes to.
};

}  // namespace wick::detail::graph
