#pragma once
#include <wick/objectives/check_loss.h>
#include <wick/objectives/detail/loss_probe.h>
#include <wick/objectives/detail/operator_log.h>

#include <unordered_map>

// The parts of `check_loss`. Each adds what it finds, with the fix, to `findings`.
namespace wick::detail {

using Findings = std::vector<std::string>;
/// Memory by its `storage_id`, kept alive so that no later tensor can take that identity.
using Storages = std::unordered_map<const void*, c10::Storage>;

/// Finds changes to the batch and the coefficients. Returns all the memory that `forward` touched.
Storages check_inputs(const LossProbe& probe, Findings& findings);

struct StrayTensor {
  torch::Tensor tensor;
  std::string reader;  // The first operation that reads it.
};
/// What `log` reads of the memory that was in use before the loss was moved, unless it is
/// registered, or `forward` itself puts it on a device first.
std::vector<StrayTensor> stray_tensors(const LossModule& loss, const Storages& before_move,
                                       const Operations& log);
void report_strays(const std::vector<StrayTensor>& strays, Findings& findings);

/// A number that divides the size of no dimension in `log`.
int64_t distinctive_size(const Operations& log);
/// Finds a tensor with two dimensions of rows, given a `distinctive_size` of them.
void check_row_pairs(const Operations& log, int64_t rows, Findings& findings);

/// Finds gradients that are missing, not finite, or for a target network.
void check_parameter_gradients(const LossProbe& probe, const CheckLossOptions& options,
                               Findings& findings);
/// Finds gradients into those of the batch's `target_keys` that came with a graph.
void check_target_keys(const LossProbe& probe, const CheckLossOptions& options, Findings& findings);
/// Finds gradients that reach parameters through values computed from the next step alone.
void check_next_step(const LossProbe& probe, const CheckLossOptions& options, Findings& findings);
void check_backward(const LossProbe& probe, const CheckLossOptions& options, Findings& findings);
void check_finite_differences(const LossProbe& probe, const CheckLossOptions& options,
                              Findings& findings);

}  // namespace wick::detail
