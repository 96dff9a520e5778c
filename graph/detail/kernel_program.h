#pragma once
#include <wick/graph/detail/plan.h>
#include <wick/graph/detail/program.h>

namespace wick::detail::graph {

/// A program on the CPU, which runs on Wick's kernels. Once it is bound it may run any number of
/// times, on the batch's memory and into the same results.
class KernelProgram final : public Program {
 public:
  KernelProgram(const Rehearsal& rehearsal, const Request& request);

  bool takes_any_rows() const override { return takes_any_rows_; }
  std::span<const std::string> operators_without_kernel() const override {
    return plan_.operators_without_kernel();
  }
  std::string shortfall() const override;

  void bind(const Request& request, const std::vector<OutsideTensor>& outside) override;
  void run(const Request& request) override { plan_.run(rows_, request.streams); }

 private:
  Plan plan_;
  std::vector<torch::Tensor> copies_;  // Of leaves that were not contiguous.
  bool takes_any_rows_;
};

}  // namespace wick::detail::graph
