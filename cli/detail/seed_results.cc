#include <wick/cli/detail/seed_results.h>

#include <wick/cli/detail/inputs.h>
#include <wick/cli/detail/plot_command.h>
#include <wick/cli/detail/progress.h>
#include <wick/core/detail/file.h>
#include <wick/trainers/detail/run_folder.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>

namespace wick::detail {
namespace {

using SummaryJson = nlohmann::ordered_json;

/// Not an object if the file is absent or damaged.
SummaryJson seed_summary(const SeedPlan& plan, int64_t seed) {
  std::ifstream file(plan.run_folder(seed) / kSummaryFile);
  return SummaryJson::parse(file, nullptr, /*allow_exceptions=*/false);
}

std::optional<double> final_return_in(const SummaryJson& summary) {
  constexpr const char* kField = "eval_return_mean";
  if (!summary.contains(kField) || !summary.at(kField).is_number()) return std::nullopt;
  return summary.at(kField).get<double>();
}

SummaryJson seed_entry(const SeedPlan& plan, int64_t seed, const SeedErrors& errors) {
  SummaryJson entry = {{"seed", seed}, {"status", "unfinished"}};
  if (errors.contains(seed)) {
    entry["status"] = "failed";
    entry["error"] = errors.at(seed);
  } else if (is_seed_finished(plan, seed)) {
    entry["status"] = "finished";
    entry.update(seed_summary(plan, seed));
  }
  return entry;
}

int64_t frames_in_log(const std::filesystem::path& run) {
  const std::filesystem::path path = run / kMetricsFile;
  if (std::error_code unreadable; !is_regular_file(path, unreadable)) return 0;
  LearningCurve curve("frames");
  as_input([&] { read_metrics_csv(path, [&](const Metrics& row) { curve.add(row); }); });
  return curve.empty() ? 0 : std::llround(curve.frames().back());
}

void plot_seeds(const SeedPlan& plan) {
  PlotArguments plot{.out = (plan.folder / "curve.svg").string()};
  try {
    for (const int64_t seed : plan.seeds) {
      if (frames_in_log(plan.run_folder(seed)) > 0)
        plot.folders.push_back(plan.run_folder(seed).string());
    }
    if (!plot.folders.empty()) plot_command(plot);
  } catch (const InputError& error) {
    std::cout << "could not draw " << plot.out << ": " << error.what() << '\n';
  }
}

}  // namespace

bool is_seed_finished(const SeedPlan& plan, int64_t seed) {
  try {
    return seed_summary(plan, seed).is_object() && plan.changes_for(seed).empty();
  } catch (const InputError&) {
    return false;  // The seed will fail with this error when it starts, and the others go on.
  }
}

SeedResult seed_result(const SeedPlan& plan, int64_t seed) {
  const SummaryJson summary = seed_summary(plan, seed);
  SeedResult result{.score = final_return_in(summary)};
  if (!summary.contains("eval_logged")) return result;
  for (const auto& [name, mean] : summary.at("eval_logged").items()) {
    if (mean.is_number()) result.logged[name] = mean;
  }
  return result;
}

std::string seed_score_text(const SeedPlan& plan, int64_t seed) {
  const std::optional<double> score = final_return_in(seed_summary(plan, seed));
  return score ? ": return " + with_decimals(*score, 1) : "";
}

int64_t seed_logged_frames(const SeedPlan& plan, int64_t seed) {
  try {
    return frames_in_log(plan.run_folder(seed));
  } catch (const InputError&) {
    return 0;  // That seed will fail alone, and say why.
  }
}

void remove_seeds_summary(const SeedPlan& plan) {
  std::filesystem::remove(plan.folder / kSummaryFile);
}

size_t report_seeds(const SeedPlan& plan, const SeedErrors& errors) {
  SummaryJson entries = SummaryJson::array();
  std::vector<double> returns;
  size_t finished = 0;
  for (const int64_t seed : plan.seeds) {
    const SummaryJson entry = seed_entry(plan, seed, errors);
    if (entry.at("status") == "finished") ++finished;
    if (const auto score = final_return_in(entry)) returns.push_back(*score);
    entries.push_back(entry);
  }
  // JSON shows NaN as null.
  const double median = quantile_of(returns, 0.5), lowest = quantile_of(returns, 0),
               highest = quantile_of(returns, 1);
  const SeedScore score = score_of_seeds(returns);
  const SummaryJson summary = {{"finished", finished},
                               {"failed", errors.size()},
                               {"unfinished", plan.seeds.size() - finished - errors.size()},
                               {"eval_return_median", median},
                               {"eval_return_min", lowest},
                               {"eval_return_max", highest},
                               {"eval_return_iqm", score.iqm},
                               {"eval_return_iqm_low", score.low},
                               {"eval_return_iqm_high", score.high},
                               {"seeds", entries}};
  write_file(plan.folder / kSummaryFile,
             summary.dump(2, ' ', false, SummaryJson::error_handler_t::replace) + '\n');
  plot_seeds(plan);

  std::cout << finished << " of " << plan.seeds.size() << " seeds finished";
  if (!returns.empty()) {
    std::cout << ": median return " << with_decimals(median, 1) << ", lowest "
              << with_decimals(lowest, 1) << ", highest " << with_decimals(highest, 1);
  }
  if (returns.size() > 1) std::cout << '\n' << score_text(score);
  std::cout << '\n' << std::flush;
  return finished;
}

}  // namespace wick::detail
