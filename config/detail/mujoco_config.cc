// From a config to the MuJoCo tasks.
#include <wick/config/detail/built_in.h>
#include <wick/envs/locomotion.h>

namespace wick::detail {
namespace {

#if WICK_HAS_MUJOCO
template <class Task>
EnvBatchFactory read_locomotion(const Config& env) {
  std::string file, python;
  env.read_path("model", file);
  env.read_path("python", python, true);
  if (!env.has_value("model")) {
    try {
      file = gymnasium_model(Task::kModelFile, python);
    } catch (const c10::Error& error) {
      env.fail("python", error.msg() + " Or set env.model to a copy of " + Task::kModelFile + ".");
    }
  }
  const std::shared_ptr<const mjModel> model =
      blaming(env, "model", [&] { return load_mjcf(file); });
  return [model](const EnvBatchOptions& batch) { return make_envs<Task>(batch, model); };
}
#else
class Hopper;
class HalfCheetah;
class Walker2d;

template <class Task>
EnvBatchFactory read_locomotion(const Config& env) {
  env.fail("name",
           "this task needs MuJoCo, and Wick was built without it. Install MuJoCo, and configure "
           "with -DWICK_WITH_MUJOCO=ON.");
}
#endif

}  // namespace

void add_mujoco_envs(Registry& registry) {
  const std::string needs = WICK_HAS_MUJOCO ? "; MuJoCo" : "; needs MuJoCo, which this build lacks";
  registry.add_env("Hopper-v5", "11 observations; 3 torques" + needs, read_locomotion<Hopper>);
  registry.add_env("HalfCheetah-v5", "17 observations; 6 torques" + needs,
                   read_locomotion<HalfCheetah>);
  registry.add_env("Walker2d-v5", "17 observations; 6 torques" + needs, read_locomotion<Walker2d>);
}

}  // namespace wick::detail
