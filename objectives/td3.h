#pragma once
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/units.h>
#include <wick/objectives/detail/ensemble_loss.h>

// Deterministic policy gradients. td_error is the largest squared error of any Q-network.
namespace wick {

/// A TargetRule whose period follows `policy_delay`, unless it is given.
struct TD3TargetRule {
  double tau = 0.005;
  std::optional<int64_t> period;

  TargetRule with_delay(int64_t policy_delay) const { return {tau, period.value_or(policy_delay)}; }
};

struct TD3Options {
  double gamma = 0.99;
  Distance loss_function = Distance::kL2;
  double policy_noise = 0.2;  // Both are fractions of the action's half-range.
  double noise_clip = 0.5;
  int64_t policy_delay = 2;  // The period of the "actor" parameter group.
  bool delay_actor = true;   // Whether the actor has a target.
  bool delay_qvalue = true;
  TD3TargetRule target;
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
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
class TD3Loss : public detail::EnsembleLoss {
 public:
  TD3Loss(std::shared_ptr<DeterministicActor> actor, const Critics& qvalues,
          const TD3Options& options = {});
  TensorDict forward(const TensorDict& batch) override;
  std::vector<ParameterGroup> parameter_groups() const override;
  bool squares_td_error() const override { return true; }

 protected:
  const Spec& action_spec() const { return actor_->bounds().spec; }
  /// The actor's loss for each step, from its `action` and that action's `values`, [members, *B].
  virtual torch::Tensor actor_loss(const torch::Tensor& action, const torch::Tensor& stored,
                                   const torch::Tensor& values, TensorDict& terms) const;

 private:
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
};

/// Lillicrap et al. 2016 (arXiv:1509.02971): TD3 with one critic, no smoothing and no delay.
/// Returns loss_actor, loss_value, td_error, and pred_value and target_value with their maxima.
class DDPGLoss : public TD3Loss {
 public:
  DDPGLoss(std::shared_ptr<DeterministicActor> actor, std::shared_ptr<Critic> value,
           const DDPGOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
};

struct TD3BCOptions {
  double alpha = 2.5;  // The weight of the Q-value against imitation.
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
};

/// Fujimoto and Gu 2021 (arXiv:2106.06860), for learning from a fixed buffer:
///   L_actor = -λ Q₀(s, π(s)) + mean (π(s) - a)²,  λ = α / mean |Q₀|
/// Also returns bc_loss and lmbd.
class TD3BCLoss : public TD3Loss {
 public:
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
