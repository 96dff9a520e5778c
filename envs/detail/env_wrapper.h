#pragma once
#include <wick/core/detail/host.h>
#include <wick/envs/batched_env.h>

#include <algorithm>
#include <memory>

namespace wick::detail {

/// A batch that shows another one changed, and passes on to it whatever is not a reset or a step.
/// It works on its rows in host memory, or else on tensors beside that batch.
class EnvWrapper : public HostEnvs {
 public:
  torch::Device device() const final { return device_; }
  TensorDict reset(const torch::Tensor& mask) final;
  TensorDict step(const torch::Tensor& action) final;

  void set_evaluation(bool evaluation) override { inner_->set_evaluation(evaluation); }
  Metrics take_metrics() override { return inner_->take_metrics(); }
  Metrics logged_counts() override { return inner_->logged_counts(); }
  Metrics take_episode_metrics(int64_t env) override { return inner_->take_episode_metrics(env); }
  void set_run_progress(const RunProgress& now) override { inner_->set_run_progress(now); }
  bool follows_settings() const override { return inner_->follows_settings(); }
  void synchronize() override { inner_->synchronize(); }
  BatchedEnv* wrapped_batch() override { return inner_.get(); }
  bool can_save_state() const override { return inner_->can_save_state(); }
  void expose(State& state) override;

 protected:
  /// Call it with braces, so that `spec` is worked out before `inner` is moved from.
  EnvWrapper(EnvSpec spec, bool uses_tensors, std::shared_ptr<BatchedEnv> inner);

  bool uses_tensors() const { return uses_tensors_; }
  /// As `reset` and `step`, for one that does. The arguments are on its device.
  virtual TensorDict reset_tensors(const torch::Tensor& mask) = 0;
  virtual TensorDict step_tensors(const torch::Tensor& action) = 0;
  /// The observations that are saved. At first they are `rows().observation`.
  TensorDict& latest() { return latest_; }

  /// Call `envs`, which works on tensors, with this batch's rows. They return its observations on
  /// the host, and a step writes the rest of what it gave to the rows.
  TensorDict fetch_reset(BatchedEnv& envs, std::span<const bool> mask) const;
  TensorDict fetch_step(BatchedEnv& envs) const;
  /// `reset_rows` and `step_rows` for one that uses tensors.
  void reset_rows_by_tensors(std::span<const bool> mask);
  void step_rows_by_tensors();

  BatchedEnv& wrapped() const { return *inner_; }
  /// The same batch, or null if it works on tensors.
  HostEnvs* wrapped_host() const { return host_; }

  /// Steps `wrapped_host()` with this batch's actions, and takes all but the observations from it.
  void step_wrapped_host() {
    const Rows &own = rows(), &inner = host_->rows();
    copy_bytes(own_actions_.data(), inner_actions_, own_actions_.size());
    host_->step_rows();
    for (size_t i = 0; i < own.reward.size(); ++i) {
      own.reward[i] = inner.reward[i];
      own.raw_reward[i] = inner.raw_reward[i];
      own.terminated[i] = inner.terminated[i];
      own.truncated[i] = inner.truncated[i];
      own.discard[i] = inner.discard[i];
    }
  }

 private:
  std::shared_ptr<BatchedEnv> inner_;
  bool uses_tensors_;
  torch::Device device_;
  TensorDict latest_;
  HostEnvs* host_;
  std::span<const std::byte> own_actions_;
  std::byte* inner_actions_;
};

}  // namespace wick::detail
