#include <wick/cli/detail/early_stopping.h>

#include <wick/cli/detail/inputs.h>
#include <wick/report/detail/statistics.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {
namespace {

/// The trials that have reached one milestone.
class Rivals {
 public:
  void add(const TrialReturns& trial, size_t milestone) {
    const double start = trial.means[0], now = trial.means[milestone + 1];
    if (std::isnan(start + now)) return;
    starts_.insert(std::ranges::upper_bound(starts_, start), start);
    best_ = std::max(best_, now);
  }

  /// NaN while there are too few, or the best one's gain could be noise.
  double least_return(size_t milestone) const {
    constexpr double kNoiseWidths = 4;
    const double start = quantile_of(starts_, 0.5), gain = best_ - start;
    const double noise = quantile_of(starts_, 0.75) - quantile_of(starts_, 0.25);
    const bool is_clear =
        starts_.size() >= 3 && gain > kNoiseWidths * noise && gain > 0.1 * std::abs(start);
    return is_clear ? start + kMilestones[milestone].of_gain * gain : NAN;
  }

 private:
  std::vector<double> starts_;
  double best_ = -INFINITY;
};

bool has_reached(const TrialReturns& trial, size_t milestone) {
  return trial.means.size() > milestone + 1;
}

void judge_against_all(const std::vector<TrialReturns>& trials, const std::array<Rivals, 3>& rivals,
                       std::vector<Verdict>& verdicts) {
  const bool all_in = std::ranges::all_of(verdicts, &Verdict::is_known);
  for (size_t m = 0; all_in && m < kMilestones.size(); ++m) {
    const double least = rivals[m].least_return(m);
    for (size_t i = 0; i < trials.size(); ++i) {
      if (!verdicts[i].stopped_at && has_reached(trials[i], m) && trials[i].means[m + 1] < least)
        verdicts[i].stopped_at = m;
    }
  }
  for (Verdict& verdict : verdicts) verdict.is_known = all_in || verdict.stopped_at;
}

}  // namespace

std::vector<double> read_trial_means(const std::filesystem::path& run, int64_t total_frames,
                                     int64_t log_every_frames) {
  // The first row at or after a multiple of the interval is there however the run was stopped.
  const auto on_row = [&](double share) {
    const auto every = static_cast<double>(log_every_frames),
               total = static_cast<double>(total_frames);
    return std::min(std::ceil(share * total / every - 1e-9) * every, total);
  };
  struct Window {
    double after, until;
    MetricTotal returns;
    bool is_over = false;
  };
  std::vector<Window> windows = {{0, on_row(0.05)}};
  for (const Milestone& each : kMilestones)
    windows.push_back({on_row(each.of_run - 0.125), on_row(each.of_run)});

  double previous = 0;
  const auto add = [&](const Metrics& row) {
    if (!row.contains("frames")) return;
    for (Window& window : windows) {
      if (window.is_over) continue;
      const bool is_last = row.at("frames") >= window.until;
      if ((previous >= window.after || is_last) && row.contains("episode_return") &&
          row.contains("episodes"))
        window.returns.add({row.at("episode_return") * row.at("episodes"), row.at("episodes")});
      // The first window waits for an episode, so that long ones have a start too.
      window.is_over = is_last && (window.returns.count > 0 || &window != windows.data());
    }
    previous = row.at("frames");
  };
  if (exists(run / kMetricsFile))
    as_input([&] { return read_metrics_csv(run / kMetricsFile, add); });

  std::vector<double> means;
  for (const Window& window : windows) {
    if (!window.is_over) break;
    means.push_back(window.returns.sum / window.returns.count);
  }
  return means;
}

std::vector<Verdict> judge_trials(const std::vector<TrialReturns>& trials, bool against_all) {
  std::vector<Verdict> verdicts(trials.size());
  std::array<Rivals, kMilestones.size()> rivals;
  size_t decidable = kMilestones.size();  // The milestones at which all earlier trials are known.
  for (size_t i = 0; i < trials.size(); ++i) {
    size_t m = 0;
    for (; m < decidable && has_reached(trials[i], m) && !verdicts[i].stopped_at; ++m) {
      rivals[m].add(trials[i], m);
      if (trials[i].means[m + 1] < rivals[m].least_return(m)) verdicts[i].stopped_at = m;
    }
    const bool has_no_more = trials[i].is_complete && !has_reached(trials[i], m);
    verdicts[i].is_known = verdicts[i].stopped_at || has_no_more || m == kMilestones.size();
    if (!verdicts[i].is_known) decidable = m;
  }
  if (against_all) judge_against_all(trials, rivals, verdicts);
  return verdicts;
}

}  // namespace wick::detail
