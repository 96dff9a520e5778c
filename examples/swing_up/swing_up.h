#pragma once
#include <wick/wick.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

struct SwingUpOptions {
  double noise = 0.25;
  double variation = 0.5;

  wick::Fields fields() {
    return {{"noise", noise, wick::kNotNegative, "The deviation of each sensor's error."},
            {"variation", variation, wick::kUnderOne,
             "How far the pole's length and the motor's strength differ between episodes."}};
  }
};

/// A pole hangs from a cart, which must swing it up and hold it there. Each episode has another
/// pole and another motor. The robot has only noisy "sensors"; the simulator also knows the
/// "truth".
class SwingUp final : public wick::Env, public wick::Stateful, public wick::Renderable {
 public:
  explicit SwingUp(const SwingUpOptions& options = {}) : options_(options) {}

  wick::EnvSpec spec() const override {
    return {{{"sensors", wick::Spec::unbounded({5})}, {"truth", wick::Spec::unbounded({7})}},
            wick::Spec::bounded({1}, -1, 1),
            200};
  }

  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    length_ = 0.6 * (1 + options_.variation * in.rng.uniform(-1, 1));
    motor_ = 10 * (1 + options_.variation * in.rng.uniform(-1, 1));
    state_ = {0, 0, std::numbers::pi + in.rng.uniform(-0.2, 0.2), 0};
    observe(in.rng, out);
  }

  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    auto& [place, speed, angle, spin] = state_;
    const double push = motor_ * in.action.values()[0];
    speed += kSeconds * push;
    spin += kSeconds * (9.8 * std::sin(angle) - push * std::cos(angle)) / length_;
    place += kSeconds * speed;
    angle += kSeconds * spin;
    observe(in.rng, out);

    // Without the second factor, spinning the pole would pay half as well as balancing it.
    out.reward = (1 + std::cos(angle)) / 2 / (1 + 0.1 * spin * spin);
    out.terminated = std::abs(place) > kTrack;
    out.log("upright", std::cos(angle) > 0.9 ? 1 : 0);
  }

  void render(wick::Canvas& canvas) override {
    const auto [place, speed, angle, spin] = state_;
    const wick::Canvas::Point tip{place + length_ * std::sin(angle), length_ * std::cos(angle)};
    canvas.view({0, 0}, 2 * kTrack + 0.6);
    canvas.line({-kTrack, 0}, {kTrack, 0}, 0.04, wick::Canvas::kGrey);
    canvas.rectangle({place, 0}, 0.5, 0.25, wick::Canvas::kBlue);
    canvas.line({place, 0}, tip, 0.07, wick::Canvas::kOrange);
    canvas.circle(tip, 0.08, wick::Canvas::kBlack);
  }
  double steps_per_second() const override { return 1 / kSeconds; }

  void expose(wick::State& state) override {
    state.add("state", state_);
    state.add("length", length_);
    state.add("motor", motor_);
  }

 private:
  static constexpr double kSeconds = 0.04, kTrack = 2.4;

  void observe(wick::Rng& rng, wick::EnvOutput& out) const {
    const auto [place, speed, angle, spin] = state_;
    const std::array<double, 7> truth = {place,    speed / 3, std::cos(angle), std::sin(angle),
                                         spin / 5, length_,   motor_ / 10};
    std::ranges::copy(truth, out.observation("truth").begin());
    const std::span<float> sensors = out.observation("sensors");
    for (size_t i = 0; i < sensors.size(); ++i)
      sensors[i] = static_cast<float>(truth[i] + options_.noise * rng.normal());
  }

  SwingUpOptions options_;
  std::array<double, 4> state_{};  // The angle is from upright.
  double length_ = 0, motor_ = 0;
};
