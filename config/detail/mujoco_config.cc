// From a config to the MuJoCo tasks.
#include <wick/config/detail/built_in.h>
#include <wick/envs/locomotion.h>

namespace wick::detail {
namespace {

struct LocomotionKeys {
  std::string model, python;

  Fields fields() {
    return {Field("model", model,
                  "An MJCF file to use instead of Gymnasium's, with no need for Python.")
                .text_as(Field::Text::kPath),
            Field("python", python, "The Python whose Gymnasium has the model.")
                .text_as(Field::Text::kPathOrName)
                .by_default("$WICK_GYM_PYTHON, or python3")};
  }
};

#if WICK_HAS_MUJOCO
template <class Task>
EnvBatchFactory read_locomotion(const Config& env) {
  LocomotionKeys keys;
  env.read(keys.fields());
  std::string file = keys.model;
  if (!env.has_value("model")) {
    try {
      file = gymnasium_model(Task::kModelFile, keys.python);
    } catch (const c10::Error& error) {
      env.fail("python", error.msg() + " Or set env.model to a copy of " + Task::kModelFile + ".");
    }
  }
  const std::shared_ptr<const mjModel> model =
      report_errors_at(env, "model", [&] { return load_mjcf(file); });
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
  const std::vector<OptionInfo> options = describe_options<LocomotionKeys>();
  registry.add_env("Hopper-v5", "11 observations; 3 torques" + needs, read_locomotion<Hopper>,
                   options);
  registry.add_env("HalfCheetah-v5", "17 observations; 6 torques" + needs,
                   read_locomotion<HalfCheetah>, options);
  registry.add_env("Walker2d-v5", "17 observations; 6 torques" + needs, read_locomotion<Walker2d>,
                   options);
}

}  // namespace wick::detail
