#include <wick/config/detail/built_in.h>
#include <wick/envs/bit_flip.h>
#include <wick/envs/board_games.h>
#include <wick/envs/classic_control.h>
#include <wick/envs/small_tasks.h>
#include <wick/envs/team_tasks.h>
#include <wick/envs/tensor_control.h>

namespace wick::detail {
namespace {

template <class E>
std::string summary_of() {
  const EnvSpec spec = E().spec();
  return c10::str(spec.observation.begin()->spec.numel(), " observations; action ", spec.action);
}

template <class E>
void add_described(Registry& registry, const std::string& name) {
  registry.add_env<E>(name, summary_of<E>());
}

/// The key is resolved only if it is given, so that a saved config still suits another env.name.
template <class E>
void add_with_velocity(Registry& registry, const std::string& name) {
  const auto read = [](const Config& env) -> EnvBatchFactory {
    VelocityOptions options;
    if (env.has("hide_velocity")) env.read(options.fields());
    return [options](const EnvBatchOptions& batch) { return make_envs<E>(batch, options); };
  };
  registry.add_env(name, summary_of<E>(), read, describe_options<VelocityOptions>());
}

EnvBatchFactory read_bit_flip(const Config& env) {
  BitFlipOptions options;
  env.read(options.fields());
  return [bits = options.bits](const EnvBatchOptions& batch) {
    return make_envs<BitFlip>(batch, BitFlipOptions{bits, batch.max_episode_steps});
  };
}

}  // namespace

void add_built_in_envs(Registry& registry) {
  add_with_velocity<CartPole>(registry, "CartPole-v1");
  add_with_velocity<Pendulum>(registry, "Pendulum-v1");
  add_described<Acrobot>(registry, "Acrobot-v1");
  add_described<MountainCar>(registry, "MountainCar-v0");
  add_described<MountainCarContinuous>(registry, "MountainCarContinuous-v0");
  registry.add_env<Catch>("Catch-v0", "a 12 × 12 image; 3 actions");
  registry.add_env<Recall>("Recall-v0", "named observations and a mask; 4 actions; needs memory");
  registry.add_env("BitFlip-v0", "a row of bits to match; has goals", read_bit_flip,
                   describe_options<BitFlipOptions>());
  registry.add_batched_env<TensorCartPole>("TensorCartPole-v1",
                                           "CartPole as tensors, on the run's device");
  registry.add_batched_env<TensorPendulum>("TensorPendulum-v1",
                                           "Pendulum as tensors, on the run's device");
  registry.add_env<TwoStepGame>("TwoStep-v0", "2 agents; the game in which QMIX beats VDN");
  registry.add_env<Spread, SpreadOptions>("Spread-v0",
                                          "a team covers as many landmarks; 5 actions");
  registry.add_env<TicTacToe>("TicTacToe-v0", "2 players take turns; 9 actions and a mask");
  registry.add_env<ConnectFour>("ConnectFour-v0", "2 players take turns; 7 actions and a mask");
  add_mujoco_envs(registry);
  add_gym_envs(registry);
}

}  // namespace wick::detail
