#include <wick/collectors/episodes.h>

#include <cmath>

namespace wick {

EpisodeStats summarize(const std::vector<Episode>& episodes) {
  if (episodes.empty()) return {0, NAN, NAN, NAN};
  const auto count = static_cast<double>(episodes.size());
  double returns = 0, lengths = 0, squares = 0;
  for (const Episode& episode : episodes) {
    returns += episode.total_reward;
    lengths += static_cast<double>(episode.length);
  }
  for (const Episode& episode : episodes)
    squares += std::pow(episode.total_reward - returns / count, 2);
  EpisodeStats stats{std::ssize(episodes), returns / count, std::sqrt(squares / count),
                     lengths / count};
  for (const Episode& episode : episodes) stats.returns.push_back(episode.total_reward);
  return stats;
}

}  // namespace wick
