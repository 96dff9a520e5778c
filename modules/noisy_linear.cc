#include <wick/modules/noisy_linear.h>

#include <wick/core/detail/host_op.h>

#include <cmath>

namespace wick {

NoisyLinear::NoisyLinear(const Linear& mean, double sigma, Rng& rng)
    : Linear(mean.weight(), mean.bias()) {
  TORCH_CHECK_VALUE(sigma > 0, "A noisy layer's sigma must be positive, found ", sigma, ".");
  const int64_t in = weight().size(1), out = weight().size(0);
  const double start = sigma / std::sqrt(static_cast<double>(in));
  weight_sigma_ =
      register_parameter("weight_sigma", torch::full({out, in}, start, weight().options()));
  bias_sigma_ = register_parameter("bias_sigma", torch::full({out}, start, weight().options()));
  noise_ = register_buffer("noise", torch::empty({in + out}, weight().options()));
  resample(rng);
}

void NoisyLinear::resample(Rng& rng) {
  const auto draw = [](const detail::HostArrays& arrays) {
    arrays.rng->fill_normal(arrays.out);
    for (float& x : arrays.out) x = std::copysign(std::sqrt(std::abs(x)), x);
  };
  const torch::Tensor drawn = detail::run_on_host({"noisy_layer", draw, &rng}, {}, noise_.sizes());
  noise_.copy_(to_device(drawn, noise_.device()));
}

std::pair<torch::Tensor, torch::Tensor> NoisyLinear::effective() const {
  if (!is_training()) return Linear::effective();
  const int64_t in = weight().size(1);
  const torch::Tensor out_noise = noise_.slice(0, in).clone();  // The graph outlives a resample.
  return {weight().addcmul(weight_sigma_, torch::outer(out_noise, noise_.slice(0, 0, in))),
          bias().addcmul(bias_sigma_, out_noise)};
}

std::shared_ptr<Module> NoisyLinear::rebuild(Cloner& cloner) const {
  Rng unused;  // The cloner copies the deviations and the noise.
  return std::make_shared<NoisyLinear>(Linear(cloner(weight()), cloner(bias())), 1, unused);
}

}  // namespace wick
