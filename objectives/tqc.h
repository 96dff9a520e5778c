#pragma once
#include <wick/objectives/soft_actor.h>

namespace wick {

struct TQCOptions {
  double gamma = 0.99;
  int64_t top_quantiles_to_drop_per_net = 2;
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;
  int64_t policy_delay = 1;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  Units units = Units::kStandard;  // Of the log π that α weighs.

  Fields fields() {
    return td_fields(*this) + temperature_fields(*this) + soft_actor_fields(*this) +
           Fields{{"top_quantiles_to_drop_per_net", top_quantiles_to_drop_per_net, kNotNegative,
                   "The target leaves out this many of the highest, times the Q-networks."},
                  {"target", target.fields()}};
  }
};

/// Truncated quantile critics, Kuznetsov et al. 2020 (arXiv:2005.04269): SAC whose critics each
/// give quantiles of the return, [*B, quantiles]. The target pools those of all the members, and
/// drops the highest. The actor's value is their mean.
///
/// It returns SAC's terms, and reads its noise. td_error is the largest of the members' mean
/// distances between their quantiles and the target's.
class TQCLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  TQCLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const TQCOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override { return soft_.parameter_groups(); }

  const QEnsemble& q_ensemble() const { return critics_; }
  const torch::Tensor& log_alpha() const { return soft_.temperature().log_alpha(); }

 private:
  /// [*B, kept]
  torch::Tensor target_quantiles(const TensorDict& batch, const torch::Tensor& taken);

  QEnsemble critics_;
  SoftActor soft_;
  int64_t dropped_;  // For each member.
};

}  // namespace wick
