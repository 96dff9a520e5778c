#pragma once
#include <cstddef>
#include <utility>
#include <vector>

// Elo ratings: a lead of 400 points means odds of ten to one. A draw counts as half a win. Each
// tally gets one draw more than it has, so that a perfect score has a finite rating.
namespace wick::detail {

struct Tally {
  double points = 0, games = 0;

  /// The share of the points, with that extra draw.
  double score() const { return (points + 0.5) / (games + 1); }
  /// How far the player is ahead of its opponent.
  double lead() const;
  /// Wilson's 95% interval for the share of the points. Draws make it wider than it need be.
  std::pair<double, double> interval() const;
};

/// The likeliest rating of a player, from its tallies against opponents whose ratings are known.
double rating_from(const std::vector<std::pair<double, Tally>>& against);

struct Pairing {
  size_t first, second;
  Tally tally;  // The first's.
};

/// The likeliest ratings of all the players (Bradley and Terry 1952). Their mean is 0.
std::vector<double> fit_ratings(size_t players, const std::vector<Pairing>& pairings);

}  // namespace wick::detail
