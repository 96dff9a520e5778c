#pragma once
#include <wick/collectors/batch_source.h>
#include <wick/collectors/detail/acting.h>
#include <wick/collectors/detail/trajectories.h>
#include <wick/core/communicator.h>
#include <mutex>

namespace wick::detail {

struct RecorderOptions {
  int64_t num_envs = 1;
  int64_t min_length = 1;  // See Trajectories.
  uint64_t seed = 0;
  bool episodes_resume = false;
  CompositeSpec state;  // The policy's.
  /// For a trainer on another thread: act on copies of the policies, and keep no new decisions
  /// while this many steps are waiting.
  std::optional<int64_t> max_waiting;
};

/// A collector turned inside out: the simulator calls it, and a batch is whatever has gathered.
/// A call that throws changes nothing. The simulator and the trainer may each have a thread.
class Recorder final : public BatchSource {
 public:
  Recorder(EnvSpec spec, std::shared_ptr<Policy> greedy, const RecorderOptions& options);

  /// While `frozen`, the greedy policy acts, and nothing is kept to learn from.
  torch::Tensor act(c10::IntArrayRef ids, const TensorDict& inputs, bool frozen);
  void observe(c10::IntArrayRef ids, c10::ArrayRef<Outcome> outcomes,
               const TensorDict& last_inputs);
  bool is_under_way(int64_t id) const;
  int64_t waiting() const;
  int64_t skipped() const;
  /// Counts on from here, where other recorders have made some of the run's frames.
  void set_frames(int64_t frames);

  const EnvSpec& spec() const override { return spec_; }
  int64_t num_envs() const override { return options_.num_envs; }
  void collect_into(TensorDict& batch, std::optional<int64_t> steps) override;
  int64_t frames() const override;
  std::vector<Episode> take_episodes() override;
  Metrics take_metrics() override { return {}; }
  void set_policy(std::shared_ptr<Policy> policy) override;
  std::string policy_shortfall() const override;
  void restart() override;
  bool can_save_state() const override { return options_.episodes_resume; }
  void expose(State& state) override;

 private:
  /// Copies of the observations, on the host, checked against the spec.
  TensorDict own_inputs(c10::IntArrayRef ids, const TensorDict& inputs) const;
  torch::Tensor for_simulator(const torch::Tensor& action, int64_t count) const;
  State variables();

  EnvSpec spec_;
  RecorderOptions options_;
  int ranks_ = communicator().size();
  std::shared_ptr<Policy> learnt_;  // The trainer's own greedy policy.
  std::shared_ptr<Policy> given_;   // And the one that it collects with.
  mutable std::mutex mutex_;        // Guards all that follows.
  std::unique_ptr<PolicyRunner> explorer_, greedy_;
  Trajectories trajectories_;
  Memories memories_;
  Rng rng_;
  int64_t frames_ = 0, skipped_ = 0;
};

}  // namespace wick::detail
