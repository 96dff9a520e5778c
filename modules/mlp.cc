#include <wick/modules/mlp.h>

#include <wick/core/detail/memory.h>
#include <wick/modules/detail/dropout.h>
#include <wick/modules/detail/fused_mlp.h>
#include <wick/modules/detail/images.h>
#include <wick/modules/noisy_linear.h>

namespace wick {
namespace {

std::vector<std::shared_ptr<Linear>> draw_layers(const MLPOptions& options, Rng& rng) {
  double weights = 0, inputs = static_cast<double>(options.in);
  for (const int64_t width : options.hidden)
    weights += std::exchange(inputs, width) * static_cast<double>(width);
  detail::check_weights_fit(weights + inputs * static_cast<double>(options.out), "hidden");

  const double hidden_gain = detail::hidden_gain(options.init);
  std::vector<std::shared_ptr<Linear>> layers;
  int64_t in = options.in;
  for (const int64_t width : options.hidden) {
    layers.push_back(std::make_shared<Linear>(in, width, rng, options.init, hidden_gain));
    in = width;
  }
  layers.push_back(
      std::make_shared<Linear>(in, options.out, rng, options.init, options.output_gain));
  if (options.noisy_sigma != 0) {
    for (auto& layer : layers)
      layer = std::make_shared<NoisyLinear>(*layer, options.noisy_sigma, rng);
  }
  return layers;
}

}  // namespace

Choices<Activation> activation_names() {
  return {{"tanh", Activation::kTanh}, {"relu", Activation::kRelu}, {"elu", Activation::kElu},
          {"silu", Activation::kSilu}, {"gelu", Activation::kGelu}, {"mish", Activation::kMish}};
}

torch::Tensor activate(const torch::Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::kTanh:
      return x.tanh();
    case Activation::kRelu:
      return x.relu();
    case Activation::kElu:
      return torch::elu(x);
    case Activation::kSilu:
      return torch::silu(x);
    case Activation::kGelu:
      return torch::gelu(x);
    case Activation::kMish:
      return torch::mish(x);
  }
  TORCH_CHECK_VALUE(false, "Unknown activation.");
}

MLP::MLP(const MLPOptions& options, Rng& rng)
    : MLP(draw_layers(options, rng), options.activation, options.activate_last, options.norm,
          options.dropout) {}

MLP::MLP(std::vector<std::shared_ptr<Linear>> layers, Activation activation, bool activate_last,
         Norm norm, double dropout)
    : layers_(std::move(layers)),
      activation_(activation),
      activate_last_(activate_last),
      norm_(norm),
      dropout_(dropout) {
  check_fields({{"dropout", dropout_, kUnderOne, ""}});
  const size_t per_layer = 2 + (dropout > 0 ? 1 : 0) + (norm == Norm::kNone ? 0 : 1);
  TORCH_CHECK_VALUE(!layers_.empty(), "An MLP needs at least one layer.");
  for (size_t i = 0; i < layers_.size(); ++i) {
    TORCH_CHECK_VALUE(i == 0 || layers_[i]->weight().size(1) == layers_[i - 1]->weight().size(0),
                      "An MLP's layer ", layers_[i]->weight().sizes(), " does not follow on from ",
                      layers_[i - 1]->weight().sizes(), ".");
    register_module(std::to_string(per_layer * i), layers_[i]);
    if (norm == Norm::kNone || (i + 1 == layers_.size() && !activate_last)) continue;
    const torch::Tensor& bias = layers_[i]->bias();
    norms_.push_back(
        register_module(std::to_string(per_layer * (i + 1) - 2), norm_layer(norm, bias.numel())));
    norms_.back()->to(bias.device(), bias.scalar_type());
  }
}

torch::Tensor MLP::forward(const torch::Tensor& input) const {
  const torch::Tensor& first = layers_.front()->weight();
  TORCH_CHECK_VALUE(input.dim() > 0 && input.size(-1) == in_features(), "This MLP takes ",
                    in_features(), " features, and its input has shape ", input.sizes(),
                    ". Set MLPOptions::in.");
  torch::Tensor x = input.dtype() == first.dtype() ? input : input.to(first.scalar_type());
  if (x.is_cpu() && x.numel() > 0 && detail::is_fusable(*this)) return detail::fused_mlp(*this, x);
  for (size_t i = 0; i < layers_.size(); ++i) {
    x = layers_[i]->forward(x);
    if (i + 1 == layers_.size() && !activate_last_) break;
    if (dropout_ > 0 && is_training()) x = detail::dropout(x, dropout_);
    x = activate(norms_.empty() ? x : norms_[i]->forward(x), activation_);
  }
  return x;
}

void MLP::pretty_print(std::ostream& stream) const {
  stream << "wick::MLP(" << in_features();
  for (const auto& layer : layers_) stream << " → " << layer->weight().size(0);
  stream << ')';
}

std::shared_ptr<Module> MLP::rebuild(Cloner& cloner) const {
  auto copies = layers_;
  for (auto& layer : copies) layer = cloner(layer);
  return std::make_shared<MLP>(std::move(copies), activation_, activate_last_, norm_, dropout_);
}

}  // namespace wick
