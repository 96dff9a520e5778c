#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/detail/q_learning_loss.h>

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

struct DQNOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  bool double_dqn = false;  // The online network picks the next action, and the target values it.
  bool delay_value = true;  // If false, there is no target network.
  TargetRule target = {.tau = 1, .period = 100};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
};

/// Mnih et al. 2015: Q(s, a) is regressed on r + γ max Q_target(s', ·). td_error is squared.
class DQNLoss : public detail::QLearningLoss {
 public:
  explicit DQNLoss(std::shared_ptr<QValueActor> actor, const DQNOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  bool squares_td_error() const override { return true; }

 private:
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
};

/// C51: the cross-entropy from `categorical_projection` of the target's distribution, which is
/// also td_error. The atoms are the actor's.
class DistributionalDQNLoss : public detail::QLearningLoss {
 public:
  explicit DistributionalDQNLoss(const std::shared_ptr<DistributionalQValueActor>& actor,
                                 const DistributionalDQNOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;

 private:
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
};

/// QR-DQN: `quantile_huber_loss` against the target's quantiles, which is also td_error.
class QuantileDQNLoss : public detail::QLearningLoss {
 public:
  explicit QuantileDQNLoss(const std::shared_ptr<QuantileQValueActor>& actor,
                           const QuantileDQNOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;

 private:
  const QuantileQValueActor& head_;
  double kappa_;
};

}  // namespace wick
