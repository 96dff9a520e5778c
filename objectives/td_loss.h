#pragma once
#include <wick/modules/critic.h>
#include <wick/objectives/functional.h>
#include <wick/objectives/loss_module.h>

namespace wick {

/// The keys of actions and masks are the actor's.
struct TransitionKeys {
  Key next = "next";  // The branch that holds the observations after each step.
  Key reward = "next.reward";
  Key terminated = "next.terminated";
  Key steps = "steps_to_next_obs";  // If the batch has it, the discount is γ^steps.
  Key weight = "priority_weight";   // If the batch has it, it weighs each step's TD loss.
  /// If the batch has it, a recurrent network's memory stands still where it is false.
  std::optional<Key> acts = {};
};

/// What every loss that learns from replayed transitions has.
struct TDLossOptions {
  double gamma = 0.99;
  bool normalize_weights = false;
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
};

/// Those four members of any options struct that has them.
template <class Options>
TDLossOptions td_options(const Options& options) {
  return {options.gamma, options.normalize_weights, options.reduction, options.keys};
}

/// The rows that such a struct's field table starts with.
template <class Options>
Fields td_fields(Options& options) {
  return {{"gamma", options.gamma, kFraction, "The discount."},
          {"normalize_weights", options.normalize_weights,
           "With priorities: Σ w l / Σ w, as in TorchRL, instead of the mean of w l."}};
}

/// The row of a Q-network's `loss_function`.
inline Field loss_function_field(Distance& distance) {
  return {"loss_function", distance, distance_names(), "How Q is regressed on its target."};
}

/// The row of a `target` rule, which has no effect unless `has_targets()`.
template <class Rule>
Field target_field(Rule& rule, std::function<bool()> has_targets) {
  return Field("target", rule.fields()).only_if(std::move(has_targets), "without a target network");
}

/// The base of losses that bootstrap: discounts, targets and importance weights. Each reports
/// td_error, [*B], which is never weighted, for prioritized replay.
class TDLoss : public LossModule {
 public:
  double gamma() const { return gamma_.item<double>(); }

  /// The observations after each step. Where the episode has terminated its action mask, under
  /// `mask_key`, allows everything, since it may well allow nothing and has no value.
  TensorDict next_step(const TensorDict& batch, const Key& mask_key = "action_mask") const;
  /// The same for a `network` that may be recurrent: it also has that network's own state after
  /// each step of the batch, or after each n-step return.
  TensorDict next_step(const TensorDict& batch, TensorDictModule& network,
                       const Key& mask_key = "action_mask") const;
  /// The same for several, such as the targets of a QEnsemble.
  TensorDict next_step(const TensorDict& batch, const Sequence::Stages& networks,
                       const Key& mask_key = "action_mask") const;
  torch::Tensor reward(const TensorDict& batch) const;
  /// Bools, [*B].
  torch::Tensor terminated(const TensorDict& batch) const;
  /// γ^steps, or 0 where terminated; [*B].
  torch::Tensor discount(const TensorDict& batch) const;
  /// r + γ^steps · next_value, without the value where terminated.
  torch::Tensor td_target(const TensorDict& batch, const torch::Tensor& next_value) const;

  /// Reduces a loss [*B]; `weighted` applies the batch's importance weights first.
  torch::Tensor reduced(const torch::Tensor& loss) const {
    return reduce(loss, options_.reduction);
  }
  torch::Tensor weighted(const TensorDict& batch, const torch::Tensor& loss) const;

  const TDLossOptions& td() const { return options_; }

 protected:
  explicit TDLoss(TDLossOptions options);

 private:
  torch::Tensor gamma_power(const TensorDict& batch) const;
  TensorDict next_states(const TensorDict& batch, TensorDictModule& network) const;

  TDLossOptions options_;
  torch::Tensor gamma_;
};

/// The action that the batch holds under `key`, detached.
torch::Tensor taken_action(const TensorDict& batch, const Key& key = "action");

using Critics = std::vector<std::shared_ptr<Critic>>;

}  // namespace wick
