#pragma once
#include <wick/collectors/batch_source.h>
#include <wick/collectors/detail/episode_queue.h>
#include <wick/envs/env_batch.h>

namespace wick {

namespace detail {
class Workers;
}

struct AsyncCollectorOptions {
  int64_t workers = 2;
  /// Of all the workers together, who share them equally. Each worker's seed is derived from this.
  EnvBatchOptions envs = {.num_envs = 2};
  int64_t steps = 128;  // Of each environment, in one batch.
  /// A batch is collected with the weights that the policy had this many calls earlier. That many
  /// batches are under way or waiting while the caller learns.
  int64_t max_lag = 1;
  std::optional<Device> device =
      {};  // Where the workers' copies of the policy act. By default, beside it.
  std::optional<Device> storage_device = {};  // Of the batches. By default, the same.
};

/// Collects on worker threads while the caller learns. Its batches are as a Collector's, with each
/// worker's environments always in the same rows. Give it to a trainer as Environments::source.
///
/// Workers act on copies of the policy, so that must be cloneable. Which weights a batch gets does
/// not depend on how the threads are scheduled, so a run repeats. Call it from one thread.
class AsyncCollector final : public BatchSource {
 public:
  AsyncCollector(const EnvBatchFactory& make, std::shared_ptr<Policy> policy,
                 const AsyncCollectorOptions& options = {});
  ~AsyncCollector() override;

  /// The next batch. A worker's exception is thrown here, with its index, and ends the collector.
  TensorDict collect();
  /// `steps` is ignored, since the batch has been begun already.
  void collect_into(TensorDict& batch, std::optional<int64_t> /*steps*/) override {
    batch = collect();
  }
  /// Lets the workers finish what they are in the middle of, and joins them.
  void shutdown();

  const EnvSpec& spec() const override;
  int64_t num_envs() const override { return options_.envs.num_envs; }
  int64_t batches_held() const override { return options_.max_lag + 1; }
  int64_t frames() const override { return frames_; }
  std::vector<Episode> take_episodes() override { return episodes_.take(); }
  Metrics take_metrics() override;
  Metrics logged_counts() override { return detail::metric_counts(metrics_); }
  /// Like `set_policy`, it applies from the first batch that has not been asked for yet.
  void set_run_progress(const RunProgress& progress) override { progress_ = progress; }

  /// It acts from the first batch that has not been asked of the workers yet.
  void set_policy(std::shared_ptr<Policy> policy) override;
  void restart() override;
  /// The workers' state is saved, but not the batches that are waiting.
  bool can_save_state() const override { return false; }
  void expose(State& state) override;

 private:
  void ask_for_batch();

  AsyncCollectorOptions options_;
  std::shared_ptr<Policy> policy_;
  std::vector<std::shared_ptr<Policy>> copies_;  // One for each worker, which alone touches it.
  std::unique_ptr<detail::Workers> workers_;
  int64_t frames_ = 0, asked_ = 0;
  detail::EpisodeQueue episodes_;
  detail::MetricTotals metrics_;
  std::optional<RunProgress> progress_;
};

}  // namespace wick
