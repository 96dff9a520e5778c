#pragma once
#include <wick/cli/detail/early_stopping.h>
#include <wick/cli/detail/seed_results.h>
#include <wick/cli/detail/sweep_plan.h>

namespace wick::detail {

/// What became of one setting.
struct SettingOutcome {
  std::optional<size_t> stopped_at;  // An index into kMilestones,
  double stopped_return = NAN;       // and its training return there.
  SeedErrors errors;
};

/// Runs the trials that have not finished and are not hopeless, several at a time. It returns
/// nothing if a stop signal came first.
std::optional<std::vector<SettingOutcome>> run_sweep_jobs(const SweepPlan& plan);

}  // namespace wick::detail
