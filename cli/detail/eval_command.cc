// `wick eval`
#include <wick/cli/detail/progress.h>
#include <wick/cli/detail/saved_policy.h>
#include <wick/cli/detail/seed_plan.h>
#include <wick/cli/detail/seed_set.h>

#include <nlohmann/json.hpp>

#include <iostream>

namespace wick::detail {
namespace {

using ScoreJson = nlohmann::ordered_json;

ScoreJson json_of(const EpisodeStats& score) {
  return {{"episodes", score.episodes},       {"episodes_cut", score.cut},
          {"return_mean", score.return_mean}, {"return_std", score.return_std},
          {"length_mean", score.length_mean}, {"logged", score.logged},
          {"returns", score.returns}};
}

void print_json(const ScoreJson& json) {
  std::cout << json.dump(2, ' ', false, ScoreJson::error_handler_t::replace) << '\n';
}

void evaluate_set(const Arguments& arguments) {
  const SeedPlan plan = SeedPlan::load(arguments.folder);
  for (const int64_t seed : plan.seeds) policy_file_of(plan.run_folder(seed), arguments.best);

  ScoreJson seeds = ScoreJson::array();
  std::vector<double> returns;
  MetricTotals logged;
  for (const int64_t seed : plan.seeds) {
    const EpisodeStats score = Playback(arguments, plan.run_folder(seed)).play();
    returns.push_back(score.return_mean);
    for (const auto& [name, mean] : score.logged) logged[name].add({mean, 1});
    seeds.push_back({{"seed", seed}});
    seeds.back().update(json_of(score));
    if (!arguments.json)
      std::cout << "seed " << seed << ": " << score_text(score) << '\n' << std::flush;
  }
  const SeedScore all = score_of_seeds(returns);
  if (arguments.json) {
    return print_json({{"return_iqm", all.iqm},
                       {"return_iqm_low", all.low},
                       {"return_iqm_high", all.high},
                       {"logged", metric_means(logged)},
                       {"seeds", seeds}});
  }
  std::cout << score_text(all) << '\n' << logged_text(metric_means(logged));
}

}  // namespace

void eval_command(const Arguments& arguments) {
  if (is_seed_set(arguments.folder)) return evaluate_set(arguments);
  const EpisodeStats score = Playback(arguments, arguments.folder).play();
  if (arguments.json) return print_json(json_of(score));
  std::cout << score_text(score) << '\n' << logged_text(score.logged);
}

}  // namespace wick::detail
