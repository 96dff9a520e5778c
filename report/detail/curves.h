#pragma once
#include <wick/envs/env.h>

#include <optional>
#include <string>
#include <vector>

namespace wick::detail {

/// One metric of one run, against frames.
class LearningCurve {
 public:
  explicit LearningCurve(std::string metric) : metric_(std::move(metric)) {}

  /// Takes the metric from a row of the log, if it is there and finite. A row that goes back in
  /// frames replaces the points from there on.
  void add(const Metrics& row);
  /// Linear between points, and nothing before the first or after the last.
  std::optional<double> at(double frames) const;

  const std::string& metric() const { return metric_; }
  const std::vector<double>& frames() const { return frames_; }
  bool empty() const { return frames_.empty(); }

 private:
  std::string metric_;
  std::vector<double> frames_, values_;
};

struct SpreadPoint {
  double frames = 0, median = 0, low = 0, high = 0;
  bool partial = false;  // Some of the curves do not reach it.
};

/// With fewer curves than this, the spread is their whole range.
constexpr size_t kCurvesForQuartiles = 10;
constexpr size_t kMostSpreadPoints = 500;

/// The median and spread at each frame where any curve has a point, over the curves that reach it.
/// Of more frames than kMostSpreadPoints, it takes an even sample with the first and the last.
std::vector<SpreadPoint> spread_across(const std::vector<const LearningCurve*>& curves);

}  // namespace wick::detail
