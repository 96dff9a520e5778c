#pragma once
#include <wick/collectors/collector.h>

namespace wick {

struct EvaluateOptions {
  int64_t episodes = 100;
  /// An environment that takes this many steps without finishing an episode is an error.
  int64_t max_steps = 1'000'000;
  /// If set, an episode of this length is scored as it stands instead, and the result says how many
  /// were. After a cut at 10,000 steps or more its environment plays no more, to save time, so the
  /// result then has fewer episodes.
  std::optional<int64_t> cut_after;
  /// Asked every few steps. If it says so, the result has no episodes.
  std::function<bool()> should_stop;
  bool explore = false;        // Whether the policy acts as it does to learn,
  uint64_t seed = 0;           // drawing from this seed,
  int64_t earlier_frames = 0;  // with its schedules as they are after so many frames.
};

/// Scores a policy, which by default acts without randomness. The environments are reset first, and
/// told that this is an evaluation. Each plays its own fixed share of the episodes, because taking
/// the first ones to end would favour short ones.
EpisodeStats evaluate(const std::shared_ptr<BatchedEnv>& envs,
                      const std::shared_ptr<Policy>& policy, const EvaluateOptions& options = {});

namespace detail {
/// `evaluate`, which also empties the environments' log. For a batch that does not tell its
/// episodes apart, the result then has that log's means.
EpisodeStats evaluate_and_take_log(const std::shared_ptr<BatchedEnv>& envs,
                                   const std::shared_ptr<Policy>& policy,
                                   const EvaluateOptions& options);

/// Where a run cuts its evaluation episodes, if the environment has no time limit: well beyond the
/// length that they had in training.
std::optional<int64_t> evaluation_limit(const EnvSpec& spec, double training_length);
}  // namespace detail

}  // namespace wick
