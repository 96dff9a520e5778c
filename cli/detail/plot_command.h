#pragma once
#include <string>
#include <vector>

namespace wick::detail {

struct PlotArguments {
  std::vector<std::string> folders;  // Each is a run, or has runs in it.
  std::string out, metric = "episode_return", title;
};

/// Draws the median and spread across seeds of each config. Throws InputError for bad input.
void plot_command(const PlotArguments& arguments);

}  // namespace wick::detail
