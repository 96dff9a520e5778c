#pragma once
// What the seeds of a set have achieved, read from their folders.
#include <wick/cli/detail/seed_plan.h>
#include <wick/envs/env.h>

#include <map>

namespace wick::detail {

using SeedErrors = std::map<int64_t, std::string>;

/// Whether it has run to its end, under the set's present config.
bool is_seed_finished(const SeedPlan& plan, int64_t seed);
/// Its final evaluation.
struct SeedResult {
  std::optional<double> score;
  Metrics logged;
};
SeedResult seed_result(const SeedPlan& plan, int64_t seed);
/// Such as ": return 200.0". Empty if it has no final evaluation.
std::string seed_score_text(const SeedPlan& plan, int64_t seed);
/// Where its log ends; 0 if it has none.
int64_t seed_logged_frames(const SeedPlan& plan, int64_t seed);

/// A set's summary is there only while no process is changing what it describes.
void remove_seeds_summary(const SeedPlan& plan);
/// Writes the set's summary and plot, and prints its returns. Returns how many seeds have finished.
size_t report_seeds(const SeedPlan& plan, const SeedErrors& errors);

}  // namespace wick::detail
