#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/detail/released_members.h>
#include <wick/objectives/soft_actor.h>

// Soft actor-critic. Both losses return loss_actor, loss_qvalue, loss_alpha, alpha, entropy, and
// td_error, which is the largest absolute error of any Q-network. The temperature α is learnt as
// the parameter `log_alpha()`.
namespace wick {

/// The rows that the tables of the two share.
template <class Options>
Fields soft_fields(Options& options) {
  return td_fields(options) + temperature_fields(options) +
         Fields{loss_function_field(options.loss_function),
                {"delay_qvalue", options.delay_qvalue, "If false, there are no target networks."},
                target_field(options.target, [&options] { return options.delay_qvalue; })};
}

struct SACOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;
  bool delay_qvalue = true;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  Units units = Units::kEnvironment;  // Of the log π that α weighs.
  int64_t policy_delay = 1;
  bool target_dropout = false;

  Fields fields() {
    return soft_fields(*this) + soft_actor_fields(*this) +
           Fields{{"target_dropout", target_dropout,
                   "Apply the Q-networks' dropout in their targets too, as DroQ does."}};
  }
};

/// Haarnoja et al. 2018 (arXiv:1812.05905). With a ~ π(s) and a' ~ π(s'):
///   Q is regressed on r + γ (min Q_target(s', a') - α log π(a'|s'))
///   L_actor = α log π(a|s) - min Q(s, a),  L_α = -log α · (log π(a|s) + target entropy)
/// The samples use noise.next_action and noise.action, if the batch has them.
class SACLoss : public TDLoss, public detail::ReleasedSoftMembers<SACLoss> {
 public:
  WICK_BUILT_IN

  /// An actor without a `continuous_action` needs an explicit `target_entropy`.
  SACLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const SACOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override;

  const QEnsemble& q_ensemble() const { return critics_; }
  const wick::Temperature& entropy_weight() const { return soft_.temperature(); }
  const torch::Tensor& log_alpha() const { return entropy_weight().log_alpha(); }

 private:
  torch::Tensor soft_target(const TensorDict& batch, const torch::Tensor& taken);

  QEnsemble critics_;
  SoftActor soft_;
};

struct DiscreteSACOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double alpha_init = 1;
  bool fixed_alpha = false;
  std::optional<double> target_entropy;
  double target_entropy_weight = 0.98;
  bool delay_qvalue = true;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  /// Where a mask leaves fewer actions, the target is at most the weight times ln(those).
  bool target_follows_mask = true;

  Fields fields() {
    return soft_fields(*this) +
           Fields{Field("target_entropy", target_entropy, "The entropy that α steers towards.")
                      .by_default("target_entropy_weight · ln(actions)")
                      .coefficient(),
                  Field("target_entropy_weight", target_entropy_weight,
                        "The share of the highest entropy to aim for.")
                      .in_configs(kFraction)
                      .only_if([this] { return !fixed_alpha; }, "with fixed_alpha")};
  }
};

/// Christodoulou 2019 (arXiv:1910.07207): SAC with exact expectations over the legal actions.
class DiscreteSACLoss : public TDLoss, public detail::ReleasedSoftMembers<DiscreteSACLoss> {
 public:
  WICK_BUILT_IN

  DiscreteSACLoss(std::shared_ptr<CategoricalActor> actor,
                  const std::vector<std::shared_ptr<QValueActor>>& qvalues, const Spec& action,
                  const DiscreteSACOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override;

  const QEnsemble& q_ensemble() const { return critics_; }
  const wick::Temperature& entropy_weight() const { return temperature_; }
  const torch::Tensor& log_alpha() const { return temperature_.log_alpha(); }

 private:
  torch::Tensor soft_target(const TensorDict& batch) const;
  /// One number, or [*B] where masks lower it.
  torch::Tensor reachable_target_entropy(const TensorDict& batch) const;

  QEnsemble critics_;
  wick::Temperature temperature_;
  std::shared_ptr<CategoricalActor> actor_;
  std::optional<double> masked_weight_;
  std::shared_ptr<QValueActor> reader_;  // Of the stored actions.
};

}  // namespace wick
