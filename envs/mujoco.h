#pragma once
#include <wick/version.h>

#if WICK_HAS_MUJOCO
#include <wick/envs/env.h>

#include <mujoco/mujoco.h>

#include <filesystem>
#include <memory>

namespace wick {

/// Compiles an MJCF file, or throws MuJoCo's objection. Any number of environments can share the
/// model, as long as none changes it. The plugins that come with MuJoCo are loaded if it needs
/// them.
std::shared_ptr<mjModel> load_mjcf(const std::filesystem::path& path);
/// The same for MJCF text.
std::shared_ptr<mjModel> parse_mjcf(const std::string& text);

struct MujocoOptions {
  int64_t frame_skip = 1;            // Calls of mj_step for each action.
  int64_t max_episode_steps = 1000;  // 0 means no limit.
};

/// A task on a MuJoCo model. Derive from it and define `score`. By default, the action is `ctrl`
/// and the observation is `qpos` followed by `qvel`; override `spec` along with either.
///
/// An episode whose simulation blows up is discarded. MuJoCo's errors are thrown, also from the
/// calls that your overrides make.
class MujocoEnv : public Env, public Stateful {
 public:
  explicit MujocoEnv(std::shared_ptr<const mjModel> model, const MujocoOptions& options = {});

  const mjModel& model() const { return *model_; }
  mjData& data() { return *data_; }
  const mjData& data() const { return *data_; }
  std::span<double> qpos() { return {data_->qpos, static_cast<size_t>(model_->nq)}; }
  std::span<double> qvel() { return {data_->qvel, static_cast<size_t>(model_->nv)}; }
  /// Simulated seconds in a step.
  double dt() const { return model_->opt.timestep * static_cast<double>(options_.frame_skip); }

  EnvSpec spec() const override;
  void reset(const ResetInput& in, EnvOutput& out) final;
  void step(const StepInput& in, EnvOutput& out) final;
  /// Everything that mj_step reads. An override adds the task's own variables, and calls this.
  void expose(State& state) override;

 protected:
  /// Moves the model from its default pose to the episode's start. mj_forward follows.
  virtual void start(const ResetInput& /*in*/) {}
  /// Applies the action. Read no derived field of mjData here, such as `xpos` or `sensordata`:
  /// those are not saved. Keep what you need of them in `observe`, and expose it.
  virtual void act(const StepInput& in);
  /// Writes the observation, after a reset and after each step.
  virtual void observe(EnvOutput& out);
  /// Sets the step's reward, and whether the episode ends.
  virtual void score(const StepInput& in, EnvOutput& out) = 0;

 private:
  /// Returns false if the simulation blew up.
  bool simulate();

  std::shared_ptr<const mjModel> model_;
  MujocoOptions options_;
  std::unique_ptr<mjData, void (*)(mjData*)> data_;
};

}  // namespace wick
#endif
