#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <filesystem>
#include <optional>

namespace wick::detail {

/// The best policy in a run's folder. Until the next checkpoint, its score is noted beside it, so
/// that a run that is killed and resumed does not replace it with a worse one.
class BestPolicy {
 public:
  struct Score {
    double value;
    int64_t frames;
  };

  explicit BestPolicy(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Finds whether the file is better than `saved`, which is what a checkpoint knows at its frame.
  /// Call it before the log is cut back.
  void resume(const Score& saved);
  /// Set while the file is better than all that the resumed run has found.
  const std::optional<Score>& ahead() const { return ahead_; }

  /// Takes the best policy that this run knows of, unless the file is better still.
  void offer(Policy& policy, const EnvSpec& spec, const Score& score);
  void after_checkpoint() const;

 private:
  std::string checksum() const;
  void write_note(const Score& score, const std::string& replaces) const;
  std::optional<Score> read_note() const;

  std::filesystem::path folder_;
  std::optional<Score> ahead_;
};

}  // namespace wick::detail
