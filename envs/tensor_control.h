#pragma once
#include <wick/envs/canvas.h>
#include <wick/envs/env_batch.h>

// CartPole and Pendulum as tensors, for thousands of environments on any device.
namespace wick {

namespace detail {

/// A task whose whole state is a few numbers for each environment. It draws the first.
class TensorControl : public BatchedEnv, public Renderable {
 public:
  /// [envs, numbers], as in the plain task. It may be read, and written in place.
  torch::Tensor state;

  const EnvSpec& spec() const final { return spec_; }
  int64_t size() const final { return state.size(0); }
  torch::Device device() const final { return state.device(); }
  TensorDict reset(const torch::Tensor& mask) final;
  TensorDict step(const torch::Tensor& action) final;
  bool can_save_state() const final { return true; }
  void expose(State& all) final;

 protected:
  /// An episode starts with each number uniform within ± its `start`.
  TensorControl(EnvSpec spec, const std::vector<float>& start, const EnvBatchOptions& options);

  struct Outcome {
    torch::Tensor reward, terminated;
  };
  /// Moves `state` on by one step.
  virtual Outcome advance(const torch::Tensor& action) = 0;
  virtual torch::Tensor observe() const = 0;

 private:
  EnvSpec spec_;
  torch::Tensor start_, ages_;
  int64_t seed_;
  int64_t steps_ = 0, resets_ = 0;  // The latter since the last step.
};

}  // namespace detail

class TensorCartPole final : public detail::TensorControl {
 public:
  explicit TensorCartPole(const EnvBatchOptions& options);
  void render(Canvas& canvas) override;
  double steps_per_second() const override;

 private:
  Outcome advance(const torch::Tensor& action) override;
  torch::Tensor observe() const override { return state; }
};

/// Its angle is wrapped at each step, since float32 would lose a large one.
class TensorPendulum final : public detail::TensorControl {
 public:
  explicit TensorPendulum(const EnvBatchOptions& options);
  void render(Canvas& canvas) override;
  double steps_per_second() const override;

 private:
  Outcome advance(const torch::Tensor& action) override;
  torch::Tensor observe() const override;
};

}  // namespace wick
