#pragma once
#include <wick/core/communicator.h>
#include <wick/envs/env.h>
#include <wick/trainers/curriculum.h>

namespace wick::detail {

Metrics first_settings(const Curriculum& curriculum);
Metrics last_settings(const Curriculum& curriculum);

/// How far a run has come through its curriculum.
class CurriculumState final : public Stateful {
 public:
  explicit CurriculumState(Curriculum curriculum);

  Metrics settings(int64_t frames) const;

  /// Takes in a row of the log. `weights` has the number of values behind each of its means, so
  /// that a row which a stop has split in two counts as it would have.
  void add_row(const Metrics& row, const Metrics& weights);
  /// What is still under way when a stage changes.
  struct Backlog {
    int64_t episodes;
    int64_t until_frame;  // Workers have been asked for the batches up to there.
  };
  /// Has the next `advance` check the rules.
  void fall_due() { is_due_ = true; }
  /// Advances the rules that the rows so far allow. Returns what to tell the user.
  std::vector<std::string> advance(Communicator& ranks, const Backlog& backlog);
  /// A warning for each setting that has not reached its last value.
  std::vector<std::string> shortfalls(int64_t frames) const;

  void expose(State& state) override;

 private:
  struct Standing {
    int64_t stage = 0;
    MetricTotal metric;         // Since it was last judged,
    double episodes = 0;        // over so many episodes.
    double stale_episodes = 0;  // That began in the stage before, and have yet to end.
    int64_t stale_until = 0;    // The frame up to which batches were of that stage.
    bool knows_metric = false;  // It has been seen, or its lack has been reported.
  };
  std::optional<std::string> advance_one(size_t index, Communicator& ranks, const Backlog& backlog);

  Curriculum curriculum_;
  std::vector<Standing> standings_;
  std::vector<std::string> columns_;  // Of the latest row.
  bool is_due_ = false;
};

}  // namespace wick::detail
