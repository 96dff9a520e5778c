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
      note(c10::str(
          "an evaluation episode had not ended after ", *limit,
          " steps, and was scored as it stood. Set env.max_episode_steps to give episodes a ",
          "time limit, or eval.max_episode_steps to wait longer"));
    }
    return score;
  });
}

std::optional<double> Trainer::evaluate_periodically() {
  const double score = ranks_.gather_numbers(
      leads() ? evaluate_policy(options_.eval.periodic_episodes).return_mean : 0)[0];
  timed_until_ = Clock::now();
  record_.interrupted = std::isnan(score);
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
  std::string score;
  try {
    score = load_safetensors(path).metadata[kScoreKey];
  } catch (const c10::ValueError& error) {
    return note(error.msg() + " Otherwise the next best policy replaces it");
  }
  const auto parsed = nlohmann::json::parse(score, nullptr, false);
  if (parsed.is_array() && parsed.size() == 2 && parsed[0].is_number() && parsed[1].is_number()) {
    kept_best_ = parsed.get<std::pair<double, int64_t>>();
  } else if (exists(options_.folder / detail::kMetricsFile)) {
    // The first release wrote a score only to the log, which may be ahead of the checkpoint.
    detail::read_metrics_csv(options_.folder / detail::kMetricsFile, [&](const Metrics& row) {
      if (!row.contains("eval_return") || !row.contains("frames") ||
          row.at("frames") <= static_cast<double>(frames()))
        return;
      if (row.at("eval_return") >
          (kept_best_ ? kept_best_->first : record_.best().value_or(-INFINITY)))
        kept_best_.emplace(row.at("eval_return"), std::llround(row.at("frames")));
    });
  }
}

}  // namespace wick
