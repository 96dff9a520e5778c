#pragma once
#include <wick/collectors/episodes.h>
#include <wick/envs/batched_env.h>
#include <wick/modules/policy.h>

namespace wick {

/// Where a run gets its batches. Collector says what one holds. Any member that a later release
/// adds will have a default.
class BatchSource : public Stateful {
 public:
  virtual const EnvSpec& spec() const = 0;
  /// The frames that one step of every environment makes.
  virtual int64_t num_envs() const = 0;
  /// How many batches it has in memory at once.
  virtual int64_t batches_held() const { return 1; }

  /// Writes the next batch over `batch`. `steps` asks for that many of each environment.
  virtual void collect_into(TensorDict& batch, std::optional<int64_t> steps) = 0;
  /// The steps in all batches so far.
  virtual int64_t frames() const = 0;
  /// The episodes that have ended, and the means of what has been logged, since the last call.
  virtual std::vector<Episode> take_episodes() = 0;
  virtual Metrics take_metrics() = 0;
  /// See BatchedEnv::logged_counts.
  virtual Metrics logged_counts() { return {}; }
  /// For the environments, from the next batch on.
  virtual void set_run_progress(const RunProgress& /*progress*/) {}
  /// See BatchedEnv::synchronize.
  virtual void synchronize() {}

  virtual void set_policy(std::shared_ptr<Policy> policy) = 0;
  /// What kept the policy from a plan, or from kernels, when it last acted. Empty if nothing did,
  /// or if it acts on other threads.
  virtual std::string policy_shortfall() const { return ""; }
  /// Abandons the episodes under way.
  virtual void restart() = 0;
  /// Whether episodes continue after a load. If not, call `restart` after one.
  virtual bool can_save_state() const = 0;
};

}  // namespace wick
