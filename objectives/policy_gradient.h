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

/// The rows of a critic that learns beside the actor, for any options struct that has them.
template <class Options>
Fields baseline_fields(Options& options) {
  return {
      Field("critic_coeff", options.critic_coeff, kNotNegative, "The weight of the critic's loss.")
          .coefficient(),
      {"loss_critic_type", options.loss_critic_type, distance_names(),
       "How the critic is regressed on its target."},
      Field("clip_value", options.clip_value, kNotNegative,
            "Also penalises a value as if it had stayed within this of the old one.")
          .coefficient(),
      {"normalize_advantage", options.normalize_advantage,
       "Standardise the advantages of each minibatch."},
      {"separate_losses", options.separate_losses,
       "Weights that both networks share learn from the actor alone."},
      {"reduction",
       options.reduction,
       {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}},
       "How the steps' losses are combined."}};
}

/// Those, after the rows of an entropy bonus.
template <class Options>
Fields policy_gradient_fields(Options& options) {
  const auto has_bonus = [&options] { return options.entropy_bonus; };
  return Fields{{"entropy_bonus", options.entropy_bonus,
                 "If false, the entropy is not even computed."},
                Field("entropy_coeff", options.entropy_coeff, "The weight of the entropy bonus.")
                    .in_configs(kNotNegative)
                    .coefficient()
                    .only_if(has_bonus, "without entropy_bonus"),
                Field("samples_mc_entropy", options.samples_mc_entropy, kPositive,
                      "Samples, where the entropy has no closed form.")
                    .in_configs({.low = 1, .high = 1000})
                    .only_if(has_bonus, "without entropy_bonus")} +
         baseline_fields(options);
}

struct PolicyGradientOptions {
  bool entropy_bonus = true;
  double entropy_coeff = 0.01;
  int64_t samples_mc_entropy = 1;
  double critic_coeff = 1;
  Distance loss_critic_type = Distance::kSmoothL1;
  std::optional<double> clip_value;
  bool normalize_advantage = false;
  bool separate_losses = false;
  Reduction reduction = Reduction::kMean;
  PolicyGradientKeys keys;

  Fields fields() { return policy_gradient_fields(*this); }
};

/// Those members of any options struct that has them.
template <class Options>
PolicyGradientOptions policy_gradient_options(const Options& o) {
  return {o.entropy_bonus,    o.entropy_coeff, o.samples_mc_entropy,  o.critic_coeff,
          o.loss_critic_type, o.clip_value,    o.normalize_advantage, o.separate_losses,
          o.reduction,        o.keys};
}

/// What A2C, REINFORCE and the PPO losses share: everything but the actor's `objective`.
///
/// Returns loss_objective; loss_entropy and entropy, with a bonus; and loss_critic and
/// explained_variance, with a critic. The critic may be null.
///
/// If the critic has a ValueNorm, its loss and `clip_value` are in normalised units, and the terms
/// include normalized_target_mean and normalized_target_square.
class PolicyGradientLoss : public LossModule {
 public:
  TensorDict forward(const TensorDict& batch) override;

  /// Makes "actor" and "critic" two parameter groups, each with its own optimizer and its own limit
  /// on the gradient. Shared weights are the actor's. Call it before a learner is made.
  void split_parameter_groups() { has_two_groups_ = true; }
  std::vector<ParameterGroup> parameter_groups() const override;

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

  /// Updates the critic's ValueNorm, so an override should call it.
  void adapt(const TensorDict& terms) override;

  /// log π(a|s) - log π_old(a|s). Adds kl_approx to `terms`.
  torch::Tensor log_ratio(const Scored& steps, TensorDict& terms) const;
  const Actor& actor() const { return *actor_; }

  /// For the `in_keys` of a loss whose objective reads nothing more than the old log-probability.
  /// It is empty unless the loss and its actor are built in, since a subclass may read anything.
  Keys built_in_keys() const;

 private:
  std::pair<torch::Tensor, torch::Tensor> network_outputs(const TensorDict& batch) const;
  torch::Tensor entropy(const Distribution& policy, const TensorDict& batch);
  torch::Tensor critic_loss(const torch::Tensor& value, const TensorDict& batch,
                            TensorDict& terms) const;

  Key old_value_key() const;

  PolicyGradientOptions options_;
  std::shared_ptr<Actor> actor_;
  std::shared_ptr<Critic> critic_;
  torch::Tensor entropy_coeff_, critic_coeff_, clip_value_;  // Undefined when unused.
  bool has_two_groups_ = false;
};

using A2COptions = PolicyGradientOptions;

/// Mnih et al. 2016 (arXiv:1602.01783): L = -A log π(a|s).
class A2CLoss : public PolicyGradientLoss {
 public:
  WICK_BUILT_IN

  A2CLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic, A2COptions options = {})
      : PolicyGradientLoss(std::move(actor), std::move(critic), std::move(options)) {}
  Keys in_keys() const override { return built_in_keys(); }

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

  Fields fields() { return baseline_fields(*this); }
};

/// Williams 1992, with the critic as a baseline: A2C's objective without an entropy bonus. As in
/// TorchRL, its terms are named loss_actor and loss_value.
class ReinforceLoss : public A2CLoss {
 public:
  WICK_BUILT_IN

  ReinforceLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                const ReinforceOptions& options = {});
  Keys in_keys() const override { return {}; }
  TensorDict forward(const TensorDict& batch) override;
};

}  // namespace wick
