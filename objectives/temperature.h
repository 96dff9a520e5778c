#pragma once
#include <wick/objectives/loss_module.h>

namespace wick {

struct TemperatureOptions {
  double target_entropy = 0;
  double alpha_init = 1;
  bool fixed_alpha = false;
  double log_volume = 0;  // Added to each log π that α weighs, to measure it in other units.
};

/// The rows of `alpha_init` and `fixed_alpha`, for any options struct that has them.
template <class Options>
Fields temperature_fields(Options& options) {
  return {{"alpha_init", options.alpha_init, kPositive, "The first temperature, α."},
          {"fixed_alpha", options.fixed_alpha, "Keep α as it is, instead of learning it."}};
}

/// The weight α of an entropy bonus, learnt so that the entropy meets a target (Haarnoja et al.
/// 2018, arXiv:1812.05905, eq. 18). As a member of a loss, it registers the parameter "log_alpha"
/// and the coefficient "target_entropy" in that loss.
class Temperature {
 public:
  Temperature(LossModule& owner, TemperatureOptions options);

  /// Detached.
  torch::Tensor alpha() const { return log_alpha_.detach().exp(); }
  /// α log π, which an actor's loss adds and a soft value subtracts.
  torch::Tensor cost(const torch::Tensor& log_prob) const;
  /// -log α · (log π + target entropy), for each step. Only α gets its gradient.
  torch::Tensor loss(const torch::Tensor& log_prob) const {
    return loss(log_prob, target_entropy_);
  }
  /// The same with another target, which may differ from step to step.
  torch::Tensor loss(const torch::Tensor& log_prob, const torch::Tensor& target_entropy) const;

  const torch::Tensor& log_alpha() const { return log_alpha_; }
  const torch::Tensor& target_entropy() const { return target_entropy_; }

 private:
  torch::Tensor target_entropy_, log_alpha_;
  double log_volume_;
};

}  // namespace wick
