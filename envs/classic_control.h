#pragma once
#include <wick/core/fields.h>
#include <wick/envs/canvas.h>
#include <wick/envs/env.h>

#include <array>

// The classic control tasks, with the constants, limits and rewards of Gymnasium's versions.
// Each has its whole state in the array `state`, which may be read and set.
namespace wick {

namespace detail {
/// A task whose whole state is a few numbers.
template <size_t kSize>
class ClassicControl : public Env, public Stateful, public Renderable {
 public:
  std::array<double, kSize> state{};
  void expose(State& all) override { all.add("state", state); }
};
}  // namespace detail

struct VelocityOptions {
  bool hide_velocity = false;

  Fields fields() {
    return {
        {"hide_velocity", hide_velocity, "Observe only positions, so that a policy needs memory."}};
  }
};

/// CartPole-v1 (Barto, Sutton and Anderson 1983). State: x, ẋ, θ, θ̇.
class CartPole final : public detail::ClassicControl<4> {
 public:
  CartPole() = default;
  explicit CartPole(const VelocityOptions& options) : options_(options) {}

  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 50; }

 private:
  void observe(EnvOutput& out) const;

  VelocityOptions options_;
};

/// Pendulum-v1. State: θ from upright, which is never wrapped, and θ̇.
class Pendulum final : public detail::ClassicControl<2> {
 public:
  Pendulum() = default;
  explicit Pendulum(const VelocityOptions& options) : options_(options) {}

  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 20; }

 private:
  void observe(EnvOutput& out);

  VelocityOptions options_;
  struct {
    double angle = 0, sine = 0;
  } observed_;  // The next step needs the same sine, which is much of its cost.
};

/// Acrobot-v1 (Sutton 1996). State: θ₁ from hanging down, θ₂ from link 1, θ̇₁, θ̇₂.
class Acrobot final : public detail::ClassicControl<4> {
 public:
  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void render(Canvas& canvas) override;
  double steps_per_second() const override { return 15; }
};

/// MountainCar-v0 (Moore 1990). State: position and velocity.
class MountainCar final : public detail::ClassicControl<2> {
 public:
  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void render(Canvas& canvas) override;
};

/// MountainCarContinuous-v0. State: position and velocity.
class MountainCarContinuous final : public detail::ClassicControl<2> {
 public:
  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) override;
  void step(const StepInput& in, EnvOutput& out) override;
  void render(Canvas& canvas) override;
};

}  // namespace wick
