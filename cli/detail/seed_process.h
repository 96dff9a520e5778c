#pragma once
#include <wick/cli/detail/seed_plan.h>
#include <wick/envs/detail/child_process.h>

namespace wick::detail {

/// This same program, training or resuming one seed of a set. Its output joins the seed's log.
class SeedProcess {
 public:
  SeedProcess(const SeedPlan& plan, int64_t seed, const std::string& device);

  int64_t seed() const { return seed_; }
  /// Has the run save and exit. Only the first call does anything.
  void stop();
  bool has_ended() const;
  /// Waits for the end, and says what went wrong. Empty if the run finished or was stopped.
  std::string error() const;
  /// The lines of its output that start with "warning: ".
  std::vector<std::string> warnings() const;

 private:
  int64_t seed_;
  std::filesystem::path program_, log_;
  int64_t log_start_ = 0;  // Earlier attempts wrote what comes before.
  bool stopping_ = false;
  std::optional<ChildProcess> child_;
};

}  // namespace wick::detail
