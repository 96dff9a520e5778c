#pragma once
#include <wick/modules/actors.h>
#include <wick/modules/critic.h>
#include <wick/objectives/functional.h>
#include <wick/objectives/loss_module.h>

namespace wick {

/// The keys of actions, log-probabilities and masks are the actor's.
struct PolicyGradientKeys {
  Key advantage = "advantage";
  Key value_target = "value_target";
  Key value = "state_value";  // The old value, read only for `clip_value`.
};

struct PolicyGradientOptions {
  bool entropy_bonus = true;  // If false, the entropy is not even computed.
  double entropy_coeff = 0.01;
  int64_t samples_mc_entropy = 1;  // Samples, where the entropy has no closed form.
  double critic_coeff = 1;
  Distance loss_critic_type = Distance::kSmoothL1;
  std::optional<double> clip_value;  // See `clipped_value_loss`.
  bool normalize_advantage = false;  // Within each batch that the loss is given.
  bool separate_losses = false;      // Weights that both networks share learn from the actor alone.
  Reduction reduction = Reduction::kMean;
  PolicyGradientKeys keys;
};

/// What A2C, REINFORCE and the PPO losses share: everything but the actor's `objective`.
///
/// Returns loss_objective; loss_entropy and entropy, with a bonus; and loss_critic and
/// explained_variance, with a critic. The critic may be null.
class PolicyGradientLoss : public LossModule {
 public:
  TensorDict forward(const TensorDict& batch) override;

 protected:
  PolicyGradientLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                     PolicyGradientOptions options);

  struct Scored {
    const TensorDict& batch;
    const Distribution& policy;
    torch::Tensor log_prob, advantage;  // [*B]
  };
  /// The actor's loss for each step. It may add diagnostics to `terms`.
  virtual torch::Tensor objective(const Scored& steps, TensorDict& terms) = 0;

  /// log π(a|s) - log π_old(a|s). Adds kl_approx to `terms`.
  torch::Tensor log_ratio(const Scored& steps, TensorDict& terms) const;
  const Actor& actor() const { return *actor_; }

 private:
  friend class A2CLoss;
  friend class PPOLoss;
  friend class ClipPPOLoss;

  /// What the shared parts read, if this is exactly a `type`: a subclass may read more.
  Keys keys_read_by(const std::type_info& type) const;

  std::pair<torch::Tensor, torch::Tensor> network_outputs(const TensorDict& batch) const;
  torch::Tensor entropy(const Distribution& policy, const TensorDict& batch);
  torch::Tensor critic_loss(const torch::Tensor& value, const TensorDict& batch,
                            TensorDict& terms) const;

  PolicyGradientOptions options_;
  std::shared_ptr<Actor> actor_;
  std::shared_ptr<Critic> critic_;
  torch::Tensor entropy_coeff_, critic_coeff_, clip_value_;  // Undefined when unused.
};

using A2COptions = PolicyGradientOptions;

/// Mnih et al. 2016 (arXiv:1602.01783): L = -A log π(a|s).
class A2CLoss : public PolicyGradientLoss {
 public:
  A2CLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic, A2COptions options = {})
      : PolicyGradientLoss(std::move(actor), std::move(critic), std::move(options)) {}
  Keys in_keys() const override { return keys_read_by(typeid(A2CLoss)); }

 protected:
  torch::Tensor objective(const Scored& steps, TensorDict& terms) override;
};

struct ReinforceOptions {
  double critic_coeff = 1;
  Distance loss_critic_type = Distance::kSmoothL1;
  std::optional<double> clip_value;
  bool normalize_advantage = false;
  bool separate_losses = false;
  Reduction reduction = Reduction::kMean;
  PolicyGradientKeys keys;
};

/// Williams 1992, with the critic as a baseline: A2C's objective without an entropy bonus. As in
/// TorchRL, its terms are named loss_actor and loss_value.
class ReinforceLoss : public A2CLoss {
 public:
  ReinforceLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                const ReinforceOptions& options = {});
  TensorDict forward(const TensorDict& batch) override;
};

}  // namespace wick
