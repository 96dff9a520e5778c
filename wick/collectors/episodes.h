#pragma once
#include <cstdint>
#include <vector>

namespace wick {

/// A finished episode. Its return is the plain sum of untransformed rewards.
struct Episode {
  double total_reward;
  int64_t length;
  int64_t env;
};

/// With no episodes, everything but the count is NaN.
struct EpisodeStats {
  int64_t episodes;
  double return_mean, return_std, length_mean;
};

EpisodeStats summarize(const std::vector<Episode>& episodes);

}  // namespace wick
