#pragma once
#include <wick/envs/multi_agent_env.h>

namespace wick {

struct Opponents;

/// What a run tells its training environments before each batch.
struct RunProgress {
  double fraction = 0;  // Of the run's frames.
  Metrics settings;     // The value of each key of a curriculum, for the episodes that start now.
  std::shared_ptr<const Opponents> opponents = {};  // For an Arena. If null, it keeps its own.
};

/// Several environments that step together. Implement it directly for a simulator that works on
/// tensors, on any device; such a one counts its own time limit.
///
/// Results may be the environment's own buffers: callers copy what they keep.
class BatchedEnv : public Stateful {
 public:
  virtual const EnvSpec& spec() const = 0;
  virtual int64_t size() const = 0;
  virtual torch::Device device() const { return torch::kCPU; }

  /// Starts new episodes where `mask`, a bool [size], is set, and leaves the others alone.
  /// Returns observations for the whole batch; only the masked rows are read.
  virtual TensorDict reset(const torch::Tensor& mask) = 0;
  TensorDict reset_all();

  /// Takes actions [size, *action shape]. Returns the observations that follow, with "reward",
  /// "terminated" and "truncated", each [size] or [size, 1]. It does not reset. It may add
  /// "discard" (see EnvOutput) and "raw_reward", which episode returns are then counted in.
  virtual TensorDict step(const torch::Tensor& action) = 0;

  /// Whether the episodes that follow score a policy, instead of training it.
  virtual void set_evaluation(bool /*evaluation*/) {}
  /// The means of what the environments have logged since the last call.
  virtual Metrics take_metrics() { return {}; }
  /// How many values lie behind each mean of the next `take_metrics`. One that it lacks counts
  /// once.
  virtual Metrics logged_counts() { return {}; }
  /// In an evaluation: the means of what one environment logged in the oldest of its ended episodes
  /// that has not been asked for, or else in the one under way. Discarded episodes do not count.
  virtual Metrics take_episode_metrics(int64_t /*env*/) { return {}; }
  virtual void set_run_progress(const RunProgress& /*progress*/) {}
  /// Whether it obeys RunProgress::settings. A config's curriculum needs that.
  virtual bool follows_settings() const { return false; }
  /// Agrees any running statistics with the other ranks. Trainers call it after each batch.
  virtual void synchronize() {}

  /// The batch that this one wraps, or the plain environments that it steps, for `find_envs`.
  virtual BatchedEnv* wrapped_batch() { return nullptr; }
  virtual std::vector<Env*> plain_envs() { return {}; }

  /// Whether `expose` covers everything, so that episodes continue after a load.
  virtual bool can_save_state() const { return false; }
  void expose(State& /*state*/) override {}
};

/// Those of your environments, plain or batched, that are of type E, under any transforms. It is
/// empty if there are none.
template <class E>
std::vector<E*> find_envs(BatchedEnv& envs) {
  std::vector<E*> found;
  for (BatchedEnv* batch = &envs; batch; batch = batch->wrapped_batch()) {
    if (auto* whole = dynamic_cast<E*>(batch)) found.push_back(whole);
    for (Env* env : batch->plain_envs()) {
      if (auto* one = dynamic_cast<E*>(env)) found.push_back(one);
      const auto* joint = dynamic_cast<JointEnv*>(env);
      if (auto* one = joint ? dynamic_cast<E*>(&joint->env()) : nullptr) found.push_back(one);
    }
  }
  return found;
}

namespace detail {
/// A step's result in which discarded rows are truncated, and zero wherever they could be NaN.
TensorDict void_discarded(const TensorDict& result);
}  // namespace detail

/// A batch that lives in host memory, so that a rollout needs no tensor for each step.
class HostEnvs : public BatchedEnv {
 public:
  /// Buffers with a row for each environment. They stay in place for the batch's lifetime.
  struct Rows {
    TensorDict observation;
    torch::Tensor action;
    std::span<float> reward, raw_reward;
    std::span<bool> terminated, truncated, discard;
  };

  const Rows& rows() const { return rows_; }
  /// Writes the first observations of the masked rows.
  virtual void reset_rows(std::span<const bool> mask) = 0;
  /// Reads the actions, and writes everything else.
  virtual void step_rows() = 0;

  const EnvSpec& spec() const final { return spec_; }
  int64_t size() const final { return rows_.observation.numel(); }
  TensorDict reset(const torch::Tensor& mask) override;
  TensorDict step(const torch::Tensor& action) override;
  void expose(State& state) override;

 protected:
  HostEnvs(EnvSpec spec, int64_t size);
  /// Ends a discarded episode: truncates it, and zeroes what it gave, which may well be NaN.
  void void_row(size_t row) const;

 private:
  EnvSpec spec_;
  TensorDict outcome_;
  Rows rows_;
};

}  // namespace wick
