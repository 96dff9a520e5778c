#pragma once
#include <wick/objectives/soft_actor.h>

namespace wick {

struct CrossQOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;
  int64_t policy_delay = 3;
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  Units units = Units::kStandard;  // Of the log π that α weighs.

  Fields fields() {
    return td_fields(*this) + temperature_fields(*this) + soft_actor_fields(*this) +
           Fields{loss_function_field(loss_function)};
  }
};

/// Bhatt et al. 2024 (arXiv:1902.05605): SAC without target networks. The critics need batch norms,
/// as a RenormMLP has. They value (s, a) and (s', a') in one pass, so that the two share their
/// statistics. The next action, and the value of the actor's, come from evaluation mode.
///
/// It returns SAC's terms, and reads its noise.
class CrossQLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  CrossQLoss(std::shared_ptr<Actor> actor, const Critics& qvalues,
             const CrossQOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override { return soft_.parameter_groups(); }

  const QEnsemble& q_ensemble() const { return critics_; }
  const torch::Tensor& log_alpha() const { return soft_.temperature().log_alpha(); }

 private:
  /// What the critics read of each step, and then of each next one: twice the batch's rows.
  TensorDict with_next_steps(const TensorDict& batch) const;

  QEnsemble critics_;
  SoftActor soft_;
};

}  // namespace wick
