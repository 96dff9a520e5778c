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
};

/// What every loss that learns from replayed transitions has.
struct TDLossOptions {
  double gamma = 0.99;
  bool normalize_weights = false;  // Σ w l / Σ w, as in TorchRL, instead of the mean of w l.
  Reduction reduction = Reduction::kMean;
  TransitionKeys keys;
};

/// The base of losses that bootstrap: discounts, targets and importance weights. Each reports
/// td_error, [*B], which is never weighted, for prioritized replay.
class TDLoss : public LossModule {
 public:
  double gamma() const { return gamma_.item<double>(); }

 protected:
  explicit TDLoss(TDLossOptions options);

  /// The observations after each step. Where the episode has terminated its action mask, under
  /// `mask_key`, allows everything, since it may well allow nothing and is worth nothing.
  TensorDict next_step(const TensorDict& batch, const Key& mask_key = "action_mask") const;
  /// The same for a `network` that may be recurrent: it also has that network's own state after
  /// each step of the batch.
  TensorDict next_step(const TensorDict& batch, TensorDictModule& network,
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

 private:
  torch::Tensor gamma_power(const TensorDict& batch) const;

  TDLossOptions options_;
  torch::Tensor gamma_;
};

using Critics = std::vector<std::shared_ptr<Critic>>;

}  // namespace wick
