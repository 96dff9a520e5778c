#pragma once
#include <cmath>
#include <vector>

namespace wick::detail {

/// Linear between the sorted values, as in NumPy (Hyndman and Fan 1996, definition 7); NaN if there
/// are none.
double quantile_of(std::vector<double> values, double share);

/// The mean without the lowest and the highest quarter, each rounded down to whole values.
double interquartile_mean(std::vector<double> values);

/// A summary of a few seeds' scores that one lucky or failed seed does not sway (Agarwal et al.
/// 2021, arXiv:2108.13264).
struct SeedScore {
  double iqm = NAN;
  double low = NAN, high = NAN;  // Its 95% percentile bootstrap interval. One seed has none.
};
/// The same scores, in any order, give the same result.
SeedScore score_of_seeds(std::vector<double> scores);

}  // namespace wick::detail
