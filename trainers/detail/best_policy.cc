#include <wick/trainers/detail/best_policy.h>

#include <wick/core/detail/file.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>

namespace wick::detail {
namespace {

constexpr const char* kBestNoteFile = "best_policy.json";

}  // namespace

std::string BestPolicy::checksum() const {
  try {
    return load_safetensors(folder_ / kBestPolicyFile).metadata["wick.crc32c"];
  } catch (const std::exception&) {
    return {};  // It is missing or damaged, so any other is better.
  }
}

// The note goes first, and counts only once the file that it `replaces` has gone.
void BestPolicy::write_note(const Score& score, const std::string& replaces) const {
  const nlohmann::json note = {
      {"return", score.value}, {"frames", score.frames}, {"replaces", replaces}};
  write_file(folder_ / kBestNoteFile, note.dump() + '\n');
}

std::optional<BestPolicy::Score> BestPolicy::read_note() const {
  try {
    const auto note = nlohmann::json::parse(std::ifstream(folder_ / kBestNoteFile));
    if (note.at("replaces") == checksum()) return std::nullopt;
    return Score{note.at("return"), note.at("frames")};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void BestPolicy::resume(const Score& saved) {
  if (checksum().empty()) return;
  ahead_ = read_note();
  // The first release left no note, but its log has the score.
  if (!ahead_ && exists(folder_ / kMetricsFile)) {
    read_metrics_csv(folder_ / kMetricsFile, [&](const Metrics& row) {
      if (!row.contains("eval_return") || !row.contains("frames")) return;
      const Score logged{row.at("eval_return"), std::llround(row.at("frames"))};
      if (logged.frames > saved.frames && logged.value > ahead_.value_or(saved).value)
        ahead_ = logged;
    });
  }
  if (ahead_ && ahead_->value <= saved.value) ahead_.reset();
  if (ahead_) write_note(*ahead_, "");
}

void BestPolicy::offer(Policy& policy, const EnvSpec& spec, const Score& score) {
  constexpr double kLogRounding = 1e-6;
  if (ahead_ && score.value < ahead_->value - kLogRounding * std::abs(score.value)) return;
  write_note(score, checksum());
  save_policy(folder_ / kBestPolicyFile, policy, spec);
  ahead_.reset();
}

void BestPolicy::after_checkpoint() const {
  if (!ahead_) std::filesystem::remove(folder_ / kBestNoteFile);
}

}  // namespace wick::detail
