#include <wick/envs/locomotion.h>

#if WICK_HAS_MUJOCO
#include <wick/envs/detail/python.h>

#include <algorithm>
#include <cmath>

namespace wick {

std::filesystem::path gymnasium_model(const std::string& file, const std::string& python) {
  return detail::gymnasium_folder(python) / "envs" / "mujoco" / "assets" / file;
}

namespace detail {

Locomotion::Locomotion(std::shared_ptr<const mjModel> model, const Constants& constants)
    : MujocoEnv(std::move(model), {.frame_skip = constants.frame_skip}), constants_(constants) {
  TORCH_CHECK_VALUE(qpos().size() >= 3, "This task needs a model whose first three coordinates ",
                    "are x, height and pitch, found only ", qpos().size(), ".");
}

EnvSpec Locomotion::spec() const {
  EnvSpec spec = MujocoEnv::spec();
  spec.observation = Spec::unbounded({model().nq - 1 + model().nv});
  return spec;
}

void Locomotion::start(const ResetInput& in) {
  const double noise = constants_.start_noise;
  for (double& position : qpos()) position += in.rng.uniform(-noise, noise);
  for (double& speed : qvel()) {
    speed = noise * (constants_.normal_start_speeds ? in.rng.normal() : in.rng.uniform(-1, 1));
  }
}

void Locomotion::act(const StepInput& in) {
  x_before_ = qpos()[0];
  MujocoEnv::act(in);
}

void Locomotion::observe(EnvOutput& out) {
  const double limit = constants_.max_observed_speed;
  float* next = out.observation().data();
  for (const double position : qpos().subspan(1)) *next++ = static_cast<float>(position);
  for (const double speed : qvel()) *next++ = static_cast<float>(std::clamp(speed, -limit, limit));
}

void Locomotion::score(const StepInput& in, EnvOutput& out) {
  const double x_velocity = (qpos()[0] - x_before_) / dt();
  double control_cost = 0;
  for (const double torque : in.action.values())
    control_cost += constants_.control_weight * torque * torque;
  out.terminated = !is_healthy();
  out.reward = x_velocity + (out.terminated ? 0 : constants_.healthy_reward) - control_cost;
  out.log("x_velocity", x_velocity);
  out.log("control_cost", control_cost);
}

}  // namespace detail

Hopper::Hopper(std::shared_ptr<const mjModel> model) : Locomotion(std::move(model), {}) {}

bool Hopper::is_healthy() {
  const auto is_moderate = [](double value) { return std::abs(value) < 100; };
  const double height = qpos()[1], pitch = qpos()[2];
  return height > 0.7 && std::abs(pitch) < 0.2 &&
         std::ranges::all_of(qpos().subspan(2), is_moderate) &&
         std::ranges::all_of(qvel(), is_moderate);
}

Walker2d::Walker2d(std::shared_ptr<const mjModel> model) : Locomotion(std::move(model), {}) {}

bool Walker2d::is_healthy() {
  const double height = qpos()[1], pitch = qpos()[2];
  return height > 0.8 && height < 2 && std::abs(pitch) < 1;
}

HalfCheetah::HalfCheetah(std::shared_ptr<const mjModel> model)
    : Locomotion(std::move(model), {.frame_skip = 5,
                                    .control_weight = 0.1,
                                    .healthy_reward = 0,
                                    .max_observed_speed = HUGE_VAL,
                                    .start_noise = 0.1,
                                    .normal_start_speeds = true}) {}

}  // namespace wick
#endif
