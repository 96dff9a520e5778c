#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace wick::detail {

/// Runs that are seeds of one experiment.
struct RunGroup {
  std::string label;  // What tells it from the other groups.
  std::string env;    // Its name, if the runs have a config.
  std::vector<std::filesystem::path> runs;
};

/// Sorts runs by their configs, in order of first appearance. A folder that is not a run stands for
/// the runs directly in it. There is at least one group, or else an InputError.
std::vector<RunGroup> group_runs(const std::vector<std::string>& folders);

}  // namespace wick::detail
