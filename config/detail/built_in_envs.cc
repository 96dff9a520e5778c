#include <wick/config/detail/built_in.h>
#include <wick/envs/classic_control.h>
#include <wick/envs/small_tasks.h>

namespace wick::detail {
namespace {

template <class E, class... Options>
void add_described(Registry& registry, const char* name) {
  const EnvSpec spec = E().spec();
  registry.add_env<E, Options...>(name, c10::str(spec.observation.begin()->spec.numel(),
                                                 " observations; action ", spec.action));
}

}  // namespace

void add_built_in_envs(Registry& registry) {
  add_described<CartPole, VelocityOptions>(registry, "CartPole-v1");
  add_described<Pendulum, VelocityOptions>(registry, "Pendulum-v1");
  add_described<Acrobot>(registry, "Acrobot-v1");
  add_described<MountainCar>(registry, "MountainCar-v0");
  add_described<MountainCarContinuous>(registry, "MountainCarContinuous-v0");
  registry.add_env<Catch>("Catch-v0", "a 12 × 12 image; 3 actions");
  registry.add_env<Recall>("Recall-v0", "named observations and a mask; 4 actions; needs memory");
  add_mujoco_envs(registry);
  add_gym_envs(registry);
}

}  // namespace wick::detail
