#include <wick/collectors/evaluate.h>

#include <c10/util/ScopeExit.h>

#include <algorithm>

namespace wick {

EpisodeStats evaluate(const std::shared_ptr<BatchedEnv>& envs,
                      const std::shared_ptr<Policy>& policy, const EvaluateOptions& options) {
  TORCH_CHECK_VALUE(options.episodes > 0, "Evaluation needs a positive number of episodes, found ",
                    options.episodes, ".");
  TORCH_CHECK_VALUE(options.cut_after.value_or(1) > 0, "cut_after must be positive.");
  constexpr int64_t kSteps = 16, kSuspiciousSteps = 10'000;
  Collector collector(envs, policy, {.steps = kSteps, .explore = false});
  envs->set_evaluation(true);
  const auto back_to_training = c10::make_scope_exit([&] { envs->set_evaluation(false); });

  std::vector<int64_t> owed(envs->size(), options.episodes / envs->size());
  for (int64_t env = 0; env < options.episodes % envs->size(); ++env) ++owed[env];
  const auto steps_to_cut = [&](int64_t env) {
    return owed[env] > 0 && options.cut_after ? *options.cut_after - collector.under_way(env).length
                                              : kSteps;
  };

  std::vector<Episode> scored;
  int64_t cut = 0;
  TensorDict batch;
  for (int64_t waited = 0; std::ranges::max(owed) > 0; waited += kSteps) {
    if (options.should_stop && options.should_stop()) return summarize({});
    TORCH_CHECK_VALUE(
        waited <= options.max_steps + options.cut_after.value_or(0),
        "An evaluation episode has not ended in ", options.max_steps,
        " steps. Give the environment a time limit, with a positive max_episode_steps.");
    if (waited == kSuspiciousSteps && envs->spec().max_episode_steps == 0 && !options.cut_after) {
      TORCH_WARN("No evaluation episode has ended in ", waited,
                 " steps, and there is no time limit. If none ever will, set max_episode_steps.");
    }
    int64_t steps = kSteps;
    for (int64_t env = 0; env < envs->size(); ++env) steps = std::min(steps, steps_to_cut(env));
    collector.collect_into(batch, steps);
    for (const Episode& episode : collector.take_episodes()) {
      if (owed[episode.env] == 0) continue;
      --owed[episode.env];
      scored.push_back(episode);
      waited = 0;
    }
    for (int64_t env = 0; env < envs->size(); ++env) {
      if (steps_to_cut(env) > 0) continue;
      owed[env] = 0;
      scored.push_back(collector.under_way(env));
      ++cut;
    }
  }
  EpisodeStats stats = summarize(scored);
  stats.cut = cut;
  return stats;
}

std::optional<int64_t> detail::evaluation_limit(const EnvSpec& spec, double training_length) {
  if (spec.max_episode_steps > 0) return std::nullopt;
  return std::max<int64_t>(10'000, std::llround(4 * training_length));
}

}  // namespace wick
