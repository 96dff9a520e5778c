#pragma once
#include <wick/collectors/episodes.h>
#include <wick/trainers/agent.h>

namespace wick::detail {

/// What a run's batches and episodes have been like. It reads a few steps of a batch now and then.
class Symptoms final : public Stateful {
 public:
  /// The largest size of one element of an observation.
  struct InputScale {
    std::string name;  // Such as "observation[3]".
    double size;
  };

  /// Actions count only if they are the policy's own, and not those of a warm-up.
  void sample(const TensorDict& batch, const EnvSpec& spec, const Agent& agent, bool own_actions);
  void add(const Episode& episode);

  int64_t sampled_steps() const { return sampled_steps_; }
  /// Of the floating inputs that the loss reads and that have varied, the smallest and the largest.
  std::optional<std::pair<InputScale, InputScale>> extreme_inputs() const;
  /// The share of continuous actions at their bounds, once there are enough since the last answer.
  std::optional<double> take_saturation();
  double largest_reward() const { return largest_reward_; }
  double largest_return() const;
  int64_t episodes() const { return episodes_; }
  /// The return that every episode has had, if they all agree.
  std::optional<double> only_return() const;

  void expose(State& state) override;

 private:
  struct Extent {
    float lowest = INFINITY, highest = -INFINITY;
  };

  std::map<std::string, std::vector<Extent>> inputs_;
  int64_t sampled_steps_ = 0, actions_ = 0, actions_at_bounds_ = 0, episodes_ = 0;
  double largest_reward_ = 0, lowest_return_ = INFINITY, highest_return_ = -INFINITY;
};

}  // namespace wick::detail
