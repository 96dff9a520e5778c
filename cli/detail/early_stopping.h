#pragma once
// Which of a sweep's settings are hopeless. It depends on their logs alone, and not on when those
// are read.
#include <array>
#include <filesystem>
#include <optional>
#include <vector>

namespace wick::detail {

/// A setting is hopeless if, at this share of the run, it has made less than this share of the
/// best one's gain.
struct Milestone {
  double of_run, of_gain;
};
constexpr std::array<Milestone, 3> kMilestones = {{{0.25, 0}, {0.5, 0.1}, {0.75, 0.25}}};

/// The mean training return of a setting's first seed: in the first twentieth of its run, and then
/// in the eighth before each milestone. A mean is NaN if no episode ended there.
struct TrialReturns {
  std::vector<double> means;  // As far as the log goes.
  bool is_complete = false;   // No more will come.
};
std::vector<double> read_trial_means(const std::filesystem::path& run, int64_t total_frames,
                                     int64_t log_every_frames);

struct Verdict {
  bool is_known = false;
  std::optional<size_t> stopped_at;  // An index into kMilestones.
};

/// Judges each trial against those before it that were not stopped sooner, so that it can be
/// stopped as it runs. With `against_all`, the survivors are then judged against each other too.
std::vector<Verdict> judge_trials(const std::vector<TrialReturns>& trials, bool against_all);

}  // namespace wick::detail
