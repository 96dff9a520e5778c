#pragma once
#include <wick/modules/actors.h>
#include <wick/objectives/detail/released_members.h>
#include <wick/objectives/q_ensemble.h>

namespace wick {

/// |τ - [u < 0]| u², whose minimiser is the τ-expectile. Any shape.
torch::Tensor expectile_loss(const torch::Tensor& difference, const Operand& expectile);

/// -min(exp(temperature · advantage), 100) · log π. The weight has no gradient.
torch::Tensor advantage_weighted_loss(const torch::Tensor& log_prob, const torch::Tensor& advantage,
                                      const Operand& temperature);

struct IQLOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double temperature = 3;
  double expectile = 0.7;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() {
    constexpr Range kInside{.low = 0, .high = 1, .open_low = true, .open_high = true};
    return td_fields(*this) +
           Fields{loss_function_field(loss_function),
                  Field("temperature", temperature, kNotNegative,
                        "Higher favours the best of the stored actions more.")
                      .coefficient(),
                  Field("expectile", expectile, kInside, "The expectile of Q that V learns.")
                      .coefficient(),
                  {"target", target.fields()}};
  }
};

/// Implicit Q-learning, Kostrikov et al. 2022 (arXiv:2110.06169), for learning from a fixed
/// buffer. With u = min Q_target(s, a) - V(s):
///   Q is regressed on r + γ V(s'),  L_value = expectile_loss(u)
///   L_actor = -min(exp(temperature · u), 100) log π(a|s)
/// Returns loss_actor, loss_qvalue, loss_value, entropy and the squared td_error.
class IQLLoss : public TDLoss, public detail::ReleasedEnsembleMembers<IQLLoss> {
 public:
  WICK_BUILT_IN

  IQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, std::shared_ptr<Critic> value,
          const IQLOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override;
  bool squares_td_error() const override { return true; }

  const QEnsemble& q_ensemble() const { return critics_; }

 private:
  friend class DiscreteIQLLoss;
  template <class QValues>
  IQLLoss(const IQLOptions& options, std::shared_ptr<Actor> actor, const QValues& qvalues,
          std::shared_ptr<Critic> value);
  /// Each member's Q(s, a), or Q_target(s, a), for the batch's own actions.
  torch::Tensor stored_values(const TensorDict& batch, bool of_targets) const;

  QEnsemble critics_;
  std::shared_ptr<Actor> actor_;
  std::shared_ptr<Critic> value_;
  torch::Tensor temperature_, expectile_;
  std::shared_ptr<QValueActor> reader_;  // Of stored actions, if they are discrete.
};

/// The same for discrete actions, with Q-networks that value them all at once.
class DiscreteIQLLoss : public IQLLoss {
 public:
  WICK_BUILT_IN

  DiscreteIQLLoss(const std::shared_ptr<CategoricalActor>& actor,
                  const std::vector<std::shared_ptr<QValueActor>>& qvalues,
                  std::shared_ptr<Critic> value, const IQLOptions& options = {});
};

}  // namespace wick
