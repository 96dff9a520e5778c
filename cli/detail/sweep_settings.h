#pragma once
#include <wick/cli/detail/commands.h>
#include <wick/cli/detail/sweep_plan.h>

namespace wick::detail {

/// Checks every setting that the arguments ask for, and prints any notes. It writes nothing.
SweepPlan plan_sweep(const Arguments& arguments, const std::filesystem::path& folder);

}  // namespace wick::detail
