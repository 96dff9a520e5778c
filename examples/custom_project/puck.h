#pragma once
#include <wick/wick.h>

#include <Eigen/Core>

#include <span>

struct PuckOptions {
  double thrust = 2;
  double drag = 1;

  wick::Fields fields() {
    return {{"thrust", thrust, wick::kPositive, "In m/s²."},
            {"drag", drag, {.low = 0, .high = 10}, "In 1/s. At 10 the puck stops within a step."}};
  }
};

/// A puck on a plane. Each step it coasts or fires one of four thrusters, and earns 1 less its
/// distance from the origin.
class Puck final : public wick::Env, public wick::Stateful {
 public:
  explicit Puck(const PuckOptions& options = {}) {
    const double kept = 1 - kSeconds * options.drag;
    const Eigen::Matrix2d one = Eigen::Matrix2d::Identity();
    dynamics_ << one, kSeconds * kept * one, Eigen::Matrix2d::Zero(), kept * one;

    Eigen::Matrix<double, 2, kActions> kicks;
    kicks.row(0) << 0, 1, -1, 0, 0;
    kicks.row(1) << 0, 0, 0, 1, -1;
    kicks *= kSeconds * options.thrust;
    controls_ << kSeconds * kicks, kicks;
  }

  wick::EnvSpec spec() const override {
    return {wick::Spec::unbounded({4}), wick::Spec::categorical(kActions), 50};
  }

  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    state_.setZero();
    state_[0] = in.rng.uniform(-1, 1);
    state_[1] = in.rng.uniform(-1, 1);
    observe(out);
  }

  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    state_ = dynamics_ * state_ + controls_.col(in.action.index());
    observe(out);
    out.reward = 1 - state_.head<2>().norm();
    out.log("speed", state_.tail<2>().norm());
  }

  /// With this, a resumed run goes on in mid-episode.
  void expose(wick::State& state) override {
    std::span<double> numbers(state_.data(), 4);
    state.add("state", numbers);
  }

 private:
  static constexpr int kActions = 5;
  static constexpr double kSeconds = 0.1;  // Of a step.

  void observe(wick::EnvOutput& out) const {
    Eigen::Map<Eigen::Vector4f>(out.observation().data()) = state_.cast<float>();
  }

  Eigen::Matrix4d dynamics_;
  Eigen::Matrix<double, 4, kActions> controls_;      // What each action adds to the state.
  Eigen::Vector4d state_ = Eigen::Vector4d::Zero();  // Position, then velocity.
};
