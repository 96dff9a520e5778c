#pragma once
#include <wick/core/state.h>

namespace wick::detail {

/// The record of a run's periodic evaluations.
struct BestSoFar final : Stateful {
  /// Returns whether this is the best yet. Only a policy that `could_improve` uses up patience.
  bool add(double score, int64_t frames, bool could_improve) {
    if (could_improve) ++since_best;
    if (best_frames > 0 && score <= best_return) return false;
    best_return = score;
    best_frames = frames;
    since_best = 0;
    return true;
  }
  std::optional<double> best() const {
    return best_frames > 0 ? std::optional(best_return) : std::nullopt;
  }

  void expose(State& state) override {
    state.add_optional("best_return", best_return);
    state.add_optional("best_frames", best_frames);
    state.add_optional("since_best", since_best);
    state.add_optional("ended_by_hook", ended_by_hook);
    state.add_optional("interrupted", interrupted);
    state.add_optional("training_length", training_length);
  }

  double best_return = 0;
  int64_t best_frames = 0;  // 0 before the first evaluation.
  int64_t since_best = 0;   // Evaluations.
  bool ended_by_hook = false;
  bool interrupted = false;    // The latest evaluation has yet to be made.
  double training_length = 0;  // The highest episode_length in the log.
};

}  // namespace wick::detail
