#pragma once
#include <wick/envs/env.h>

#include <vector>

namespace wick::detail {

/// What one environment logs: in all, and during an evaluation also episode by episode.
class EnvLog {
 public:
  /// Where the next reset or step logs. Follow that with `settle`.
  MetricTotals& target() { return by_episode_ ? latest_ : totals_; }
  void settle() {
    if (latest_.empty()) return;
    add_totals(totals_, latest_);
    add_totals(episode_, std::exchange(latest_, {}));
  }

  void keep_episodes(bool by_episode) {
    by_episode_ = by_episode;
    ended_.clear();
  }
  void begin_episode() { episode_.clear(); }
  void end_episode() {
    if (by_episode_) ended_.push_back(metric_means(episode_));
  }

  const MetricTotals& totals() const { return totals_; }
  MetricTotals take_totals() { return std::exchange(totals_, {}); }
  /// See BatchedEnv::take_episode_metrics.
  Metrics take_episode() {
    if (ended_.empty()) return metric_means(episode_);
    Metrics oldest = std::move(ended_.front());
    ended_.erase(ended_.begin());
    return oldest;
  }

 private:
  bool by_episode_ = false;
  MetricTotals totals_, latest_, episode_;
  std::vector<Metrics> ended_;
};

}  // namespace wick::detail
