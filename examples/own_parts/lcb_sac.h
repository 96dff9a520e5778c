#pragma once
#include <wick/wick.h>

struct LcbSacOptions {
  double gamma = 0.99;
  double pessimism = 0.5;

  wick::Fields fields() {
    return {
        {"gamma", gamma, wick::kFraction, "The discount."},
        wick::Field("pessimism", pessimism, wick::kNotNegative, "β, in deviations.").coefficient()};
  }
};

/// SAC with a lower confidence bound in place of the minimum: Q = mean Qᵢ - β std Qᵢ.
class LcbSacLoss final : public wick::TDLoss {
 public:
  LcbSacLoss(const std::shared_ptr<wick::Actor>& actor, const wick::Critics& critics,
             const wick::Spec& action, const LcbSacOptions& options)
      : TDLoss({.gamma = wick::checked(options).gamma}),
        actor_(register_module("actor", actor)),
        critics_(*this, critics),
        temperature_(*this, {.target_entropy = -static_cast<double>(action.numel())}),
        pessimism_(register_coefficient("pessimism", options.pessimism)) {}

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    const torch::Tensor target = soft_target(batch);
    const torch::Tensor values = critics_.values(batch, wick::taken_action(batch));
    const auto [action, log_prob] = sample(batch);
    const torch::Tensor action_value = lower_bound(critics_.frozen_values(batch, action));
    return {{"loss_actor", (temperature_.cost(log_prob) - action_value).mean()},
            {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
            {"loss_alpha", temperature_.loss(log_prob).mean()},
            {"td_error", wick::largest_error(values, target)}};
  }

 private:
  wick::Distribution::Sample sample(const wick::TensorDict& step) {
    const auto policy = actor_->distribution(step);
    return policy->rsample(policy->noise(rng()));
  }
  torch::Tensor lower_bound(const torch::Tensor& values) const {
    return values.mean(0) - pessimism_ * (values.var(0, false) + 1e-8).sqrt();
  }
  torch::Tensor soft_target(const wick::TensorDict& batch) {
    const torch::NoGradGuard no_grad;
    const wick::TensorDict next = next_step(batch);
    const auto [action, log_prob] = sample(next);
    const torch::Tensor next_value = lower_bound(critics_.target_values(next, action));
    return td_target(batch, next_value - temperature_.cost(log_prob));
  }

  std::shared_ptr<wick::Actor> actor_;
  wick::QEnsemble critics_;
  wick::Temperature temperature_;
  torch::Tensor pessimism_;
};
