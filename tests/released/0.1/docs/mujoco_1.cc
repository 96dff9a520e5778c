#include <wick/envs/mujoco.h>
#include <wick/wick.h>

#if WICK_HAS_MUJOCO
class Slider : public wick::MujocoEnv {
 public:
  explicit Slider(std::shared_ptr<const mjModel> model)
      : MujocoEnv(std::move(model), {.frame_skip = 10, .max_episode_steps = 200}) {}

 private:
  void start(const wick::ResetInput& in) override { qpos()[0] = in.rng.uniform(-1, 1); }
  void score(const wick::StepInput&, wick::EnvOutput& out) override {
    out.reward = -std::abs(qpos()[0]);
    out.terminated = std::abs(qpos()[0]) > 2;
  }
};

int main() {
  const auto model = wick::parse_mjcf(R"(
    <mujoco>
      <worldbody>
        <body><joint name="rail" type="slide" axis="1 0 0"/><geom size="0.1" mass="1"/></body>
      </worldbody>
      <actuator><motor joint="rail" ctrlrange="-5 5"/></actuator>
    </mujoco>)");
  wick::check_env([&] { return std::make_unique<Slider>(model); });
  const auto envs = wick::make_envs<Slider>({.num_envs = 8}, model);  // Ready for a trainer.
}
#else
int main() {}
#endif
