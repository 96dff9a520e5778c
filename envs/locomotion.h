#pragma once
#include <wick/envs/mujoco.h>

#if WICK_HAS_MUJOCO
// Planar robots that learn to run, with the constants, limits and rewards of Gymnasium's v5.
namespace wick {

/// The path of one of the models in an installed Gymnasium, such as "hopper.xml". `python` is the
/// interpreter that has it; by default $WICK_GYM_PYTHON, or else python3.
std::filesystem::path gymnasium_model(const std::string& file, const std::string& python = {});

namespace detail {
/// What the tasks share. The model's first three coordinates are the torso's x, height and pitch.
/// The observation is `qpos` without x, then `qvel`, and the reward is
///   ẋ + healthy_reward · [healthy] - control_weight · |action|².
/// An episode terminates when the robot is not healthy.
class Locomotion : public MujocoEnv {
 public:
  EnvSpec spec() const override;

 protected:
  struct Constants {
    int64_t frame_skip = 4;
    double control_weight = 1e-3;
    double healthy_reward = 1;
    double max_observed_speed = 10;
    double start_noise = 5e-3;         // Half the width of uniform noise on qpos and qvel.
    bool normal_start_speeds = false;  // The noise on qvel is normal, with that deviation.
  };

  Locomotion(std::shared_ptr<const mjModel> model, const Constants& constants);
  virtual bool is_healthy() { return true; }

  void start(const ResetInput& in) override;
  void act(const StepInput& in) override;
  void observe(EnvOutput& out) override;
  void score(const StepInput& in, EnvOutput& out) override;

 private:
  Constants constants_;
  double x_before_ = 0;  // Set anew in each step, so it is not saved.
};
}  // namespace detail

/// Hopper-v5: one leg, with 11 observations and 3 torques.
class Hopper : public detail::Locomotion {
 public:
  static constexpr const char* kModelFile = "hopper.xml";
  explicit Hopper(std::shared_ptr<const mjModel> model);

 protected:
  bool is_healthy() override;
};

/// Walker2d-v5: two legs, with 17 observations and 6 torques.
class Walker2d : public detail::Locomotion {
 public:
  static constexpr const char* kModelFile = "walker2d_v5.xml";
  explicit Walker2d(std::shared_ptr<const mjModel> model);

 protected:
  bool is_healthy() override;
};

/// HalfCheetah-v5: 17 observations and 6 torques. It never terminates.
class HalfCheetah : public detail::Locomotion {
 public:
  static constexpr const char* kModelFile = "half_cheetah.xml";
  explicit HalfCheetah(std::shared_ptr<const mjModel> model);
};

}  // namespace wick
#endif
