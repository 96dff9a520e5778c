#pragma once
#include <wick/core/schedule.h>
#include <wick/modules/detail/action_bounds.h>
#include <wick/modules/exploration_base.h>

namespace wick::detail {

/// Adds noise x to a continuous action, in units of its half-range, and clips to its bounds:
///   x ← (1 - θ) x + σ N(0, 1)
class ActionNoise : public Exploration {
 public:
  double sigma() const { return settings_.sigma(frames()); }

  TensorDict explore(const TensorDict& step, Rng& rng) final;

 protected:
  struct Settings {
    Schedule sigma;
    double theta;
    int64_t num_envs;
  };
  ActionNoise(std::shared_ptr<Policy> policy, const Spec& action, const Settings& settings);
  const Spec& action() const { return bounds_.spec; }
  const Settings& settings() const { return settings_; }

 private:
  Settings settings_;
  ActionBounds bounds_;
  torch::Tensor drift_;  // x, [num_envs, A]. Undefined when θ = 1.
};

}  // namespace wick::detail
