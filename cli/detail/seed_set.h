#pragma once
// Several seeds of one recipe, each in a process and a folder of its own.
#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/seed_plan.h>

#include <filesystem>

namespace wick::detail {

/// Reads --jobs and --devices. What the arguments leave out stays as the plan has it.
void read_placement(const Arguments& arguments, SeedPlan& plan);
/// Being resolved, it gives a seed that starts late the same schedules as the others, whatever
/// total_frames has become.
Node shared_by_seeds(Node resolved);

void train_seeds(const Arguments& arguments, const std::filesystem::path& folder);
bool is_seed_set(const std::filesystem::path& folder);
/// Finishes the seeds that have not finished.
void resume_seeds(const Arguments& arguments);

}  // namespace wick::detail
