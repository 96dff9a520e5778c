#pragma once
#include <wick/modules/exploration.h>

namespace wick::detail {

/// Explores with random legal actions up to a frame, and then as the policy does. It is the warm-up
/// of one group, while the others act as usual.
class RandomStart final : public Exploration {
 public:
  WICK_BUILT_IN

  RandomStart(std::shared_ptr<Policy> policy, Spec action, int64_t until)
      : Exploration(std::move(policy)), action_(std::move(action)), until_(until) {}

  TensorDict explore(const TensorDict& step, Rng& rng) override {
    if (has_ended_) return policy()->explore(step, rng);
    RandomPolicy random(action_, {.action = action_key(), .mask = mask_key()});
    return replacing(policy()->act(step), random.explore(step, rng).at(action_key()));
  }
  void set_frames(int64_t frames) override {
    Exploration::set_frames(frames);
    if (std::exchange(has_ended_, frames >= until_) != (frames >= until_)) forget_plans();
  }

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override {
    return std::make_shared<RandomStart>(cloner(policy()), action_, until_);
  }

  Spec action_;
  int64_t until_;
  bool has_ended_ = false;
};

}  // namespace wick::detail
