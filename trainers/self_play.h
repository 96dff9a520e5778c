#pragma once
#include <wick/collectors/arena.h>
#include <wick/core/fields.h>
#include <wick/report/detail/ratings.h>
#include <wick/trainers/hook.h>

namespace wick {

struct SelfPlayOptions {
  enum class Draw { kRecent, kHard, kUniform };

  int64_t every_frames = 10'000;
  int64_t pool = 16;
  Draw draw = Draw::kHard;
  double mirror = 0.2;
  /// More opponents, which stay in the pool, each with a name for the log. Their policies act on
  /// joint steps, as a Lineup does.
  std::vector<std::pair<std::string, std::shared_ptr<Policy>>> opponents = {};

  Fields fields() {
    return {Field("every_frames", every_frames, kPositive,
                  "Frames between the versions that join the pool.")
                .by_default("a fiftieth of the run"),
            {"pool", pool, {.low = 1, .high = 1000}, "How many of the latest versions it keeps."},
            {"draw",
             draw,
             {{"hard", Draw::kHard}, {"recent", Draw::kRecent}, {"uniform", Draw::kUniform}},
             "Which opponents are met most: those that are hard to beat, the newest, or none."},
            {"mirror", mirror, kFraction,
             "The share of the games in which the learner plays, and learns from, every side."}};
  }
};

/// Keeps a pool of frozen versions of a run's policy, gives them to its Arena as opponents, and
/// rates them from the results. The policy must be cloneable.
///
/// Hard opponents are drawn in proportion to (1 - p)², where p is the learner's recent score
/// against them (Vinyals et al. 2019). Recent ones are drawn 0.7 times as often as the next newer
/// one.
class SelfPlay final : public Hook {
 public:
  /// `policy` is the run's.
  SelfPlay(std::shared_ptr<Policy> policy, SelfPlayOptions options);

  /// Adds a version if one is due, and hands over the pool.
  void before_batch(TrainingRun& run) override;
  /// Counts the results in "next.opponent" and "next.score", where "next.done" is set.
  void after_collect(TrainingRun& run, TensorDict& batch) override;
  void add_metrics(TrainingRun& run, Metrics& row) override;
  void expose(State& state) override;

 private:
  /// The options' opponents come first, and then the versions, in a ring.
  struct Entry final : Stateful {
    std::shared_ptr<Policy> policy;
    int64_t id = 0;
    double rating = 0;    // A version's, as it was frozen.
    detail::Tally tally;  // The learner's, of late.

    void expose(State& state) override;
  };

  std::span<Entry> versions() { return std::span(pool_).subspan(options_.opponents.size()); }
  std::shared_ptr<Policy> frozen_copy() const;
  void add_version();
  double weight_of(const Entry& entry) const;

  std::shared_ptr<Policy> policy_;
  SelfPlayOptions options_;
  std::vector<Entry> pool_;
  int64_t added_ = 0, due_at_ = 0;
  double rating_ = 0;  // The learner's. Its first version has 0.
  detail::Tally unlogged_;
  int64_t ended_ = 0, unrated_ = 0;  // Games, for a note.
  bool has_noted_ = false;
};

}  // namespace wick
