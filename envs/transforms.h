#pragma once
#include <wick/core/running_stats.h>
#include <wick/envs/detail/env_wrapper.h>

#include <memory>
#include <optional>

namespace wick {

/// For the parts of a Transform that work on one environment.
struct TransformInput {
  size_t row;       // The environment's place in the batch.
  bool evaluation;  // Whether a policy is being scored. Statistics must then stay as they are.
};

/// For Transform::reward, which works on the whole batch.
struct RewardInput {
  bool evaluation;
};

/// A change to what passes between environments and their policy, made in place in host memory.
class Transform : public Stateful {
 public:
  /// Called once, before anything else. Returns the spec as the policy will see it.
  virtual EnvSpec attach(EnvSpec inner, int64_t /*num_envs*/) { return inner; }

  /// One environment's continuous action, on its way in.
  virtual void action(const TransformInput& /*in*/, std::span<float> /*values*/) {}
  /// Entry `in.row` of the observations, on its way out.
  virtual void observation(const TransformInput& /*in*/, const TensorDict& /*all*/) {}
  /// Every environment's reward for one step. Episode returns are still reported untransformed.
  virtual void reward(const RewardInput& /*in*/, const HostEnvs::Rows& /*rows*/) {}
  /// One environment is starting an episode.
  virtual void reset(const TransformInput& /*in*/) {}
  /// See BatchedEnv::synchronize.
  virtual void synchronize() {}

  void expose(State& /*state*/) override {}
};

struct TensorTransformInput {
  /// A bool [envs]: those that are being reset, or whose step was not discarded.
  torch::Tensor rows;
  bool evaluation;
};

/// A transform that works on a whole batch of tensors, and so lets it stay on any device. A call
/// returns what it changes, and does not write into the tensors that it is given.
class TensorTransform : public Transform {
 public:
  /// Whether it also overrides Transform's calls for one row, which then serve on the CPU.
  virtual bool has_row_form() const { return false; }

  /// Continuous actions, [envs, *shape].
  virtual torch::Tensor actions(torch::Tensor values) { return values; }
  virtual TensorDict observations(const TensorTransformInput& /*in*/, TensorDict all) {
    return all;
  }
  /// [envs].
  virtual torch::Tensor rewards(const TensorTransformInput& /*in*/, torch::Tensor values) {
    return values;
  }
  virtual void resets(const TensorTransformInput& /*in*/) {}
};

/// Environments seen through transforms. The first transform is nearest to the environments. A
/// batch on a device stays there if each is a TensorTransform, as Wick's are.
class TransformedEnv final : public detail::EnvWrapper {
 public:
  using Transforms = std::vector<std::shared_ptr<Transform>>;
  TransformedEnv(std::shared_ptr<BatchedEnv> inner, Transforms transforms);

  void reset_rows(std::span<const bool> mask) override;
  void step_rows() override;
  void set_evaluation(bool evaluation) override;
  void synchronize() override;
  void expose(State& state) override;

 private:
  struct Column {
    const std::byte* from;
    std::byte* to;
    size_t row_bytes;
  };
  /// Where `take_observation` finds the wrapped environments' observations.
  void read_from(const TensorDict& source);
  void take_observation(size_t row);
  TensorDict reset_tensors(const torch::Tensor& mask) override;
  TensorDict step_tensors(const torch::Tensor& action) override;

  Transforms transforms_;
  std::vector<TensorTransform*> tensor_forms_;  // The same, if it uses tensors.
  torch::Tensor every_row_;
  std::vector<Column> columns_;
  bool evaluation_ = false;
};

/// Clips actions to the spec's bounds. The batch keeps the unclipped ones.
class ClipAction final : public TensorTransform {
 public:
  bool has_row_form() const override { return true; }
  EnvSpec attach(EnvSpec inner, int64_t num_envs) override;
  void action(const TransformInput& in, std::span<float> values) override;
  torch::Tensor actions(torch::Tensor values) override;

 private:
  std::vector<float> low_, high_;
  torch::Tensor device_low_, device_high_;
};

/// Lets the policy act in [low, high], and maps that onto the spec's bounds.
class ScaleAction final : public TensorTransform {
 public:
  bool has_row_form() const override { return true; }
  explicit ScaleAction(double low = -1, double high = 1);
  EnvSpec attach(EnvSpec inner, int64_t num_envs) override;
  void action(const TransformInput& in, std::span<float> values) override;
  torch::Tensor actions(torch::Tensor values) override;

 private:
  float from_low_, from_high_;
  std::vector<float> low_, high_;
  torch::Tensor device_low_, device_high_;
};

/// Clips an observation to ±limit.
class ClipObservation final : public TensorTransform {
 public:
  bool has_row_form() const override { return true; }
  explicit ClipObservation(double limit, Key key = "observation");
  EnvSpec attach(EnvSpec inner, int64_t num_envs) override;
  void observation(const TransformInput& in, const TensorDict& all) override;
  TensorDict observations(const TensorTransformInput& in, TensorDict all) override;

 private:
  float limit_;
  Key key_;
};

/// Standardises an observation by the statistics of all that it has seen. Give evaluation
/// environments the same `stats()`. To have the statistics travel with the policy instead, and
/// keep raw observations in batches, put a Normalizer in its network.
class NormalizeObservation final : public TensorTransform {
 public:
  bool has_row_form() const override { return true; }
  explicit NormalizeObservation(std::shared_ptr<RunningStats> stats = nullptr,
                                Key key = "observation")
      : stats_(std::move(stats)), key_(std::move(key)) {}
  const std::shared_ptr<RunningStats>& stats() const { return stats_; }

  EnvSpec attach(EnvSpec inner, int64_t num_envs) override;
  void observation(const TransformInput& in, const TensorDict& all) override;
  TensorDict observations(const TensorTransformInput& in, TensorDict all) override;
  void synchronize() override { stats_->synchronize(); }
  void expose(State& state) override { stats_->expose(state); }

 private:
  std::shared_ptr<RunningStats> stats_;
  Key key_;
};

/// Clips rewards to ±limit.
class ClipReward final : public TensorTransform {
 public:
  bool has_row_form() const override { return true; }
  explicit ClipReward(double limit);
  EnvSpec attach(EnvSpec inner, int64_t num_envs) override;
  void reward(const RewardInput& in, const HostEnvs::Rows& rows) override;
  torch::Tensor rewards(const TensorTransformInput& in, torch::Tensor values) override;

 private:
  float limit_;
};

/// Divides rewards by the running deviation of their discounted sum (Engstrom et al. 2020,
/// arXiv:2005.12729), so that returns have about unit scale.
class NormalizeReward final : public TensorTransform {
 public:
  bool has_row_form() const override { return true; }
  explicit NormalizeReward(double gamma = 0.99);
  EnvSpec attach(EnvSpec inner, int64_t num_envs) override;
  void reward(const RewardInput& in, const HostEnvs::Rows& rows) override;
  torch::Tensor rewards(const TensorTransformInput& in, torch::Tensor values) override;
  void reset(const TransformInput& in) override { returns_[in.row] = 0; }
  void resets(const TensorTransformInput& in) override;
  void synchronize() override { stats_.synchronize(); }
  void expose(State& state) override;

 private:
  const torch::Tensor& returns_on(torch::Device device);

  float gamma_;
  std::vector<float> returns_;
  torch::Tensor device_returns_;  // Once it is defined, it takes their place.
  RunningStats stats_{1};
};

}  // namespace wick
