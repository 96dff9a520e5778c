#pragma once
#include <string>
#include <vector>

namespace wick::detail {

/// The range of one axis of a chart, with a handful of ticks at round numbers.
class ChartAxis {
 public:
  /// A range too narrow to draw is widened. With `round_ends`, it grows to begin and end on ticks.
  ChartAxis(double low, double high, bool round_ends);

  std::vector<double> ticks() const;
  /// 0 at the low end, and 1 at the high one.
  double fraction(double value) const { return (value - low_) / (high_ - low_); }

 private:
  double low_, high_, step_;
};

/// Such as 0.3, 250k or 1.5M.
std::string tick_text(double value);

}  // namespace wick::detail
