#pragma once
#include <wick/core/fields.h>
#include <wick/envs/canvas.h>
#include <wick/envs/env.h>
#include <wick/envs/goals.h>

namespace wick {

struct BitFlipOptions {
  int64_t bits = 20;
  std::optional<int64_t> max_episode_steps;  // If not `bits`. A failure is logged at that step.

  Fields fields() {
    return {{"bits", bits, {.low = 1, .high = 1024}, "The length of the row, and the time limit."}};
  }
};

/// BitFlip-v0, from Andrychowicz et al. 2017 (arXiv:1707.01495), section 3.1. Each action flips one
/// of a row of bits, which must come to match a random other row. A step costs 1 unless it makes
/// the match, which ends the episode. It logs "is_success".
class BitFlip final : public Env, public GoalEnv, public Stateful, public Renderable {
 public:
  explicit BitFlip(const BitFlipOptions& options = {});

  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  GoalOutcome outcome(std::span<const float> achieved,
                      std::span<const float> desired) const override;
  void expose(State& state) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 4; }

 private:
  void show(EnvOutput& out) const;

  std::vector<float> bits_, goal_;
  int64_t limit_, steps_ = 0;
};

}  // namespace wick
