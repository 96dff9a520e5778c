#pragma once
#include <wick/core/fields.h>

#include <variant>

namespace wick {

/// A number that goes on to its next stage whenever a column of the log passes a threshold. It
/// never goes back.
struct StageRule {
  std::vector<double> stages;
  std::string metric = "episode_return";
  std::optional<double> above, below;  // Exactly one of them.
  int64_t episodes = 10;

  Fields fields() {
    return {
        Field("stages", stages, "The values, in order.").by_default("required"),
        {"metric", metric, "A column of the log. A name from out.log or info needs no env/."},
        {"above", above, "The next stage starts when the metric's mean reaches this."},
        {"below", below, "The same for a metric that should fall."},
        {"episodes", episodes, kPositive, "The fewest episodes that such a mean is taken over."}};
  }
};

/// One setting of the environments, which moves during a run. They get it in RunProgress.
struct CurriculumSetting {
  std::string name;
  /// A schedule moves in a hundred steps, since each may have the environments made anew.
  std::variant<Schedule, StageRule> course;
  bool whole = false;  // Whether it is rounded.

  /// Where it ends, and what evaluations use.
  double last_value() const;
};

using Curriculum = std::vector<CurriculumSetting>;

}  // namespace wick
