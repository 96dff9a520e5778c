// How a run scores its policy.
#include <wick/trainers/training_run.h>

namespace wick {

EpisodeStats TrainingRun::evaluate_policy(int64_t episodes) {
  if (!envs_.evaluation) {
    take_env_metrics();
    source_->restart();
    source_->set_run_progress({1, detail::last_settings(options_.curriculum)});
  }
  return detail::alone([&] {
    const auto envs = envs_.evaluation ? envs_.evaluation() : envs_.training;
    std::optional<int64_t> limit = options_.eval.max_episode_steps;
    if (!limit && envs)
      limit = detail::evaluation_limit(envs->spec(), evaluations_.training_length);
    EpisodeStats score = detail::evaluate_and_take_log(
        envs, agent_.policy,
        {.episodes = episodes, .cut_after = limit, .should_stop = should_interrupt});
    if (score.cut > 0 && !std::exchange(cut_noted_, true)) {
      warn(c10::str(
          "an evaluation episode had not ended after ", *limit,
          " steps, and was scored as it stood. Set env.max_episode_steps to give episodes a ",
          "time limit, or eval.max_episode_steps to wait longer"));
    }
    return score;
  });
}

std::optional<double> TrainingRun::evaluate_periodically() {
  const EpisodeStats own =
      is_first_rank() ? evaluate_policy(options_.eval.periodic_episodes) : EpisodeStats{1, 0};
  const double score = ranks_.gather_numbers(own.return_mean)[0];
  evaluations_.interrupted = ranks_.any(own.episodes == 0);
  timed_until_ = Clock::now();
  if (evaluations_.interrupted) return std::nullopt;
  evaluation_log_ = own.logged;
  if (evaluations_.add(score, frames(), !is_warming_up()) && folder_)
    best_policy_.offer(*agent_.policy, spec(), {score, frames()});
  return score;
}

bool TrainingRun::repeat_evaluation() {
  if (!std::exchange(evaluations_.interrupted, false) || !options_.eval.every_frames) return true;
  const std::optional<double> score = evaluate_periodically();
  if (!score) return false;
  note(c10::str("the evaluation that was interrupted gives a return of ", *score));
  // Its row of the log has been written without it, but a curriculum's rules still need it.
  Metrics rest = {
      {"frames", static_cast<double>(frames())}, {"episodes", 0}, {"eval_return", *score}};
  for (const auto& [name, mean] : std::exchange(evaluation_log_, {})) rest["eval/" + name] = mean;
  curriculum_.add_row(rest, {});
  advance_curriculum();
  save();
  return true;
}

}  // namespace wick
