#include <wick/report/detail/ratings.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace wick::detail {

double Tally::lead() const { return 400 * std::log10(score() / (1 - score())); }

std::pair<double, double> Tally::interval() const {
  constexpr double kZ = 1.959964;
  const double centre = (points + kZ * kZ / 2) / (games + kZ * kZ);
  const double radius =
      kZ * std::sqrt(points * (games - points) / games + kZ * kZ / 4) / (games + kZ * kZ);
  return {std::max(centre - radius, 0.0), std::min(centre + radius, 1.0)};
}

// It is where the points that it should have got equal those that it did.
double rating_from(const std::vector<std::pair<double, Tally>>& against) {
  double low = INFINITY, high = -INFINITY;
  for (const auto& [rating, tally] : against) {
    low = std::min(low, rating + tally.lead());
    high = std::max(high, rating + tally.lead());
  }
  while (high - low > 1e-6) {
    const double middle = std::midpoint(low, high);
    double surplus = 0;
    for (const auto& [rating, tally] : against) {
      const double expected = 1 / (1 + std::pow(10, (rating - middle) / 400));
      surplus += (tally.games + 1) * (tally.score() - expected);
    }
    (surplus > 0 ? low : high) = middle;
  }
  return against.empty() ? 0 : low;
}

std::vector<double> fit_ratings(size_t players, const std::vector<Pairing>& pairings) {
  constexpr int kMostRounds = 10'000;
  std::vector<double> ratings(players);
  double change = INFINITY;
  for (int round = 0; round < kMostRounds && change > 1e-4; ++round) {
    change = 0;
    for (size_t player = 0; player < players; ++player) {
      std::vector<std::pair<double, Tally>> against;
      for (const auto& [first, second, tally] : pairings) {
        if (first == player) against.emplace_back(ratings[second], tally);
        if (second == player)
          against.emplace_back(ratings[first], Tally{tally.games - tally.points, tally.games});
      }
      const double before = std::exchange(ratings[player], rating_from(against));
      change = std::max(change, std::abs(ratings[player] - before));
    }
  }
  const double mean = std::reduce(ratings.begin(), ratings.end()) / static_cast<double>(players);
  for (double& rating : ratings) rating -= mean;
  return ratings;
}

}  // namespace wick::detail
