#pragma once
// Tasks that take seconds to learn, and cannot be learnt without pixels or without memory.
#include <wick/envs/canvas.h>
#include <wick/envs/env.h>

namespace wick {

/// Catch-v0. A ball falls straight or slantwise down a 12 × 12 image, bouncing off its sides, and a
/// paddle three pixels wide moves left, stays or moves right. Catching pays 1, and missing -1.
class Catch final : public Env, public Stateful, public Renderable {
 public:
  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void expose(State& state) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 5; }

 private:
  void draw(EnvOutput& out) const;
  int64_t row_ = 0, column_ = 0, drift_ = 0, paddle_ = 0;
};

/// Recall-v0. The first step shows a "cue", one of three. Five steps follow on which it is hidden,
/// and then naming it pays 1. "clock" is the share of the wait that has passed. Action 3 waits, and
/// the mask allows nothing else until the last step, and then only the others. Without memory the
/// best mean return is 1/3. A masked action is an error.
class Recall final : public Env, public Stateful, public Renderable {
 public:
  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void expose(State& state) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 5; }

 private:
  void show(EnvOutput& out) const;
  int64_t cue_ = 0, time_ = 0;
  std::optional<int64_t> answer_;  // Only for `render`, once the episode is over.
};

}  // namespace wick
