#include <wick/modules/q_mixer.h>

namespace wick {

QMixer::QMixer(int64_t agents, const Spec& state, const QMixerOptions& options, Rng& rng)
    : agents_(agents),
      options_(checked(options)),
      flatten_(register_module("flatten", std::make_shared<Flatten>(state))) {
  const int64_t in = flatten_->features(), width = options.mixing_embed_dim;
  const auto linear = [&](const char* name, int64_t out) {
    return register_module(name, std::make_shared<Linear>(in, out, rng));
  };
  first_weight_ = linear("hyper_w_1", agents * width);
  final_weight_ = linear("hyper_w_final", width);
  first_bias_ = linear("hyper_b_1", width);
  state_value_ = register_module(
      "V", mlp({.in = in, .out = 1, .hidden = {width}, .activation = Activation::kRelu}, rng));
}

torch::Tensor QMixer::forward(const torch::Tensor& values, const torch::Tensor& state) const {
  TORCH_CHECK_VALUE(values.dim() > 0 && values.size(-1) == agents_, "This QMixer is for ", agents_,
                    " agents, and the values have the shape ", values.sizes(), ".");
  const torch::Tensor s = flatten_->forward(state).to(values.scalar_type());
  const torch::Tensor weight = first_weight_->forward(s).abs().unflatten(-1, {agents_, -1});
  const torch::Tensor hidden =
      torch::elu((values.unsqueeze(-1) * weight).sum(-2) + first_bias_->forward(s));
  return (hidden * final_weight_->forward(s).abs()).sum(-1) + state_value_->forward(s).squeeze(-1);
}

std::shared_ptr<Module> QMixer::rebuild(Cloner& /*cloner*/) const {
  Rng unused;
  return std::make_shared<QMixer>(agents_, flatten_->spec(), options_, unused);
}

}  // namespace wick
