#include <wick/modules/normalizer.h>

#include <wick/core/checks.h>
#include <wick/core/detail/fused_rows.h>
#include <wick/kernels/elementwise.h>
#include <wick/kernels/statistics.h>

namespace wick {

Normalizer::Normalizer(int64_t features, double clip)
    : stats_(std::max<int64_t>(features, 0)), clip_(clip) {
  TORCH_CHECK_VALUE(features > 0 && clip > 0, "Normalizer needs a positive size and clip, found ",
                    features, " and ", clip, ".");
  mean_ = register_buffer("mean", torch::zeros({features}, default_options()));
  scale_ = register_buffer("scale", torch::ones({features}, default_options()));
}

void Normalizer::check_features(const torch::Tensor& input) const {
  TORCH_CHECK_VALUE(input.dim() > 0 && input.size(-1) == mean_.numel(), "This Normalizer takes ",
                    mean_.numel(), " features, and its input has shape ", input.sizes(), ".");
}

torch::Tensor Normalizer::forward(const torch::Tensor& input) const {
  check_features(input);
  report_input(input);
  if (!detail::can_fuse({}, {input, mean_, scale_}))
    return ((input - mean_) / scale_).clamp(-clip_, clip_);
  torch::Tensor output = detail::host_empty(input.sizes());
  kernels::normalize(detail::matrix(input), detail::elements(mean_).data(),
                     detail::elements(scale_).data(), static_cast<float>(clip_),
                     detail::matrix(output));
  return output;
}

void Normalizer::update(const torch::Tensor& values) {
  check_features(values);
  constexpr const char* kNotFinite = "A Normalizer was given values that are not finite.";
  if (!values.is_cpu()) {
    check_all(values.isfinite(), kNotFinite);
    stats_.update_on_device(values.reshape({-1, mean_.numel()}).to(torch::kFloat));
    stats_.synchronize();
    const RunningStats::Tensors now = stats_.tensors_on(mean_.device());
    mean_.copy_(now.mean);
    scale_.copy_(now.scale);
    return;
  }
  const torch::Tensor rows = values.detach().to(torch::kFloat).contiguous();
  TORCH_CHECK_VALUE(kernels::all_finite(detail::elements(rows)), kNotFinite);
  stats_.update(detail::elements(rows));
  stats_.synchronize();
  const torch::Tensor both = detail::host_empty({2, mean_.numel()}, torch::kDouble);
  const std::span<double> numbers = detail::elements<double>(both);
  for (size_t c = 0; c < stats_.columns(); ++c) {
    numbers[c] = stats_.mean(c);
    numbers[stats_.columns() + c] = stats_.scale(c);
  }
  const torch::Tensor beside = to_device(both, mean_.device());
  mean_.copy_(beside[0]);
  scale_.copy_(beside[1]);
}

void Normalizer::expose(State& state) {
  Module::expose(state);
  state.add("stats", stats_);
}

std::shared_ptr<Module> Normalizer::rebuild(Cloner& /*cloner*/) const {
  auto copy = std::make_shared<Normalizer>(mean_.numel(), clip_);
  copy->stats_ = stats_;
  return copy;
}

}  // namespace wick
