#include <wick/collectors/evaluate.h>

#include <c10/util/ScopeExit.h>

#include <algorithm>

namespace wick {

namespace {

constexpr int64_t kEvaluationSteps = 16, kEndlessSteps = 10'000;

/// The episodes of one evaluation.
class Scoring {
 public:
  Scoring(const std::shared_ptr<BatchedEnv>& envs, const std::shared_ptr<Policy>& policy,
          const EvaluateOptions& options)
      : options_(options),
        collector_(envs, policy,
                   {.steps = kEvaluationSteps,
                    .seed = options.seed,
                    .explore = options.explore,
                    .earlier_frames = options.earlier_frames}),
        owed_(envs->size(), options.episodes / envs->size()),
        waiting_(envs->size()) {
    for (int64_t env = 0; env < options.episodes % envs->size(); ++env) ++owed_[env];
  }

  bool is_done() const { return std::ranges::max(owed_) == 0; }

  EpisodeStats result() const {
    EpisodeStats stats = summarize(scored_);
    stats.cut = cut_;
    stats.logged = detail::metric_means(logged_);
    return stats;
  }

  void play() {
    check_patience();
    int64_t steps = kEvaluationSteps;
    for (size_t env = 0; env < owed_.size(); ++env) steps = std::min(steps, steps_to_cut(env));
    collector_.collect_into(batch_, steps);
    waited_ += steps;
    for (const Episode& episode : collector_.take_episodes()) {
      const Metrics logged = collector_.envs().take_episode_metrics(episode.env);
      if (is_playing(episode.env)) add(episode, logged);
    }
    bool any_playing = false;
    for (size_t env = 0; env < owed_.size(); ++env) {
      if (steps_to_cut(env) == 0) cut(env);
      any_playing = any_playing || is_playing(env);
    }
    if (any_playing) return;
    collector_.restart();
    waiting_.assign(waiting_.size(), false);
  }

 private:
  bool is_playing(size_t env) const { return owed_[env] > 0 && !waiting_[env]; }

  int64_t steps_to_cut(size_t env) const {
    if (!is_playing(env) || !options_.cut_after) return kEvaluationSteps;
    return *options_.cut_after - collector_.under_way(static_cast<int64_t>(env)).length;
  }

  void add(const Episode& episode, const Metrics& logged) {
    for (const auto& [name, mean] : logged) logged_[name].add({mean, 1});
    scored_.push_back(episode);
    --owed_[episode.env];
    waited_ = 0;
  }

  void cut(size_t env) {
    const Episode episode = collector_.under_way(static_cast<int64_t>(env));
    add(episode, collector_.envs().take_episode_metrics(episode.env));
    ++cut_;
    waiting_[env] = true;
    if (*options_.cut_after >= kEndlessSteps) owed_[env] = 0;
  }

  void check_patience() const {
    TORCH_CHECK_VALUE(waited_ - options_.max_steps <= options_.cut_after.value_or(0),
                      "An evaluation episode has not ended in ", options_.max_steps,
                      " steps, or each was discarded. Give the environment a time limit, with a "
                      "positive max_episode_steps, or find why it discards them.");
    if (!options_.cut_after && waited_ == kEndlessSteps &&
        collector_.spec().max_episode_steps == 0) {
      TORCH_WARN("No evaluation episode has ended in ", waited_,
                 " steps, and there is no time limit. If none ever will, set max_episode_steps.");
    }
  }

  const EvaluateOptions& options_;
  Collector collector_;
  TensorDict batch_;
  std::vector<int64_t> owed_;
  std::vector<bool> waiting_;  // Its episode was cut. It starts the next when all are reset.
  std::vector<Episode> scored_;
  detail::MetricTotals logged_;
  int64_t waited_ = 0, cut_ = 0;
};

}  // namespace

EpisodeStats evaluate(const std::shared_ptr<BatchedEnv>& envs,
                      const std::shared_ptr<Policy>& policy, const EvaluateOptions& options) {
  TORCH_CHECK_VALUE(options.episodes > 0, "Evaluation needs a positive number of episodes, found ",
                    options.episodes, ".");
  TORCH_CHECK_VALUE(options.cut_after.value_or(1) > 0, "cut_after must be positive.");
  Scoring scoring(envs, policy, options);
  envs->set_evaluation(true);
  const auto back_to_training = c10::make_scope_exit([&] { envs->set_evaluation(false); });
  while (!scoring.is_done()) {
    if (options.should_stop && options.should_stop()) return summarize({});
    scoring.play();
  }
  return scoring.result();
}

EpisodeStats detail::evaluate_and_take_log(const std::shared_ptr<BatchedEnv>& envs,
                                           const std::shared_ptr<Policy>& policy,
                                           const EvaluateOptions& options) {
  EpisodeStats stats = evaluate(envs, policy, options);
  Metrics overall = envs->take_metrics();
  if (stats.logged.empty()) stats.logged = std::move(overall);
  return stats;
}

std::optional<int64_t> detail::evaluation_limit(const EnvSpec& spec, double training_length) {
  if (spec.max_episode_steps > 0) return std::nullopt;
  return std::max<int64_t>(kEndlessSteps, std::llround(4 * training_length));
}

}  // namespace wick
