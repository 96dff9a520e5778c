#include <wick/objectives/functional.h>

#include <wick/core/checks.h>
#include <wick/core/communicator.h>
#include <wick/objectives/detail/fused_formulas.h>

#include <limits>

namespace wick {

Choices<Distance> distance_names() {
  return {{"l1", Distance::kL1}, {"l2", Distance::kL2}, {"smooth_l1", Distance::kSmoothL1}};
}

torch::Tensor reduce(const torch::Tensor& per_step_loss, Reduction reduction) {
  if (reduction == Reduction::kNone) return per_step_loss;
  return reduction == Reduction::kMean ? per_step_loss.mean() : per_step_loss.sum();
}

torch::Tensor distance(const torch::Tensor& prediction, const torch::Tensor& target,
                       Distance kind) {
  check_same_shape("distance", {prediction, target});
  if (auto fused = detail::fused_distance(prediction, target, kind)) return *fused;
  if (kind == Distance::kL1) return (prediction - target).abs();
  if (kind == Distance::kL2) return (prediction - target).square();
  return torch::smooth_l1_loss(prediction, target.to(prediction.scalar_type()),
                               at::Reduction::None);
}

torch::Tensor standardize(const torch::Tensor& x, double floor) {
  if (communicator().size() > 1) return detail::standardize_across_ranks(x, floor);
  if (x.numel() < 2) return x;
  if (auto fused = detail::fused_standardize(x, floor)) return *fused;
  const auto [deviation, mean] = torch::std_mean(x);
  return (x - mean) / deviation.clamp_min(floor);
}

torch::Tensor clipped_surrogate(const torch::Tensor& log_ratio, const torch::Tensor& advantage,
                                const Operand& epsilon) {
  check_same_shape("clipped_surrogate", {log_ratio, advantage});
  const torch::Tensor width = epsilon.to(log_ratio.options());
  if (auto fused = detail::fused_clipped_surrogate(log_ratio, advantage, width)) return *fused;
  const torch::Tensor ratio = log_ratio.exp();
  return -torch::minimum(ratio * advantage, ratio.clamp(1 - width, 1 + width) * advantage);
}

torch::Tensor clipped_value_loss(const torch::Tensor& value, const torch::Tensor& old_value,
                                 const torch::Tensor& target, const Operand& clip, Distance kind) {
  check_same_shape("clipped_value_loss", {value, old_value, target});
  const torch::Tensor width = clip.to(value.options());
  const torch::Tensor held = old_value + (value - old_value).clamp(-width, width);
  return torch::maximum(distance(value, target, kind), distance(held, target, kind));
}

torch::Tensor explained_variance(const torch::Tensor& prediction, const torch::Tensor& target) {
  check_same_shape("explained_variance", {prediction, target});
  const torch::NoGradGuard no_grad;
  return 1 - (target - prediction).var(false) /
                 (target.var(false) + std::numeric_limits<float>::epsilon());
}

torch::Tensor effective_sample_size(const torch::Tensor& log_ratio) {
  // With w = r / Σ r it is 1 / (B Σ w²), and softmax finds w without overflow.
  return (log_ratio.detach().flatten().softmax(0).square().sum() * log_ratio.numel()).reciprocal();
}

}  // namespace wick
