#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/detail/soft_loss.h>

// Soft actor-critic. Both losses return loss_actor, loss_qvalue, loss_alpha, alpha, entropy, and
// td_error, which is the largest absolute error of any Q-network. The temperature α is learnt as
// the parameter `log_alpha()`.
namespace wick {

struct SACOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double alpha_init = 1;
  bool fixed_alpha = false;
  /// Of actions in the environment's units, as is the `entropy` that is reported. By default it is
  /// -1 in `units` for each element of the action that is not locked.
  std::optional<double> target_entropy;
  bool delay_qvalue = true;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  Units units = Units::kEnvironment;  // Of the log π that α weighs.
};

/// Haarnoja et al. 2018 (arXiv:1812.05905). With a ~ π(s) and a' ~ π(s'):
///   Q is regressed on r + γ (min Q_target(s', a') - α log π(a'|s'))
///   L_actor = α log π(a|s) - min Q(s, a),  L_α = -log α · (log π(a|s) + target entropy)
/// The samples use noise.next_action and noise.action, if the batch has them.
class SACLoss : public detail::SoftLoss {
 public:
  /// An actor that is not built in needs an explicit `target_entropy`.
  SACLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const SACOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;

 private:
  std::shared_ptr<Actor> actor_;
};

struct DiscreteSACOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;  // By default, the weight below times ln(actions).
  double target_entropy_weight = 0.98;
  bool delay_qvalue = true;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  /// Where a mask leaves fewer actions, the target is at most the weight times ln(those).
  bool target_follows_mask = true;
};

/// Christodoulou 2019 (arXiv:1910.07207): SAC with exact expectations over the legal actions.
class DiscreteSACLoss : public detail::SoftLoss {
 public:
  DiscreteSACLoss(std::shared_ptr<CategoricalActor> actor,
                  const std::vector<std::shared_ptr<QValueActor>>& qvalues, const Spec& action,
                  const DiscreteSACOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;

 private:
  /// The target entropy of each step, [*B]; undefined if it is the same for all.
  torch::Tensor entropy_goal(const TensorDict& batch) const;

  std::shared_ptr<CategoricalActor> actor_;

  std::optional<double> masked_weight_;
  std::shared_ptr<QValueActor> reader_;  // Of the stored actions.
};

}  // namespace wick
