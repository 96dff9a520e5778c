#include <wick/cli/detail/sweep_results.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/progress.h>
#include <wick/config/detail/spelling.h>
#include <wick/core/detail/file.h>
#include <wick/report/detail/chart.h>
#include <wick/report/detail/printable.h>
#include <wick/trainers/detail/run_folder.h>

#include <iomanip>
#include <iostream>
#include <set>

namespace wick::detail {
namespace {

constexpr const char* kResultsFile = "results.csv";
constexpr const char* kBestConfigFile = "best.yaml";
constexpr const char* kSweepPlotFile = "curve.svg";

struct Ranked {
  enum class Status { kFinished, kStopped, kFailed };  // In the order of the ranking.

  size_t setting;
  Status status;
  double stopped_at = 1;  // The share of the run.
  SeedScore score;        // For one that was stopped, its training return.
  Metrics logged;

  std::string status_text() const {
    if (status == Status::kStopped) return c10::str("stopped at ", 100 * stopped_at, "%");
    return status == Status::kFailed ? "failed" : "finished";
  }
};

Ranked result_of(const SweepPlan& plan, size_t setting, const SettingOutcome& outcome) {
  using enum Ranked::Status;
  if (outcome.stopped_at)
    return {
        setting, kStopped, kMilestones.at(*outcome.stopped_at).of_run, {outcome.stopped_return}};
  if (!outcome.errors.empty()) return {setting, kFailed};
  const SeedPlan set = plan.set_of(setting);
  std::vector<double> scores;
  MetricTotals logged;
  for (const int64_t seed : plan.seeds) {
    const SeedResult result = seed_result(set, seed);
    if (!result.score) return {setting, kFailed};
    scores.push_back(*result.score);
    for (const auto& [name, mean] : result.logged) logged[name].add({mean, 1});
  }
  return {setting, kFinished, 1, score_of_seeds(scores), metric_means(logged)};
}

/// A training return has been through the log's rounding, which differs where a run was stopped.
int digits_of(const Ranked& result) { return result.status == Ranked::Status::kStopped ? 4 : 7; }

std::string significant(double value, int digits) {
  std::ostringstream text;
  if (!std::isnan(value)) text << std::setprecision(digits) << value;
  return text.str();
}

std::vector<Ranked> ranking_of(const SweepPlan& plan, const std::vector<SettingOutcome>& outcomes) {
  std::vector<Ranked> ranking;
  for (size_t i = 0; i < outcomes.size(); ++i) ranking.push_back(result_of(plan, i, outcomes[i]));
  std::ranges::stable_sort(ranking, {}, [](const Ranked& result) {
    const double score = parse_number(significant(result.score.iqm, digits_of(result))).value_or(0);
    return std::tuple(result.status, -result.stopped_at, -score);
  });
  return ranking;
}

void write_results(const SweepPlan& plan, const std::vector<Ranked>& ranking) {
  std::set<std::string> logged;
  for (const Ranked& result : ranking) {
    for (const auto& entry : result.logged) logged.insert(entry.first);
  }
  std::string text = "rank,setting,status,return,return_low,return_high";
  for (const std::string& key : plan.keys) text += "," + csv_text(key);
  for (const std::string& name : logged) text += "," + csv_text("eval/" + name);
  for (size_t rank = 1; const Ranked& result : ranking) {
    text += c10::str("\n", rank++, ",", plan.name_of(result.setting), ",", result.status_text());
    for (const double number : {result.score.iqm, result.score.low, result.score.high})
      text += "," + significant(number, digits_of(result));
    for (const std::string& value : plan.settings[result.setting].values)
      text += "," + (parse_number(value) ? value : csv_text(value));
    for (const std::string& name : logged)
      text += "," + (result.logged.contains(name) ? significant(result.logged.at(name), 7) : "");
  }
  write_file(plan.folder / kResultsFile, text + '\n');
}

void print_ranking(const SweepPlan& plan, std::span<const Ranked> ranking) {
  const bool has_intervals = plan.seeds.size() > 1;
  std::vector<std::vector<std::string>> rows = {{"rank", "setting", "status", "return"}};
  if (has_intervals) rows[0].emplace_back("95% interval");
  std::ranges::copy(plan.keys, std::back_inserter(rows[0]));
  for (const Ranked& result : ranking) {
    const SeedScore& score = result.score;
    const int decimals = std::abs(ranking[0].score.iqm) < 10 ? 3 : 1;
    std::vector<std::string> row = {
        std::to_string(rows.size()), plan.name_of(result.setting), result.status_text(),
        std::isnan(score.iqm) ? "" : with_decimals(score.iqm, decimals)};
    if (result.status == Ranked::Status::kStopped) row.back() += " in training";
    if (has_intervals)
      row.push_back(std::isnan(score.low) ? ""
                                          : with_decimals(score.low, decimals) + " to " +
                                                with_decimals(score.high, decimals));
    std::ranges::transform(plan.settings[result.setting].values, std::back_inserter(row),
                           escape_unprintable);
    rows.push_back(std::move(row));
  }
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::cout << '\n';
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      std::cout << row[i] << std::string(widths[i] + 2 - row[i].size(), ' ');
    std::cout << row.back() << '\n';
  }
}

void plot_leaders(const SweepPlan& plan, std::span<const Ranked> leaders) {
  Chart chart{
      .title = "The best settings", .y_label = "episode_return", .if_empty = "No episode ended."};
  for (const Ranked& result : leaders) {
    const SeedPlan set = plan.set_of(result.setting);
    std::vector<LearningCurve> curves(plan.seeds.size(), LearningCurve("episode_return"));
    std::vector<const LearningCurve*> drawn;
    for (size_t i = 0; i < curves.size(); ++i) {
      read_metrics_csv(set.run_folder(plan.seeds[i]) / kMetricsFile,
                       [&](const Metrics& row) { curves[i].add(row); });
      if (!curves[i].empty()) drawn.push_back(&curves[i]);
    }
    chart.series.push_back({.label = plan.overrides_of(result.setting),
                            .note = c10::str(plan.name_of(result.setting), ", return ",
                                             significant(result.score.iqm, 4)),
                            .points = spread_across(drawn)});
  }
  write_file(plan.folder / kSweepPlotFile, chart_svg(chart));
}

}  // namespace

void remove_sweep_results(const SweepPlan& plan) {
  for (const char* name : {kResultsFile, kBestConfigFile, kSweepPlotFile})
    std::filesystem::remove(plan.folder / name);
}

bool report_sweep(const SweepPlan& plan, const std::vector<SettingOutcome>& outcomes) {
  constexpr size_t kPrinted = 20, kPlotted = 6;
  const std::vector<Ranked> ranking = ranking_of(plan, outcomes);
  const auto count = [&](Ranked::Status status) {
    return static_cast<size_t>(std::ranges::count(ranking, status, &Ranked::status));
  };
  const size_t finished = count(Ranked::Status::kFinished);
  if (finished > 0) {
    as_input([&] { plot_leaders(plan, std::span(ranking).first(std::min(finished, kPlotted))); });
    write_file(plan.folder / kBestConfigFile, plan.settings[ranking[0].setting].config);
  }
  write_results(plan, ranking);  // Last, because it marks a finished sweep.

  print_ranking(plan, std::span(ranking).first(std::min(ranking.size(), kPrinted)));
  std::cout << "\nOf " << ranking.size() << " settings, " << finished << " finished, "
            << count(Ranked::Status::kStopped) << " stopped early and "
            << count(Ranked::Status::kFailed) << " failed. All are in "
            << (plan.folder / kResultsFile).string() << ".\n";
  if (finished > 0) {
    std::cout << "The best config is " << (plan.folder / kBestConfigFile).string() << ", and "
              << (plan.folder / kSweepPlotFile).string() << " has the leaders' curves.\n";
  }
  std::cout << std::flush;
  return finished > 0;
}

}  // namespace wick::detail
