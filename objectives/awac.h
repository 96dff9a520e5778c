#pragma once
#include <wick/modules/actors.h>
#include <wick/objectives/q_ensemble.h>

namespace wick {

struct AWACOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double temperature = 1;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() {
    return td_fields(*this) +
           Fields{loss_function_field(loss_function),
                  Field("temperature", temperature, kNotNegative,
                        "1/λ. Higher favours the best of the stored actions more.")
                      .coefficient(),
                  {"target", target.fields()}};
  }
};

/// Advantage-weighted actor-critic, Nair et al. 2020 (arXiv:2006.09359), which learns from stored
/// steps and goes on online. With a' ~ π(s') and ã ~ π(s), from noise.next_action and noise.action:
///   Q is regressed on r + γ min Q_target(s', a')
///   L_actor = advantage_weighted_loss(log π(a|s), min Q(s, a) - min Q(s, ã))
/// Returns loss_actor, loss_qvalue, pred_value and the squared td_error.
class AWACLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  AWACLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const AWACOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override;
  bool squares_td_error() const override { return true; }

 private:
  QEnsemble critics_;
  std::shared_ptr<Actor> actor_;
  torch::Tensor temperature_;
};

}  // namespace wick
