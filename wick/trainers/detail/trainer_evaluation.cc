// How a trainer scores its policy, and keeps the best.
#include <wick/trainers/trainer.h>

#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

#include <nlohmann/json.hpp>

#include <cmath>

namespace wick {
namespace {

constexpr const char* kScoreKey = "wick.score";  // [return, frames], in the best policy's metadata.

/// The highest evaluation after that frame, if it is above `score`.
std::optional<std::pair<double, int64_t>> best_logged_after(const std::filesystem::path& log,
                                                            int64_t frame, double score) {
  std::optional<std::pair<double, int64_t>> best;
  if (!exists(log)) return best;
  detail::read_metrics_csv(log, [&](const Metrics& row) {
    if (!row.contains("eval_return") || !row.contains("frames")) return;
    if (std::llround(row.at("frames")) <= frame || row.at("eval_return") <= score) return;
    score = row.at("eval_return");
    best.emplace(score, std::llround(row.at("frames")));
  });
  return best;
}

}  // namespace

EpisodeStats Trainer::evaluate_policy(int64_t episodes) {
  if (!envs_.evaluation) source_->restart();
  return detail::alone([&] {
    const auto envs = envs_.evaluation ? envs_.evaluation() : envs_.training;
    std::optional<int64_t> limit = options_.eval.max_episode_steps;
    if (!limit && envs) limit = detail::evaluation_limit(envs->spec(), record_.training_length);
    const EpisodeStats score =
        evaluate(envs, agent_.policy,
                 {.episodes = episodes, .cut_after = limit, .should_stop = should_interrupt});
    if (score.cut > 0 && !std::exchange(cut_noted_, true)) {
      const std::string text = c10::str(
          "an evaluation episode had not ended after ", *limit,
          " steps, and was scored as it stood. Set env.max_episode_steps to give episodes a ",
          "time limit, or eval.max_episode_steps to wait longer");
      if (!on_note) TORCH_WARN(text);
      note(text);
    }
    return score;
  });
}

std::optional<double> Trainer::evaluate_periodically() {
  const EpisodeStats own =
      leads() ? evaluate_policy(options_.eval.periodic_episodes) : EpisodeStats{1, 0};
  const double score = ranks_.gather_numbers(own.return_mean)[0];
  record_.interrupted = ranks_.any(own.episodes == 0);
  timed_until_ = Clock::now();
  if (record_.interrupted) return std::nullopt;
  if (record_.add(score, frames(), !is_warming_up())) keep_if_best(score);
  return score;
}

void Trainer::keep_if_best(double score) {
  if (!folder_ || (kept_best_ && score <= kept_best_->first)) return;
  Safetensors file = detail::policy_contents(*agent_.policy, spec());
  const std::pair<double, int64_t> best{score, frames()};
  file.metadata[kScoreKey] = nlohmann::json(best).dump();
  save_safetensors(*folder_ / detail::kBestPolicyFile, file);
  kept_best_ = best;
}

void Trainer::find_kept_best() {
  const std::filesystem::path path = options_.folder / detail::kBestPolicyFile;
  if (!exists(path)) return;
  Safetensors file;
  try {
    file = load_safetensors(path);
  } catch (const c10::ValueError& error) {
    return note(error.msg() + " Otherwise the next best policy replaces it");
  }
  const auto score = nlohmann::json::parse(file.metadata[kScoreKey], nullptr, false);
  if (score.is_array() && score.size() == 2 && score[0].is_number() && score[1].is_number()) {
    kept_best_ = score.get<std::pair<double, int64_t>>();
    return;
  }
  // The first release wrote a score only to the log, which is about to be cut back.
  kept_best_ = best_logged_after(options_.folder / detail::kMetricsFile, frames(),
                                 record_.best().value_or(-INFINITY));
  if (!kept_best_) return;
  file.metadata[kScoreKey] = nlohmann::json(*kept_best_).dump();
  save_safetensors(path, file);
}

}  // namespace wick
