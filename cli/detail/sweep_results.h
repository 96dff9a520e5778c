#pragma once
#include <wick/cli/detail/sweep_jobs.h>

namespace wick::detail {

/// They are there only while no process is changing what they describe.
void remove_sweep_results(const SweepPlan& plan);
/// Prints the ranking, and writes it with its plot and the best config. Returns whether any setting
/// has finished.
bool report_sweep(const SweepPlan& plan, const std::vector<SettingOutcome>& outcomes);

}  // namespace wick::detail
