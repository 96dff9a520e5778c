#include <wick/modules/residual_mlp.h>

#include <wick/core/detail/memory.h>

namespace wick {

double ResidualMLP::count_weights(const ResidualMLPOptions& options) {
  const auto width = static_cast<double>(options.width);
  return width * (static_cast<double>(options.in) + static_cast<double>(options.out) +
                  2 * width * static_cast<double>(options.expansion * options.blocks));
}

ResidualMLP::ResidualMLP(const ResidualMLPOptions& options, Rng& rng) : Layer(options) {
  detail::check_weights_fit(count_weights(options), "width");
  const int64_t width = options.width;
  first_ = register_module(
      "first", mlp({.in = options.in, .out = width, .hidden = {}, .init = options.init}, rng));
  for (int64_t i = 0; i < options.blocks; ++i) {
    const MLPOptions layers{.in = width,
                            .out = width,
                            .hidden = {options.expansion * width},
                            .activation = options.activation,
                            .init = options.init,
                            .dropout = options.dropout};
    blocks_.push_back({register_module(c10::str("norm", i), std::make_shared<LayerNorm>(width)),
                       register_module(c10::str("block", i), mlp(layers, rng))});
  }
  last_norm_ = register_module("last_norm", std::make_shared<LayerNorm>(width));
  last_ = register_module(
      "last", std::make_shared<Linear>(width, options.out, rng, options.init, options.output_gain));
}

torch::Tensor ResidualMLP::forward(const torch::Tensor& input) const {
  torch::Tensor x = first_->forward(input);
  for (const Block& block : blocks_) x = x + block.mlp->forward(block.norm->forward(x));
  return last_->forward(last_norm_->forward(x));
}

}  // namespace wick
