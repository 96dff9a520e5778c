#pragma once
#include <wick/trainers/hook.h>

// Hooks that steer an on-policy run by how far its policy has moved from the one that collected.
namespace wick {

/// KL(π_old ‖ π) on one minibatch, from a loss's terms. It is the mean of "kl", if they have that.
/// Otherwise it is "kl_approx", which is the mean of -log r, plus "mean_ratio" - 1 if they have
/// that: the sum is never negative, and has much less variance.
double policy_divergence(const TensorDict& terms);

/// Ends the epochs over a batch once an update finds a divergence above 1.5 · target_kl.
class KLEarlyStop final : public Hook {
 public:
  explicit KLEarlyStop(double target_kl);
  AfterUpdate after_update(TrainingRun& run, const TensorDict& batch,
                           const TensorDict& terms) override;

 private:
  double target_kl_;
};

/// After each update, divides the learning rate by 1.5 if the divergence is above twice
/// `desired_kl`, and multiplies it by 1.5 if that is below half of it. Neither takes the rate
/// beyond 1e-5 or 1e-2. A parameter group named "critic" keeps its own rate. A batch's first
/// update changes nothing, since the policy has not moved yet when that measures it.
class KLAdaptiveLR final : public Hook {
 public:
  explicit KLAdaptiveLR(double desired_kl);
  void before_batch(TrainingRun& /*run*/) override { is_first_update_ = true; }
  AfterUpdate after_update(TrainingRun& run, const TensorDict& batch,
                           const TensorDict& terms) override;

 private:
  double desired_kl_;
  bool is_first_update_ = true;
};

}  // namespace wick
