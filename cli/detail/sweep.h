#pragma once
// Many settings of one recipe, each a set of seeds.
#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/sweep_plan.h>

namespace wick::detail {

void start_sweep(const Arguments& arguments, const std::filesystem::path& folder);
/// Finishes the trials that have not finished.
void resume_sweep(const Arguments& arguments);

}  // namespace wick::detail
