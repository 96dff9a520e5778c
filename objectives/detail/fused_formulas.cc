#include <wick/objectives/detail/fused_formulas.h>

#include <wick/core/detail/fused_rows.h>
#include <wick/kernels/elementwise.h>
#include <wick/kernels/statistics.h>

namespace wick::detail {
namespace {

/// A formula of `x` and a constant of the same shape, from its value and slope at each element.
/// `prepare` may first transform all the elements of x in place.
template <class Formula>
torch::Tensor fused_formula(const torch::Tensor& x, const torch::Tensor& constant, Formula formula,
                            ReferenceFormula reference,
                            void (*prepare)(std::span<float>) = nullptr) {
  const torch::Tensor value = host_empty(x.sizes());
  const std::span<float> in = elements(x), other = elements(constant), out = elements(value);
  std::vector<float> slopes(in.begin(), in.end());
  if (prepare) prepare(slopes);
  for (size_t i = 0; i < slopes.size(); ++i) {
    const kernels::ValueAndSlope result = formula(slopes[i], other[i]);
    out[i] = result.value;
    slopes[i] = result.slope;
  }
  return with_slopes(value, {x}, std::move(slopes), std::move(reference));
}

}  // namespace

std::optional<torch::Tensor> fused_distance(const torch::Tensor& prediction,
                                            const torch::Tensor& target, Distance kind) {
  if (!can_fuse({prediction}, {target})) return std::nullopt;
  return fused_formula(
      prediction, target, [kind](float a, float b) { return kernels::distance(kind, a - b); },
      [target, kind](at::TensorList in) { return wick::distance(in[0], target, kind); });
}

std::optional<torch::Tensor> fused_standardize(const torch::Tensor& x, double floor) {
  if (!can_fuse({}, {x})) return std::nullopt;
  torch::Tensor result = host_empty(x.sizes());
  const std::span<const float> values = elements(x);
  std::ranges::transform(values, elements(result).begin(), kernels::standardization(values, floor));
  return result;
}

std::optional<torch::Tensor> fused_clipped_surrogate(const torch::Tensor& log_ratio,
                                                     const torch::Tensor& advantage,
                                                     const torch::Tensor& epsilon) {
  if (epsilon.dim() > 0 || !can_fuse({log_ratio}, {advantage, epsilon})) return std::nullopt;
  const float limit = elements(epsilon)[0];
  return fused_formula(
      log_ratio, advantage,
      [limit](float r, float a) { return kernels::clipped_surrogate(r, a, limit); },
      [advantage, limit](at::TensorList in) { return clipped_surrogate(in[0], advantage, limit); },
      kernels::exp);
}

}  // namespace wick::detail
