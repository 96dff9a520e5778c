#pragma once
#include <wick/modules/actors.h>
#include <wick/objectives/detail/ensemble_loss.h>

namespace wick {

/// |τ - [u < 0]| u², whose minimiser is the τ-expectile. Any shape.
torch::Tensor expectile_loss(const torch::Tensor& difference, const Operand& expectile);

struct IQLOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double temperature = 3;  // Higher favours the best of the stored actions more.
  double expectile = 0.7;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
};

/// Implicit Q-learning, Kostrikov et al. 2022 (arXiv:2110.06169), for learning from a fixed
/// buffer. With u = min Q_target(s, a) - V(s):
///   Q is regressed on r + γ V(s'),  L_value = expectile_loss(u)
///   L_actor = -min(exp(temperature · u), 100) log π(a|s)
/// Returns loss_actor, loss_qvalue, loss_value, entropy and the squared td_error.
class IQLLoss : public detail::EnsembleLoss {
 public:
  IQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, std::shared_ptr<Critic> value,
          const IQLOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  bool squares_td_error() const override { return true; }

 private:
  std::shared_ptr<Actor> actor_;
  std::shared_ptr<Critic> value_;
  torch::Tensor temperature_, expectile_;
};

}  // namespace wick
