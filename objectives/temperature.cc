#include <wick/objectives/temperature.h>

#include <cmath>

namespace wick {

Temperature::Temperature(LossModule& owner, TemperatureOptions options)
    : target_entropy_(owner.register_coefficient("target_entropy", options.target_entropy)),
      log_volume_(options.log_volume) {
  check_fields(temperature_fields(options));
  log_alpha_ = owner.register_parameter(
      "log_alpha", torch::full_like(target_entropy_, std::log(options.alpha_init)),
      !options.fixed_alpha);
}

torch::Tensor Temperature::cost(const torch::Tensor& log_prob) const {
  return alpha() * (log_volume_ == 0 ? log_prob : log_prob + log_volume_);
}

torch::Tensor Temperature::loss(const torch::Tensor& log_prob,
                                const torch::Tensor& target_entropy) const {
  return -log_alpha_ * (log_prob.detach() + target_entropy);
}

}  // namespace wick
