#pragma once
#include <wick/core/fields.h>
#include <wick/core/random.h>
#include <wick/kernels/distance.h>
#include <wick/objectives/detail/standardization.h>

// The mathematics that several losses share, as pure functions. Unless one says otherwise, its
// tensors all have one shape, [*B], and so does its result.
namespace wick {

using kernels::Distance;
Choices<Distance> distance_names();

enum class Reduction { kMean, kSum, kNone };

torch::Tensor reduce(const torch::Tensor& per_step_loss, Reduction reduction);

torch::Tensor distance(const torch::Tensor& prediction, const torch::Tensor& target, Distance kind);

/// (x - mean) / max(deviation, floor), with the unbiased deviation of all of x. A lone value has
/// none, and is left as it is. With several ranks the statistics are of every rank's x, and
/// constants.
torch::Tensor standardize(const torch::Tensor& x, double floor = detail::kDeviationFloor);

/// Schulman et al. 2017 (arXiv:1707.06347), eq. 7, negated so that lower is better:
///   L = -min(r A, clip(r, 1 - ε, 1 + ε) A),  r = π(a|s) / π_old(a|s)
torch::Tensor clipped_surrogate(const torch::Tensor& log_ratio, const torch::Tensor& advantage,
                                const Operand& epsilon);

/// The larger of the plain loss, and the loss of the value held within ±clip of the old one.
torch::Tensor clipped_value_loss(const torch::Tensor& value, const torch::Tensor& old_value,
                                 const torch::Tensor& target, const Operand& clip, Distance kind);

/// 1 - Var(target - prediction) / Var(target), as one detached number: 1 is a perfect critic.
torch::Tensor explained_variance(const torch::Tensor& prediction, const torch::Tensor& target);

/// (Σ r)² / (B Σ r²), as one detached number: the share of the batch that still counts.
torch::Tensor effective_sample_size(const torch::Tensor& log_ratio);

}  // namespace wick
