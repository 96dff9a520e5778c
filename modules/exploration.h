#pragma once
#include <wick/core/fields.h>
#include <wick/core/schedule.h>
#include <wick/modules/actors.h>
#include <wick/modules/detail/action_noise.h>
#include <wick/modules/exploration_base.h>

namespace wick {

struct EpsilonGreedyOptions {
  Schedule epsilon = {.start = 1, .end = 0.05, .frames = 10'000};

  Fields fields() {
    return {Field("epsilon", epsilon, kFraction, "The chance of a random action.")
                .by_default("1 to 0.05 over a tenth of the run; 0 with noisy layers")};
  }
};

/// With probability ε, a uniformly random action of those that the wrapped policy's mask allows.
class EpsilonGreedy final : public Exploration {
 public:
  WICK_BUILT_IN

  EpsilonGreedy(std::shared_ptr<Policy> policy, Spec action, EpsilonGreedyOptions options = {});
  double epsilon() const { return options_.epsilon(frames()); }

  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  Spec action_;
  EpsilonGreedyOptions options_;
};

struct GaussianNoiseOptions {
  Schedule sigma = {.start = 0.1, .end = 0.1};

  Fields fields() {
    return {{"sigma", sigma, kNotNegative, "The noise's deviation, in half-ranges of the action."}};
  }
};

/// Adds σ N(0, 1) to a continuous action, in units of its half-range, and clips to its bounds.
class GaussianNoise final : public detail::ActionNoise {
 public:
  WICK_BUILT_IN

  GaussianNoise(std::shared_ptr<Policy> policy, const Spec& action,
                const GaussianNoiseOptions& options = {})
      : ActionNoise(std::move(policy), action,
                    {.sigma = options.sigma, .theta = 1, .num_envs = 1}) {}

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
};

struct OrnsteinUhlenbeckOptions {
  Schedule sigma = {.start = 0.2, .end = 0.2};
  double theta = 0.15;
  int64_t num_envs = 1;

  Fields fields() {
    return {{"sigma", sigma, kNotNegative, "Each step's deviation, in half-ranges of the action."},
            {"theta", theta, kPositiveFraction, "The pull towards 0."}};
  }
};

/// The same with noise that drifts, x ← (1 - θ) x + σ N(0, 1) (Lillicrap et al. 2016,
/// arXiv:1509.02971). Each environment's restarts from 0 where is_init is set.
class OrnsteinUhlenbeckNoise final : public detail::ActionNoise {
 public:
  WICK_BUILT_IN

  OrnsteinUhlenbeckNoise(std::shared_ptr<Policy> policy, const Spec& action,
                         const OrnsteinUhlenbeckOptions& options = {})
      : ActionNoise(std::move(policy), action, {options.sigma, options.theta, options.num_envs}) {}

  bool has_state_for_each_row() const override { return true; }

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
};

/// Explores with fresh noise in the policy's noisy layers, such as NoisyLinear, at each step.
class NoisyExploration : public Exploration {
 public:
  WICK_BUILT_IN

  explicit NoisyExploration(std::shared_ptr<Policy> policy);
  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  std::vector<std::shared_ptr<Module>> layers_;
};

/// Random legal actions, as for warming up a replay buffer. It can only explore.
class RandomPolicy final : public Policy {
 public:
  WICK_BUILT_IN

  explicit RandomPolicy(Spec action, const ActorKeys& keys = {})
      : Policy(keys.action, keys.mask), action_(std::move(action)) {}

  TensorDict act(const TensorDict& step) override;
  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  Spec action_;
};

}  // namespace wick
