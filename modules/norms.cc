#include <wick/modules/norms.h>

namespace wick {
namespace {

constexpr double kNormEps = 1e-5;

torch::Tensor filled_features(int64_t features, double value) {
  TORCH_CHECK_VALUE(features > 0, "A norm needs a positive number of features, found ", features,
                    ".");
  return torch::full({features}, value, default_options().dtype(torch::kFloat));
}

}  // namespace

Choices<Norm> norm_names() {
  return {{"none", Norm::kNone},
          {"layer", Norm::kLayer},
          {"batch", Norm::kBatch},
          {"batch_renorm", Norm::kBatchRenorm}};
}

NormLayer::NormLayer(int64_t features)
    : weight_(register_parameter("weight", filled_features(features, 1))),
      bias_(register_parameter("bias", filled_features(features, 0))) {}

void NormLayer::check_width(const torch::Tensor& input) const {
  TORCH_CHECK_VALUE(input.dim() > 0 && input.size(-1) == weight_.numel(), "This norm takes ",
                    weight_.numel(), " features, and its input has shape ", input.sizes(),
                    ". Put the features, or an image's channels, last.");
}

torch::Tensor LayerNorm::forward(const torch::Tensor& input) const {
  check_width(input);
  return torch::layer_norm(input, weight().sizes(), weight(), bias(), kNormEps);
}

std::shared_ptr<Module> LayerNorm::rebuild(Cloner& /*cloner*/) const {
  return std::make_shared<LayerNorm>(weight().numel());
}

BatchNorm::BatchNorm(int64_t features, const BatchNormOptions& options)
    : NormLayer(features),
      options_(checked(options)),
      mean_(register_buffer("running_mean", filled_features(features, 0))),
      variance_(register_buffer("running_var", filled_features(features, 1))),
      batches_(register_buffer("num_batches_tracked",
                               torch::zeros({}, default_options().dtype(torch::kLong)))) {}

std::pair<torch::Tensor, torch::Tensor> BatchNorm::corrections(const torch::Tensor& rows) const {
  const torch::NoGradGuard no_grad;
  const auto [variance, mean] = torch::var_mean(rows, 0, /*unbiased=*/false);
  const torch::Tensor sigma = (variance_ + kNormEps).sqrt();
  const torch::Tensor r =
      ((variance + kNormEps).sqrt() / sigma).clamp(1 / options_.max_r, options_.max_r);
  const torch::Tensor d = ((mean - mean_) / sigma).clamp(-options_.max_d, options_.max_d);
  const torch::Tensor is_warm = batches_ >= options_.warmup_steps;
  return {torch::where(is_warm, r, 1), torch::where(is_warm, d, 0)};
}

torch::Tensor BatchNorm::forward(const torch::Tensor& input) const {
  check_width(input);
  const torch::Tensor rows = input.reshape({-1, weight().numel()});
  const bool learns = is_training() && rows.size(0) > 1;
  torch::Tensor scale = weight(), shift = bias();
  if (learns && options_.renormalize) {
    const auto [r, d] = corrections(rows);
    scale = weight() * r;
    shift = bias() + weight() * d;
  }
  if (learns) batches_.add_(1);
  return torch::batch_norm(rows, scale, shift, mean_, variance_, learns, options_.momentum,
                           kNormEps, /*cudnn_enabled=*/true)
      .view(input.sizes());
}

std::shared_ptr<Module> BatchNorm::rebuild(Cloner& /*cloner*/) const {
  return std::make_shared<BatchNorm>(weight().numel(), options_);
}

std::shared_ptr<NormLayer> norm_layer(Norm norm, int64_t features) {
  if (norm == Norm::kNone) return nullptr;
  if (norm == Norm::kLayer) return std::make_shared<LayerNorm>(features);
  if (norm == Norm::kBatch) return std::make_shared<BatchNorm>(features);
  return std::make_shared<BatchNorm>(features,
                                     BatchNormOptions{.momentum = 0.01, .renormalize = true});
}

}  // namespace wick
