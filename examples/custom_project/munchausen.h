#pragma once
#include <wick/wick.h>

struct MunchausenOptions {
  double gamma = 0.99;
  double temperature = 0.03;
  double alpha = 0.9;
  double clip = -1;
  wick::TargetRule target = {.tau = 1, .period = 100};

  wick::Fields fields() {
    using wick::Field;
    return {{"gamma", gamma, wick::kFraction, "The discount."},
            Field("temperature", temperature, wick::kPositive, "τ, of the softmax.").coefficient(),
            Field("alpha", alpha, wick::kFraction, "0 gives soft Q-learning.").coefficient(),
            {"clip", clip, {.high = 0}, "l₀, the lowest bonus."},
            {"target", target.fields()}};
  }
};

/// Vieillard et al. 2020 (arXiv:2007.14430). With π = softmax(Q_target / τ), Q(s, a) learns
///   r + α clip(τ log π(a|s), l₀, 0) + γ Σ π(a'|s') (Q_target(s', a') - τ log π(a'|s')).
/// The sum is the soft value V(s'), and τ log π is Q - V. In that form, an illegal action's
/// log π = -∞ is never multiplied by its π = 0.
class MunchausenLoss final : public wick::TDLoss {
 public:
  MunchausenLoss(const std::shared_ptr<wick::QValueActor>& actor, const MunchausenOptions& options)
      : TDLoss({.gamma = options.gamma}),
        actor_(register_module("value", actor)),
        target_(register_target(actor->network(), options.target, "target_value")),
        temperature_(register_coefficient("temperature", options.temperature)),
        alpha_(register_coefficient("alpha", options.alpha)),
        clip_(options.clip) {}

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    const torch::Tensor values = actor_->values(batch);
    const torch::Tensor action = actor_->stored_index(batch, values.size(-1));
    const torch::Tensor value = wick::select_action(values, action);
    const torch::Tensor target = munchausen_target(batch, action);
    return {{"loss", weighted(batch, wick::distance(value, target, wick::Distance::kSmoothL1))},
            {"td_error", (value.detach() - target).abs()}};
  }

 private:
  torch::Tensor munchausen_target(const wick::TensorDict& batch, const torch::Tensor& action) {
    const torch::NoGradGuard no_grad;
    const torch::Tensor now = legal_values(batch);
    const torch::Tensor next = legal_values(next_step(batch, *target_, actor_->keys().mask));
    const torch::Tensor scaled_log_prob = wick::select_action(now, action) - soft_value(now);
    return td_target(batch, soft_value(next)) + alpha_ * scaled_log_prob.clamp(clip_, 0.0);
  }

  /// Q_target(s, ·), with -∞ for the actions that a mask rules out.
  torch::Tensor legal_values(const wick::TensorDict& step) const {
    return wick::mask_out(target_->output(step), actor_->mask(step));
  }

  torch::Tensor soft_value(const torch::Tensor& values) const {
    return temperature_ * (values / temperature_).logsumexp(-1);
  }

  std::shared_ptr<wick::QValueActor> actor_;
  std::shared_ptr<wick::TensorDictModule> target_;
  torch::Tensor temperature_, alpha_;
  double clip_;
};
