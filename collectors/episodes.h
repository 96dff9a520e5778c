#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace wick {

/// A finished episode. Its return is the plain sum of untransformed rewards.
struct Episode {
  double total_reward;
  int64_t length;
  int64_t env;
};

/// What has happened to one agent since it was last heard of.
struct Outcome {
  double reward = 0;
  bool terminated = false;  // Its episode ends, and no further reward can follow.
  bool truncated = false;   // Its episode is cut off; its future still has value.
  bool discard = false;     // Its episode is void: it ends, and its waiting steps are dropped.
};

/// With no episodes, everything but the count is NaN.
struct EpisodeStats {
  int64_t episodes;
  double return_mean, return_std, length_mean;
  int64_t cut = 0;  // How many of them an evaluation cut short, because they did not end.
  /// Of an evaluation: what the environments logged, as means over the episodes of each one's mean.
  std::map<std::string, double, std::less<>> logged = {};
  std::vector<double> returns = {};  // Of each episode.
};

EpisodeStats summarize(const std::vector<Episode>& episodes);

}  // namespace wick
