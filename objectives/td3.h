#pragma once
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/units.h>
#include <wick/objectives/detail/released_members.h>
#include <wick/objectives/q_ensemble.h>

// Deterministic policy gradients. td_error is the largest squared error of any Q-network.
namespace wick {

/// A TargetRule whose period follows `policy_delay`, unless it is given.
struct TD3TargetRule {
  double tau = 0.005;
  std::optional<int64_t> period;

  TargetRule with_delay(int64_t policy_delay) const { return {tau, period.value_or(policy_delay)}; }

  Fields fields() {
    return {{"tau", tau, kPositiveFraction, "The share of the way that a target network moves."},
            Field("period", period, kPositive, "Updates between its moves.")
                .by_default("policy_delay")};
  }
};

/// The rows that the tables of TD3 and TD3+BC share.
template <class Options>
Fields td3_fields(Options& options) {
  return td_fields(options) +
         Fields{
             loss_function_field(options.loss_function),
             Field("policy_noise", options.policy_noise, kNotNegative,
                   "The deviation of the target action's noise, in half-ranges.")
                 .coefficient(),
             Field("noise_clip", options.noise_clip, kNotNegative,
                   "The limit of that noise, in half-ranges.")
                 .coefficient(),
             {"policy_delay", options.policy_delay, kPositive, "Updates for each of the actor's."},
             {"delay_actor", options.delay_actor, "Whether the actor has a target."},
             {"delay_qvalue", options.delay_qvalue, "Whether the Q-networks have targets."},
             target_field(options.target,
                          [&options] { return options.delay_actor || options.delay_qvalue; })};
}

struct TD3Options {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double policy_noise = 0.2;
  double noise_clip = 0.5;
  int64_t policy_delay = 2;
  bool delay_actor = true;
  bool delay_qvalue = true;
  TD3TargetRule target;
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() { return td3_fields(*this); }
};

/// The target action of TD3: clip(action + half-range · clip(σ · noise, ±limit), low, high).
// action and noise [*B, A]; low and high [A]
torch::Tensor smooth_action(const torch::Tensor& action, const torch::Tensor& noise,
                            const Operand& sigma, const Operand& limit, const torch::Tensor& low,
                            const torch::Tensor& high);

/// Fujimoto et al. 2018 (arXiv:1802.09477). With a' the smoothed action of the target actor:
///   Q is regressed on r + γ min Q_target(s', a'),  L_actor = -Q₀(s, π(s))
/// Returns loss_actor, loss_qvalue, td_error, pred_value, target_value, next_state_value and
/// state_action_value_actor. The smoothing uses noise.next_action, if the batch has it.
class TD3Loss : public TDLoss, public detail::ReleasedEnsembleMembers<TD3Loss> {
 public:
  WICK_BUILT_IN

  TD3Loss(std::shared_ptr<DeterministicActor> actor, const Critics& qvalues,
          const TD3Options& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override;
  bool squares_td_error() const override { return true; }

  const QEnsemble& q_ensemble() const { return critics_; }

 protected:
  const Spec& action_spec() const { return actor_->bounds().spec; }
  /// The actor's loss for each step, from its `action` and that action's `values`, [members, *B].
  virtual torch::Tensor actor_loss(const torch::Tensor& action, const torch::Tensor& stored,
                                   const torch::Tensor& values, TensorDict& terms) const;

 private:
  torch::Tensor smoothed_next_value(const TensorDict& batch, const torch::Tensor& taken);

  QEnsemble critics_;
  std::shared_ptr<DeterministicActor> actor_, target_actor_;
  torch::Tensor policy_noise_, noise_clip_;
  int64_t policy_delay_;
};

struct DDPGOptions {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  bool delay_actor = false;
  bool delay_value = true;
  TargetRule target = {.tau = 0.005};
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;

  Fields fields() {
    return td_fields(*this) +
           Fields{loss_function_field(loss_function),
                  {"delay_actor", delay_actor, "Whether the actor has a target."},
                  {"delay_value", delay_value, "Whether the Q-network has a target."},
                  target_field(target, [this] { return delay_actor || delay_value; })};
  }
};

/// Lillicrap et al. 2016 (arXiv:1509.02971): TD3 with one critic, no smoothing and no delay.
/// Returns loss_actor, loss_value, td_error, and pred_value and target_value with their maxima.
class DDPGLoss : public TD3Loss {
 public:
  WICK_BUILT_IN

  DDPGLoss(std::shared_ptr<DeterministicActor> actor, std::shared_ptr<Critic> value,
           const DDPGOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
};

struct TD3BCOptions {
  double alpha = 2.5;
  // The rest are those of TD3Options.
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double policy_noise = 0.2;
  double noise_clip = 0.5;
  int64_t policy_delay = 2;
  bool delay_actor = true;
  bool delay_qvalue = true;
  TD3TargetRule target;
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
  Units units = Units::kEnvironment;  // Of π(s) - a.

  Fields fields() {
    return td3_fields(*this) +
           Fields{Field("alpha", alpha, "The weight of the Q-value against imitation.")
                      .in_configs(kNotNegative)
                      .coefficient()};
  }
};

/// Fujimoto and Gu 2021 (arXiv:2106.06860), for learning from a fixed buffer:
///   L_actor = -λ Q₀(s, π(s)) + mean (π(s) - a)²,  λ = α / mean |Q₀|
/// Also returns bc_loss and lmbd.
class TD3BCLoss : public TD3Loss {
 public:
  WICK_BUILT_IN

  TD3BCLoss(std::shared_ptr<DeterministicActor> actor, const Critics& qvalues,
            const TD3BCOptions& options = {});

 protected:
  torch::Tensor actor_loss(const torch::Tensor& action, const torch::Tensor& stored,
                           const torch::Tensor& values, TensorDict& terms) const override;

 private:
  torch::Tensor alpha_;
  std::shared_ptr<StandardAction> standard_;  // Null where it would change nothing.
};

}  // namespace wick
