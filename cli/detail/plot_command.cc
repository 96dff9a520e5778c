#include <wick/cli/detail/plot_command.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/run_groups.h>
#include <wick/config/detail/document.h>
#include <wick/config/detail/spelling.h>
#include <wick/core/detail/file.h>
#include <wick/report/detail/chart.h>
#include <wick/report/detail/printable.h>
#include <wick/trainers/detail/run_folder.h>

#include <algorithm>
#include <iostream>
#include <set>

namespace wick::detail {
namespace {

void check_plot_file(const std::filesystem::path& out) {
  if (lower_case(out.extension().string()) != ".svg" || is_directory(out)) {
    throw InputError("--out must name a file that ends in .svg, not \"" + out.string() + "\".");
  }
  if (out.has_parent_path() && !is_directory(out.parent_path())) {
    throw InputError("There is no folder " + out.parent_path().string() +
                     " for the plot to go in. Create it, or change --out.");
  }
}

/// Adds the names of the run's metrics to `known`.
LearningCurve read_logged_curve(const std::filesystem::path& run, const std::string& metric,
                                std::set<std::string>& known) {
  LearningCurve curve(metric);
  const std::filesystem::path path = run / kMetricsFile;
  const std::vector<std::string> names =
      as_input([&] { return read_metrics_csv(path, [&](const Metrics& row) { curve.add(row); }); });
  if (std::ranges::find(names, "frames") == names.end()) {
    throw InputError(path.string() + " is not the log of a run: it has no \"frames\" column.");
  }
  // A spreadsheet may have changed the name's case.
  const auto recased = std::ranges::find(names, lower_case(metric), lower_case);
  if (recased != names.end() && std::ranges::count(names, metric) == 0) {
    known.insert(metric);
    return read_logged_curve(run, *recased, known);
  }
  known.insert(names.begin(), names.end());
  return curve;
}

std::string legend_note(const ChartSeries& series, size_t drawn, size_t runs) {
  if (drawn == 0) return "no values";
  std::string note =
      drawn == 1 ? "1 seed"
                 : c10::str("median of ", drawn, " seeds; band: ",
                            drawn < kCurvesForQuartiles ? "lowest to highest" : "quartiles");
  if (std::ranges::any_of(series.points, &SpreadPoint::partial)) note += "; dashed: fewer seeds";
  if (drawn < runs) note += c10::str("; ", runs - drawn, " more with no values");
  return note;
}

ChartSeries series_of_group(const RunGroup& group, const std::string& metric,
                            std::set<std::string>& known) {
  std::vector<LearningCurve> curves;
  for (const auto& run : group.runs) curves.push_back(read_logged_curve(run, metric, known));
  std::vector<const LearningCurve*> drawn;
  for (const LearningCurve& curve : curves) {
    if (!curve.empty()) drawn.push_back(&curve);
  }
  ChartSeries series{.label = group.label, .points = spread_across(drawn)};
  series.note = legend_note(series, drawn.size(), curves.size());
  return series;
}

void check_metric_known(const std::string& metric, const std::set<std::string>& known) {
  if (known.contains(metric)) return;
  std::vector<std::string> names;
  for (const std::string& name : known) names.push_back(escape_unprintable(name));
  throw InputError(c10::str("No run has a metric \"", escape_unprintable(metric),
                            "\". Choose one of: ", c10::Join(", ", names), "."));
}

std::string default_plot_title(const std::vector<RunGroup>& groups) {
  const std::string& env = groups.front().env;
  const bool shared = std::ranges::all_of(groups, [&](const RunGroup& g) { return g.env == env; });
  return shared && !env.empty() ? env : "Learning curves";
}

}  // namespace

void plot_command(const PlotArguments& arguments) {
  check_plot_file(arguments.out);
  const std::vector<RunGroup> groups = group_runs(arguments.folders);
  Chart chart{.title = arguments.title.empty() ? default_plot_title(groups) : arguments.title,
              .y_label = arguments.metric,
              .if_empty = "No run has a value of " + arguments.metric + " yet."};
  std::set<std::string> known;
  for (const RunGroup& group : groups) {
    chart.series.push_back(series_of_group(group, arguments.metric, known));
  }
  check_metric_known(arguments.metric, known);
  write_file(arguments.out, chart_svg(chart));
  std::cout << "saved " << arguments.out << '\n';
}

}  // namespace wick::detail
