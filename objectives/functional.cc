#include <wick/core/communicator.h>
#include <wick/objectives/detail/standardization.h>
#include <wick/objectives/functional.h>

#include <wick/core/checks.h>
#include <wick/core/detail/fused_rows.h>
#include <wick/core/detail/host_op.h>
#include <wick/kernels/elementwise.h>

#include <limits>

namespace wick {
namespace {

/// A formula of `x` and a constant of the same shape, from its value and slope at each element.
/// `prepare` may first transform all the elements of x in place.
template <class Formula>
torch::Tensor fused_formula(const torch::Tensor& x, const torch::Tensor& constant, Formula formula,
                            detail::ReferenceFormula reference,
                            void (*prepare)(std::span<float>) = nullptr) {
  const torch::Tensor value = detail::host_empty(x.sizes());
  const std::span<float> in = detail::elements(x), other = detail::elements(constant),
                         out = detail::elements(value);
  std::vector<float> slopes(in.begin(), in.end());
  if (prepare) prepare(slopes);
  for (size_t i = 0; i < slopes.size(); ++i) {
    const kernels::ValueAndSlope result = formula(slopes[i], other[i]);
    out[i] = result.value;
    slopes[i] = result.slope;
  }
  return detail::with_slopes(value, {x}, std::move(slopes), std::move(reference));
}

}  // namespace

torch::Tensor reduce(const torch::Tensor& per_step_loss, Reduction reduction) {
  if (reduction == Reduction::kNone) return per_step_loss;
  return reduction == Reduction::kMean ? per_step_loss.mean() : per_step_loss.sum();
}

torch::Tensor distance(const torch::Tensor& prediction, const torch::Tensor& target,
                       Distance kind) {
  check_same_shape("distance", {prediction, target});
  if (detail::can_fuse({prediction}, {target})) {
    return fused_formula(
        prediction, target, [kind](float a, float b) { return kernels::distance(kind, a - b); },
        [target, kind](at::TensorList in) { return distance(in[0], target, kind); });
  }
  if (kind == Distance::kL1) return (prediction - target).abs();
  if (kind == Distance::kL2) return (prediction - target).square();
  return torch::smooth_l1_loss(prediction, target.to(prediction.scalar_type()),
                               at::Reduction::None);
}

torch::Tensor standardize(const torch::Tensor& x, double floor) {
  if (communicator().size() > 1) {
    const torch::Tensor host = x.detach().to(torch::kCPU, torch::kFloat).contiguous();
    const auto agree = [floor](const detail::HostArrays& arrays) {
      const auto [shift, scale] = detail::joint_standardization(arrays.in, floor);
      arrays.out[0] = shift;
      arrays.out[1] = scale;
    };
    const torch::Tensor joint = detail::run_on_host({"standardize", agree}, host, {2});
    return (x - joint[0]) * joint[1];
  }
  if (x.numel() < 2) return x;
  if (detail::can_fuse({}, {x})) {
    torch::Tensor result = detail::host_empty(x.sizes());
    const std::span<const float> values = detail::elements(x);
    std::ranges::transform(values, detail::elements(result).begin(),
                           kernels::standardization(values, floor));
    return result;
  }
  const auto [deviation, mean] = torch::std_mean(x);
  return (x - mean) / deviation.clamp_min(floor);
}

torch::Tensor clipped_surrogate(const torch::Tensor& log_ratio, const torch::Tensor& advantage,
                                const Operand& epsilon) {
  check_same_shape("clipped_surrogate", {log_ratio, advantage});
  const torch::Tensor width = epsilon.to(log_ratio.options());
  if (width.dim() == 0 && detail::can_fuse({log_ratio}, {advantage, width})) {
    const float limit = detail::elements(width)[0];
    return fused_formula(
        log_ratio, advantage,
        [limit](float r, float a) { return kernels::clipped_surrogate(r, a, limit); },
        [advantage, limit](at::TensorList in) {
          return clipped_surrogate(in[0], advantage, limit);
        },
        kernels::exp);
  }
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
