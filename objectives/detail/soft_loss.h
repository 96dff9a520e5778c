#pragma once
#include <wick/objectives/detail/ensemble_loss.h>

namespace wick::detail {

/// What the two SAC losses share: the temperature α, which is learnt as the parameter log_alpha.
class SoftLoss : public EnsembleLoss {
 public:
  const torch::Tensor& log_alpha() const { return log_alpha_; }

 protected:
  struct Temperature {
    double initial;
    bool fixed;
    double target_entropy;
    double log_volume = 0;  // Added to each log π that α weighs: see ActionRange.
  };
  SoftLoss(TDLossOptions options, Networks qvalues, std::optional<TargetRule> rule,
           Distance distance, const Temperature& temperature);

  torch::Tensor alpha() const { return log_alpha_.detach().exp(); }
  const torch::Tensor& target_entropy() const { return target_entropy_; }
  double log_volume() const { return log_volume_; }
  /// α log π, in the loss's units.
  torch::Tensor entropy_cost(const torch::Tensor& log_prob) const;

  /// All the terms, from [*B] tensors: `log_prob` and `actor_value` are E[log π] and E[min Q]
  /// under the policy. `values` [members, *B] are regressed on `target`. α steers the
  /// entropy towards `goal`, which by default is `target_entropy()`.
  TensorDict soft_terms(const TensorDict& batch, const torch::Tensor& log_prob,
                        const torch::Tensor& actor_value, const torch::Tensor& values,
                        const torch::Tensor& target, const torch::Tensor& goal = {}) const;

 private:
  torch::Tensor log_alpha_, target_entropy_;
  double log_volume_;
};

}  // namespace wick::detail
