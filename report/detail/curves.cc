#include <wick/report/detail/curves.h>

#include <wick/report/detail/statistics.h>

#include <algorithm>
#include <cmath>

namespace wick::detail {
namespace {

std::vector<double> common_frames(const std::vector<const LearningCurve*>& curves) {
  std::vector<double> all;
  for (const LearningCurve* curve : curves) {
    all.insert(all.end(), curve->frames().begin(), curve->frames().end());
  }
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  if (all.size() <= kMostSpreadPoints) return all;
  std::vector<double> sample(kMostSpreadPoints);
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i] = all[i * (all.size() - 1) / (sample.size() - 1)];
  }
  return sample;
}

}  // namespace

void LearningCurve::add(const Metrics& row) {
  // The limit leaves room to take differences and to round an axis outwards.
  const auto drawable = [&](Metrics::const_iterator cell) {
    return cell != row.end() && std::abs(cell->second) < 1e300;
  };
  const auto step = row.find("frames"), value = row.find(metric_);
  if (!drawable(step) || !drawable(value)) return;
  frames_.erase(std::ranges::lower_bound(frames_, step->second), frames_.end());
  values_.resize(frames_.size());
  frames_.push_back(step->second);
  values_.push_back(value->second);
}

std::optional<double> LearningCurve::at(double frames) const {
  if (empty() || frames < frames_.front() || frames > frames_.back()) return std::nullopt;
  const size_t next = std::ranges::lower_bound(frames_, frames) - frames_.begin();
  if (next == 0) return values_.front();
  return std::lerp(values_[next - 1], values_[next],
                   (frames - frames_[next - 1]) / (frames_[next] - frames_[next - 1]));
}

std::vector<SpreadPoint> spread_across(const std::vector<const LearningCurve*>& curves) {
  const double tail = curves.size() < kCurvesForQuartiles ? 0 : 0.25;
  std::vector<SpreadPoint> points;
  for (const double frames : common_frames(curves)) {
    std::vector<double> values;
    for (const LearningCurve* curve : curves) {
      if (const std::optional<double> value = curve->at(frames)) values.push_back(*value);
    }
    points.push_back({.frames = frames,
                      .median = quantile_of(values, 0.5),
                      .low = quantile_of(values, tail),
                      .high = quantile_of(values, 1 - tail),
                      .partial = values.size() < curves.size()});
  }
  return points;
}

}  // namespace wick::detail
