#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/detail/released_members.h>
#include <wick/objectives/q_target.h>

// Q-learning for discrete actions. Each loss returns `loss` and `td_error`.
namespace wick {

/// values [*B, actions] or [*B, n, actions], index [*B] -> [*B] or [*B, n]
torch::Tensor select_action(const torch::Tensor& values, const torch::Tensor& index);

/// Bellemare et al. 2017 (arXiv:1707.06887), eq. 7: the distribution of reward + discount · Z,
/// moved onto the evenly spaced `support`. Each mass is shared between the two nearest atoms.
// next_probs [*B, atoms], reward and discount [*B], support [atoms] -> [*B, atoms]
torch::Tensor categorical_projection(const torch::Tensor& next_probs, const torch::Tensor& reward,
                                     const torch::Tensor& discount, const torch::Tensor& support);

/// Dabney et al. 2018 (arXiv:1710.10044), eq. 10, with τ = (i + ½) / N:
///   L = Σ_i mean_j |τ_i - [u < 0]| · Huber_κ(u) / κ,  u = target_j - quantile_i
// quantiles [*B, N], targets [*B, M] -> [*B]
torch::Tensor quantile_huber_loss(const torch::Tensor& quantiles, const torch::Tensor& targets,
                                  double kappa = 1);

/// The rows that the tables of the three share.
template <class Options>
Fields q_learning_fields(Options& options) {
  return td_fields(options) +
         Fields{{"double_dqn", options.double_dqn,
                 "The online network picks the next action, and the target values it."},
                {"delay_value", options.delay_value, "If false, there is no target network."},
                target_field(options.target, [&options] { return options.delay_value; })};
}

struct DQNOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  bool double_dqn = false;
  bool delay_value = true;
  TargetRule target = {.tau = 1, .period = 100};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() { return q_learning_fields(*this) + Fields{loss_function_field(loss_function)}; }
};

/// Mnih et al. 2015: Q(s, a) is regressed on r + γ max Q_target(s', ·). td_error is squared.
class DQNLoss : public TDLoss, public detail::ReleasedQLearningMembers<DQNLoss> {
 public:
  WICK_BUILT_IN

  explicit DQNLoss(std::shared_ptr<QValueActor> actor, const DQNOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  bool squares_td_error() const override { return true; }

  const QTarget& q_target() const { return q_; }

 private:
  QTarget q_;
  Distance distance_;
};

struct DistributionalDQNOptions {
  double gamma = 0.99;
  bool double_dqn = true;  // As in TorchRL and Rainbow.
  bool delay_value = true;
  TargetRule target = {.tau = 1, .period = 100};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() { return q_learning_fields(*this); }
};

/// C51: the cross-entropy from `categorical_projection` of the target's distribution, which is
/// also td_error. The atoms are the actor's.
class DistributionalDQNLoss : public TDLoss,
                              public detail::ReleasedQLearningMembers<DistributionalDQNLoss> {
 public:
  WICK_BUILT_IN

  explicit DistributionalDQNLoss(const std::shared_ptr<DistributionalQValueActor>& actor,
                                 const DistributionalDQNOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;

  const QTarget& q_target() const { return q_; }

 private:
  QTarget q_;
  const DistributionalQValueActor& head_;
};

struct QuantileDQNOptions {
  double gamma = 0.99;
  double kappa = 1;
  bool double_dqn = false;
  bool delay_value = true;
  TargetRule target = {.tau = 1, .period = 100};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() {
    return q_learning_fields(*this) +
           Fields{
               {"kappa", kappa, kPositive, "Where the Huber loss turns from quadratic to linear."}};
  }
};

/// QR-DQN: `quantile_huber_loss` against the target's quantiles, which is also td_error.
class QuantileDQNLoss : public TDLoss, public detail::ReleasedQLearningMembers<QuantileDQNLoss> {
 public:
  WICK_BUILT_IN

  explicit QuantileDQNLoss(const std::shared_ptr<QuantileQValueActor>& actor,
                           const QuantileDQNOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;

  const QTarget& q_target() const { return q_; }

 private:
  QTarget q_;
  const QuantileQValueActor& head_;
  double kappa_;
};

}  // namespace wick
