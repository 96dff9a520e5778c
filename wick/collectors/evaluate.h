#pragma once
#include <wick/collectors/collector.h>

namespace wick {

struct EvaluateOptions {
  int64_t episodes = 100;
  /// An environment that takes this many steps without finishing an episode is an error.
  int64_t max_steps = 1'000'000;
};

/// Scores a policy that acts without randomness. The environments are reset first, and told that
/// this is an evaluation. Each plays its own fixed share of the episodes, because taking the first
/// ones to end would favour short ones.
EpisodeStats evaluate(const std::shared_ptr<BatchedEnv>& envs,
                      const std::shared_ptr<Policy>& policy, const EvaluateOptions& options = {});

}  // namespace wick
