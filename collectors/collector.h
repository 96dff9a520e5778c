#pragma once
#include <wick/collectors/batch_source.h>
#include <wick/collectors/detail/episode_queue.h>
#include <wick/collectors/episodes.h>
#include <wick/core/communicator.h>
#include <wick/envs/batched_env.h>
#include <wick/modules/policy.h>

#include <deque>
#include <optional>

namespace wick {

namespace detail {
class PolicyRunner;
struct StepRecord;
class Workers;
}  // namespace detail

struct CollectorOptions {
  int64_t steps = 128;                   // Of each environment, in one batch.
  uint64_t seed = 0;                     // For the policy's exploration.
  bool explore = true;                   // If false, the policy acts without randomness.
  std::optional<Device> storage_device;  // Of the batch. By default, the policy's.
  int64_t earlier_frames = 0;            // Where the policy's schedules of exploration start.
};

/// Runs a policy in environments, and resets each as its episode ends. The policy and the
/// environments each stay on their own device.
///
/// A batch is [envs, time]. It holds the observations, is_init, what the policy returned, and
/// under "next" the true following observations, reward, terminated, truncated and done. If an
/// environment discarded an episode, it also holds "discarded", set on that episode's steps.
/// A recurrent policy's state is carried from step to step, and each step holds the one before it.
class Collector final : public BatchSource {
 public:
  Collector(std::shared_ptr<BatchedEnv> envs, std::shared_ptr<Policy> policy,
            CollectorOptions options = {});

  /// A batch that the caller owns. `steps` replaces the option for this call.
  TensorDict collect(std::optional<int64_t> steps = {});
  /// The same, written over the tensors of an earlier batch where they fit.
  void collect_into(TensorDict& batch) { collect_into(batch, std::nullopt); }
  void collect_into(TensorDict& batch, std::optional<int64_t> steps) override;

  /// Steps taken so far, over all environments.
  int64_t frames() const override { return frames_; }
  /// The episodes that have ended since the last call, up to the latest million.
  std::vector<Episode> take_episodes() override { return episodes_.take(); }
  /// This environment's unfinished episode, so far.
  Episode under_way(int64_t env) const {
    return started_ ? Episode{returns_.at(env), lengths_.at(env), env} : Episode{0, 0, env};
  }
  Metrics take_metrics() override { return envs_->take_metrics(); }
  Metrics logged_counts() override { return envs_->logged_counts(); }
  void set_run_progress(const RunProgress& now) override { envs_->set_run_progress(now); }
  void synchronize() override { envs_->synchronize(); }

  void set_policy(std::shared_ptr<Policy> policy) override;
  std::string policy_shortfall() const override;
  /// Abandons the episodes under way: the next batch starts by resetting every environment.
  void restart() override { started_ = false; }

  BatchedEnv& envs() const { return *envs_; }
  const EnvSpec& spec() const override { return envs_->spec(); }
  int64_t num_envs() const override { return envs_->size(); }
  bool can_save_state() const override { return envs_->can_save_state(); }
  /// Includes the environments' state. If they cannot save theirs, call `restart` after a load.
  void expose(State& state) override;

 private:
  friend class detail::Workers;  // Its collectors count the frames of the whole run.

  void start();
  bool collect_rows(TensorDict& batch, int64_t steps, detail::StepRecord& record);
  TensorDict collect_tensors(int64_t steps, detail::StepRecord& record);
  void advance(const TensorDict& next, const torch::Tensor& done);
  void count_episodes(TensorDict& batch, const detail::StepRecord& record);

  std::shared_ptr<BatchedEnv> envs_;
  std::shared_ptr<Policy> policy_;
  std::shared_ptr<detail::PolicyRunner> runner_;  // Of that policy.
  CollectorOptions options_;
  Rng rng_;
  CompositeSpec state_spec_;
  TensorDict current_;  // The observations to act on, is_init, and a recurrent policy's state.
  bool started_ = false;
  int64_t frames_ = 0;
  int ranks_ = communicator().size();  // The policy's schedules count every rank's frames.
  std::vector<double> returns_;
  std::vector<int64_t> lengths_;
  detail::EpisodeQueue episodes_;
};

}  // namespace wick
