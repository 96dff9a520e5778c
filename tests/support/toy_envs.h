#pragma once
#include <wick/envs/env_batch.h>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <vector>

// Environments small enough for their results to be worked out by hand.
namespace wick::test {

struct CounterOptions {
  /// Environment i's episode ends when it reaches ends[i]; never, if that is 0 or absent.
  std::vector<int64_t> ends;
  bool terminate = false;  // Otherwise the end is a truncation.
  Spec action = Spec::categorical(2);
  /// Runs at the end of each step, and may overwrite its results.
  std::function<void(int64_t count, const StepInput& in, EnvOutput& out)> after_step;
};

/// Starts at 1 and adds 1 a step, whatever the action. The new count is also the reward.
class Counter : public Env, public Stateful {
 public:
  explicit Counter(CounterOptions options = {}) : options_(std::move(options)) {}

  EnvSpec spec() const override { return {Spec::unbounded({1}), options_.action}; }
  void reset(const ResetInput& /*in*/, EnvOutput& out) override {
    count_ = 1;
    out.observe({1});
  }
  void step(const StepInput& in, EnvOutput& out) override {
    out.reward = static_cast<double>(++count_);
    out.observe({out.reward});
    const bool end = in.index < std::ssize(options_.ends) && count_ == options_.ends[in.index];
    (options_.terminate ? out.terminated : out.truncated) = end;
    if (options_.after_step) options_.after_step(count_, in, out);
  }
  void expose(State& state) override { state.add("count", count_); }

 private:
  CounterOptions options_;
  int64_t count_ = 0;
};

inline std::shared_ptr<EnvBatch> counters(int64_t num_envs, const CounterOptions& options = {}) {
  return make_envs<Counter>({.num_envs = num_envs}, options);
}

/// The first choice of a categorical action, for each environment.
inline torch::Tensor first_choices(const BatchedEnv& envs) {
  return torch::zeros({envs.size()}, torch::dtype(torch::kLong).device(envs.device()));
}

/// Counters in one tensor, which is overwritten and returned as both observation and reward.
/// Episodes are truncated on reaching `end`; never, if it is 0.
class TensorCounter : public BatchedEnv {
 public:
  explicit TensorCounter(int64_t size, int64_t end = 0, torch::Device device = torch::kCPU)
      : end_(end), count_(torch::zeros({size, 1}, torch::TensorOptions(device))) {}

  const EnvSpec& spec() const override { return spec_; }
  int64_t size() const override { return count_.size(0); }
  torch::Device device() const override { return count_.device(); }

  TensorDict reset(const torch::Tensor& mask) override {
    count_.masked_fill_(mask.unsqueeze(-1), 1);
    return TensorDict({{"observation", count_}}, {size()});
  }
  TensorDict step(const torch::Tensor& /*action*/) override {
    count_.add_(1);
    return TensorDict({{"observation", count_},
                       {"reward", count_},
                       {"terminated", count_.lt(0)},
                       {"truncated", count_.eq(end_)}},
                      {size()});
  }
  bool can_save_state() const override { return true; }
  void expose(State& state) override { state.add("count", count_); }

 private:
  EnvSpec spec_{Spec::unbounded({1}), Spec::categorical(2)};
  int64_t end_;
  torch::Tensor count_;
};

struct WanderOptions {
  Spec action = Spec::categorical(3);
  bool masked = false;     // One choice is forbidden at each step, and taking it throws.
  int64_t idle_draws = 0;  // Makes a step heavy enough to be spread over threads.
};

/// A random walk that the action pushes. It observes its position and two random numbers, and
/// terminates one step in five.
class Wander : public Env, public Stateful {
 public:
  explicit Wander(WanderOptions options = {}) : options_(std::move(options)) {}

  EnvSpec spec() const override {
    CompositeSpec observation(Spec::unbounded({3}));
    if (options_.masked) {
      observation.set("action_mask", Spec::unbounded({options_.action.count()}, torch::kBool));
    }
    return {observation, options_.action};
  }
  void reset(const ResetInput& in, EnvOutput& out) override {
    position_ = in.rng.uniform(-1, 1);
    observe(in.rng, out);
  }
  void step(const StepInput& in, EnvOutput& out) override {
    if (options_.masked && in.action.index() == forbidden_) {
      throw std::logic_error("a masked action was taken");
    }
    for (int64_t i = 0; i < options_.idle_draws; ++i) in.rng.bits();
    const double push = options_.action.is_discrete() ? static_cast<double>(in.action.index() - 1)
                                                      : in.action.values()[0];
    position_ += 0.1 * push;
    out.reward = position_;
    out.terminated = in.rng.uniform() < 0.2;
    observe(in.rng, out);
  }
  void expose(State& state) override {
    state.add("position", position_);
    state.add("forbidden", forbidden_);
  }

 private:
  void observe(Rng& rng, EnvOutput& out) {
    out.observe({position_, rng.uniform(), rng.uniform()});
    if (!options_.masked) return;
    forbidden_ = rng.index(options_.action.count());
    std::ranges::fill(out.action_mask(), true);
    out.action_mask()[forbidden_] = false;
  }

  WanderOptions options_;
  double position_ = 0;
  int64_t forbidden_ = 0;
};

}  // namespace wick::test
