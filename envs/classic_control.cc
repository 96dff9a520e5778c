#include <wick/envs/classic_control.h>

#include <wick/envs/detail/classic_constants.h>

#include <Eigen/Core>
#include <Eigen/LU>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace wick {
namespace {

using Eigen::Vector2d;
using Eigen::Vector4d;
using std::numbers::pi;

/// The same angle, in [-π, π).
double wrap_angle(double angle) { return angle - 2 * pi * std::floor(angle / (2 * pi) + 0.5); }

Spec symmetric(const std::vector<float>& limits) {
  std::vector<float> low(limits.size());
  std::ranges::transform(limits, low.begin(), std::negate());
  return Spec::bounded(std::ssize(limits), low, limits);
}

namespace cart_pole {
using namespace detail::cart_pole;

Vector4d derivative(const Vector4d& state, double force) {
  const double sin = std::sin(state[2]), cos = std::cos(state[2]), spin = state[3];
  const double push = (force + kPoleMass * kHalfLength * spin * spin * sin) / kTotalMass;
  const double turn = (kGravity * sin - cos * push) /
                      (kHalfLength * (4.0 / 3 - kPoleMass * cos * cos / kTotalMass));
  return {state[1], push - kPoleMass * kHalfLength * turn * cos / kTotalMass, spin, turn};
}
}  // namespace cart_pole

namespace pendulum = detail::pendulum;

namespace acrobot {
constexpr double kMaxSpeed1 = 4 * pi, kMaxSpeed2 = 9 * pi, kTimeStep = 0.2;

/// Solves M(θ) θ̈ = τ - C(θ, θ̇) - G(θ), for links of unit mass, length and inertia whose centres
/// of mass lie halfway along them.
Vector4d derivative(const Vector4d& state, double torque) {
  constexpr double kGravity = 9.8;
  const double sin2 = std::sin(state[1]), cos2 = std::cos(state[1]);
  const double spin1 = state[2], spin2 = state[3];
  const Eigen::Matrix2d mass{{3.5 + cos2, 1.25 + cos2 / 2}, {1.25 + cos2 / 2, 1.25}};
  const Vector2d coriolis{-sin2 * spin2 * (spin1 + spin2 / 2), sin2 * spin1 * spin1 / 2};
  const double outer_weight = kGravity / 2 * std::sin(state[0] + state[1]);
  const Vector2d weight{1.5 * kGravity * std::sin(state[0]) + outer_weight, outer_weight};
  const Vector2d turn = mass.inverse() * (Vector2d{0, torque} - coriolis - weight);
  return {spin1, spin2, turn[0], turn[1]};
}

void observe(const std::array<double, 4>& state, EnvOutput& out) {
  out.observe({std::cos(state[0]), std::sin(state[0]), std::cos(state[1]), std::sin(state[1]),
               state[2], state[3]});
}
}  // namespace acrobot

namespace mountain_car {
constexpr double kLeftWall = -1.2, kRightWall = 0.6, kMaxSpeed = 0.07;

Spec observation_spec() {
  return Spec::bounded({2}, {kLeftWall, -kMaxSpeed}, std::vector<float>{kRightWall, kMaxSpeed});
}

void start(std::array<double, 2>& state, Rng& rng, EnvOutput& out) {
  state = {rng.uniform(-0.6, -0.4), 0};
  out.observe({state[0], state[1]});
}

void drive(std::array<double, 2>& state, double push, double goal, EnvOutput& out) {
  auto& [position, velocity] = state;
  velocity = std::clamp(velocity + push - 0.0025 * std::cos(3 * position), -kMaxSpeed, kMaxSpeed);
  position = std::clamp(position + velocity, kLeftWall, kRightWall);
  if (position == kLeftWall && velocity < 0) velocity = 0;
  out.observe({position, velocity});
  out.terminated = position >= goal && velocity >= 0;
}
}  // namespace mountain_car

}  // namespace

EnvSpec CartPole::spec() const {
  constexpr float kAny = std::numeric_limits<float>::infinity();
  constexpr float kTrack = 2 * cart_pole::kTrackLimit, kAngle = 2 * cart_pole::kAngleLimit;
  return {options_.hide_velocity ? symmetric({kTrack, kAngle})
                                 : symmetric({kTrack, kAny, kAngle, kAny}),
          Spec::categorical(2), 500};
}

void CartPole::observe(EnvOutput& out) const {
  if (options_.hide_velocity) return out.observe({state[0], state[2]});
  out.observe({state[0], state[1], state[2], state[3]});
}

void CartPole::reset(const ResetInput& in, EnvOutput& out) {
  for (double& value : state) value = in.rng.uniform(-0.05, 0.05);
  observe(out);
}

void CartPole::step(const StepInput& in, EnvOutput& out) {
  using namespace cart_pole;
  Eigen::Map<Vector4d> now(state.data());
  now += kTimeStep * derivative(now, in.action.index() == 1 ? kForce : -kForce);
  observe(out);
  out.reward = 1;
  out.terminated = std::abs(state[0]) > kTrackLimit || std::abs(state[2]) > kAngleLimit;
}

EnvSpec Pendulum::spec() const {
  return {options_.hide_velocity ? symmetric({1, 1}) : symmetric({1, 1, pendulum::kMaxSpeed}),
          symmetric({pendulum::kMaxTorque}), 200};
}

void Pendulum::reset(const ResetInput& in, EnvOutput& out) {
  state = {in.rng.uniform(-pi, pi), in.rng.uniform(-1, 1)};
  observe(out);
}

void Pendulum::observe(EnvOutput& out) {
  const auto [angle, spin] = state;
  const double cosine = std::cos(angle), sine = std::sin(angle);
  observed_ = {angle, sine};
  if (options_.hide_velocity) return out.observe({cosine, sine});
  out.observe({cosine, sine, spin});
}

void Pendulum::step(const StepInput& in, EnvOutput& out) {
  using namespace pendulum;
  auto& [angle, spin] = state;
  const double torque = std::clamp<double>(in.action.values()[0], -kMaxTorque, kMaxTorque);
  const double tilt = wrap_angle(angle);
  out.reward = -(tilt * tilt + 0.1 * spin * spin + 0.001 * torque * torque);
  // A uniform rod of unit mass and length, with the speed updated before the angle.
  const double sine = angle == observed_.angle ? observed_.sine : std::sin(angle);
  spin += kTimeStep * (1.5 * kGravity * sine + 3 * torque);
  spin = std::clamp(spin, -kMaxSpeed, kMaxSpeed);
  angle += kTimeStep * spin;
  observe(out);
}

EnvSpec Acrobot::spec() const {
  return {symmetric({1, 1, 1, 1, acrobot::kMaxSpeed1, acrobot::kMaxSpeed2}), Spec::categorical(3),
          500};
}

void Acrobot::reset(const ResetInput& in, EnvOutput& out) {
  for (double& value : state) value = in.rng.uniform(-0.1, 0.1);
  acrobot::observe(state, out);
}

void Acrobot::step(const StepInput& in, EnvOutput& out) {
  using namespace acrobot;
  const auto torque = static_cast<double>(in.action.index() - 1);
  const Vector4d now(state.data());
  // One step of fourth-order Runge-Kutta.
  const Vector4d k1 = derivative(now, torque);
  const Vector4d k2 = derivative(now + kTimeStep / 2 * k1, torque);
  const Vector4d k3 = derivative(now + kTimeStep / 2 * k2, torque);
  const Vector4d k4 = derivative(now + kTimeStep * k3, torque);
  const Vector4d next = now + kTimeStep / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  state = {wrap_angle(next[0]), wrap_angle(next[1]), std::clamp(next[2], -kMaxSpeed1, kMaxSpeed1),
           std::clamp(next[3], -kMaxSpeed2, kMaxSpeed2)};
  observe(state, out);
  out.terminated = -std::cos(state[0]) - std::cos(state[0] + state[1]) > 1;
  out.reward = out.terminated ? 0 : -1;
}

EnvSpec MountainCar::spec() const {
  return {mountain_car::observation_spec(), Spec::categorical(3), 200};
}

void MountainCar::reset(const ResetInput& in, EnvOutput& out) {
  mountain_car::start(state, in.rng, out);
}

void MountainCar::step(const StepInput& in, EnvOutput& out) {
  mountain_car::drive(state, 0.001 * static_cast<double>(in.action.index() - 1), 0.5, out);
  out.reward = -1;
}

EnvSpec MountainCarContinuous::spec() const {
  return {mountain_car::observation_spec(), symmetric({1}), 999};
}

void MountainCarContinuous::reset(const ResetInput& in, EnvOutput& out) {
  mountain_car::start(state, in.rng, out);
}

void MountainCarContinuous::step(const StepInput& in, EnvOutput& out) {
  const double force = in.action.values()[0];
  mountain_car::drive(state, 0.0015 * std::clamp(force, -1.0, 1.0), 0.45, out);
  // As in Gymnasium, the cost is of the unclipped force and the state is kept in float32.
  out.reward = (out.terminated ? 100 : 0) - 0.1 * force * force;
  for (double& value : state) value = static_cast<float>(value);
}

}  // namespace wick
