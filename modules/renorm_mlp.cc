#include <wick/modules/renorm_mlp.h>

#include <wick/core/detail/memory.h>

namespace wick {

double RenormMLP::count_weights(const RenormMLPOptions& options) {
  double weights = 0, inputs = static_cast<double>(options.in);
  for (const int64_t width : options.hidden)
    weights += std::exchange(inputs, width) * static_cast<double>(width);
  return weights + inputs * static_cast<double>(options.out);
}

RenormMLP::RenormMLP(const RenormMLPOptions& options, Rng& rng) : Layer(options) {
  detail::check_weights_fit(count_weights(options), "hidden");
  const BatchNormOptions norm{
      .momentum = options.momentum, .renormalize = true, .warmup_steps = options.warmup_steps};
  int64_t in = options.in;
  for (size_t i = 0; i <= options.hidden.size(); ++i) {
    const bool is_last = i == options.hidden.size();
    const int64_t out = is_last ? options.out : options.hidden[i];
    norms_.push_back(register_module(c10::str("norm", i), std::make_shared<BatchNorm>(in, norm)));
    layers_.push_back(register_module(
        c10::str("linear", i),
        std::make_shared<Linear>(in, out, rng, options.init, is_last ? options.output_gain : 1)));
    in = out;
  }
}

torch::Tensor RenormMLP::forward(const torch::Tensor& input) const {
  torch::Tensor x = input.to(layers_[0]->weight().scalar_type());
  for (size_t i = 0; i < layers_.size(); ++i) {
    x = layers_[i]->forward(norms_[i]->forward(x));
    if (i + 1 < layers_.size()) x = activate(x, options().activation);
  }
  return x;
}

}  // namespace wick
