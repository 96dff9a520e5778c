#pragma once
#include <wick/objectives/policy_gradient.h>

// Proximal policy optimisation, Schulman et al. 2017 (arXiv:1707.06347). With
// r = π(a|s) / π_old(a|s), each loss also reports kl_approx, the mean of -log r.
namespace wick {

using PPOOptions = PolicyGradientOptions;

/// Eq. 6, with nothing to keep the policy near the old one: L = -r A.
class PPOLoss : public PolicyGradientLoss {
 public:
  WICK_BUILT_IN

  PPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic, PPOOptions options = {})
      : PolicyGradientLoss(std::move(actor), std::move(critic), std::move(options)) {}
  Keys in_keys() const override { return built_in_keys(); }

 protected:
  torch::Tensor objective(const Scored& steps, TensorDict& terms) override;
};

struct ClipPPOOptions {
  double clip_epsilon = 0.2;
  // The rest are those of PolicyGradientOptions.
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

  Fields fields() {
    return Fields{Field("clip_epsilon", clip_epsilon, kNotNegative,
                        "The ratio is clipped to [1 - ε, 1 + ε].")
                      .in_configs(kFraction)
                      .coefficient()} +
           policy_gradient_fields(*this);
  }
};

/// Eq. 7: L = -min(r A, clip(r, 1 - ε, 1 + ε) A), which is `clipped_surrogate`.
/// Also reports clip_fraction, ESS, max_ratio and mean_ratio.
class ClipPPOLoss : public PolicyGradientLoss {
 public:
  WICK_BUILT_IN

  ClipPPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
              const ClipPPOOptions& options = {});
  Keys in_keys() const override { return built_in_keys(); }

 protected:
  torch::Tensor objective(const Scored& steps, TensorDict& terms) override;

 private:
  torch::Tensor clip_epsilon_;
};

struct KLPENPPOOptions {
  double dtarg = 0.01;
  double beta = 1;
  double increment = 2;
  double decrement = 0.5;
  int64_t samples_mc_kl = 1;  // Samples, for an actor whose divergence has no closed form.
  // The rest are those of PolicyGradientOptions.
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

  Fields fields() {
    return Fields{Field("dtarg", dtarg, kPositive, "The divergence to aim for.").coefficient(),
                  {"beta", beta, kPositive, "The penalty's first weight."},
                  {"increment",
                   increment,
                   {.low = 1},
                   "Multiplies β when the divergence is too high."},
                  {"decrement", decrement, kPositiveFraction, "Multiplies β when it is too low."}} +
           policy_gradient_fields(*this);
  }
};

/// Eq. 8: L = -r A + β KL(π_old ‖ π). Also reports kl, for each step. In `after_update`, β is
/// multiplied by `increment` if the mean exceeds 1.5 dtarg, or by `decrement` if it is under
/// dtarg / 1.5. It stays within [1e-8, 1e8], from where it can always return.
class KLPENPPOLoss : public PPOLoss {
 public:
  WICK_BUILT_IN

  KLPENPPOLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
               const KLPENPPOOptions& options = {});
  Keys in_keys() const override { return {}; }  // It reads whatever the old policy recorded.

 protected:
  torch::Tensor objective(const Scored& steps, TensorDict& terms) override;
  void adapt(const TensorDict& terms) override;

 private:
  torch::Tensor divergence(const Distribution& old_policy, const Distribution& policy);
  double increment_, decrement_;
  int64_t samples_;
  torch::Tensor beta_, dtarg_;
};

}  // namespace wick
