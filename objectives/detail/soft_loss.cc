#include <wick/objectives/detail/soft_loss.h>

#include <cmath>

namespace wick::detail {

SoftLoss::SoftLoss(TDLossOptions options, Networks qvalues, std::optional<TargetRule> rule,
                   Distance distance, const Temperature& temperature)
    : EnsembleLoss(std::move(options), std::move(qvalues), rule, distance),
      target_entropy_(register_coefficient("target_entropy", temperature.target_entropy)),
      log_volume_(temperature.log_volume) {
  TORCH_CHECK_VALUE(temperature.initial > 0, "alpha_init must be positive, found ",
                    temperature.initial, ".");
  log_alpha_ = register_parameter("log_alpha",
                                  torch::full_like(target_entropy_, std::log(temperature.initial)),
                                  !temperature.fixed);
}

torch::Tensor SoftLoss::entropy_cost(const torch::Tensor& log_prob) const {
  return alpha() * (log_volume_ == 0 ? log_prob : log_prob + log_volume_);
}

TensorDict SoftLoss::soft_terms(const TensorDict& batch, const torch::Tensor& log_prob,
                                const torch::Tensor& actor_value, const torch::Tensor& values,
                                const torch::Tensor& target, const torch::Tensor& goal) const {
  const torch::Tensor shortfall = log_prob.detach() + (goal.defined() ? goal : target_entropy_);
  return {{"loss_actor", reduced(entropy_cost(log_prob) - actor_value)},
          {"loss_qvalue", qvalue_loss(batch, values, target)},
          {"loss_alpha", reduced(-log_alpha_ * shortfall)},
          {"alpha", alpha()},
          {"entropy", -log_prob.detach().mean()},
          {"td_error", worst_error(values, target)}};
}

}  // namespace wick::detail
