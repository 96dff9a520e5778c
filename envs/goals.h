#pragma once
#include <span>

// Tasks with goals, which hindsight replay can replace. Such a task has the observations
// "achieved_goal" and "desired_goal".
namespace wick {

/// What a step would have given, had its goal been another.
struct GoalOutcome {
  double reward = 0;
  bool terminated = false;  // Because of the goal, as on reaching it.
};

/// Derive a BatchedEnv from this too, to judge many steps at once.
class GoalJudge {
 public:
  virtual ~GoalJudge() = default;
  /// Fills in each of the `outcomes`. The goals of the steps lie end to end.
  virtual void judge(std::span<const float> achieved, std::span<const float> desired,
                     std::span<GoalOutcome> outcomes) = 0;
};

/// Derive an Env from this too, and have its `step` agree with `outcome`.
class GoalEnv : public GoalJudge {
 public:
  /// `achieved` is the goal that a step ended at. It must not depend on the present episode.
  virtual GoalOutcome outcome(std::span<const float> achieved,
                              std::span<const float> desired) const = 0;

  void judge(std::span<const float> achieved, std::span<const float> desired,
             std::span<GoalOutcome> outcomes) final {
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const size_t size = achieved.size() / outcomes.size();
      outcomes[i] = outcome(achieved.subspan(i * size, size), desired.subspan(i * size, size));
    }
  }
};

}  // namespace wick
