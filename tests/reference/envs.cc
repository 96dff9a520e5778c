#include <tests/reference/reference_file.h>
#include <tests/support/testing.h>
#include <wick/envs/classic_control.h>
#include <wick/envs/env_batch.h>

namespace wick {
namespace {

/// Each row is one step of an environment of its own.
template <class Task>
void check_recorded_steps(test::ReferenceFile& file) {
  const torch::Tensor before = file.tensor("in/state");
  const auto envs = make_envs<Task>({.num_envs = before.size(0)});
  EXPECT_EQ(envs->spec().max_episode_steps, file.integer("max_episode_steps"));
  envs->reset_all();

  std::vector<torch::Tensor> states;  // Views of each environment's own numbers.
  for (int64_t row = 0; row < before.size(0); ++row) {
    auto& state = dynamic_cast<Task&>((*envs)[row]).state;
    const auto size = static_cast<int64_t>(state.size());
    ASSERT_EQ(before.size(1), size);
    states.push_back(torch::from_blob(state.data(), {size}, torch::dtype(torch::kDouble)));
    states.back().copy_(before[row]);
  }

  const TensorDict outcome = envs->step(file.tensor("in/action"));
  EXPECT_FALSE(outcome.at("truncated").any().item<bool>());
  TensorDict results;
  results.set("next.state", torch::stack(states));
  for (const char* key : {"observation", "reward", "terminated"}) {
    results.set(Key("next") / key, outcome.at(key));
  }
  file.expect_outputs(results);
}

const test::ReferenceFamily kCartPoleFiles("CartPole-v1", check_recorded_steps<CartPole>);
const test::ReferenceFamily kPendulumFiles("Pendulum-v1", check_recorded_steps<Pendulum>);
const test::ReferenceFamily kAcrobotFiles("Acrobot-v1", check_recorded_steps<Acrobot>);
const test::ReferenceFamily kMountainCarFiles("MountainCar-v0", check_recorded_steps<MountainCar>);
const test::ReferenceFamily kMountainCarContinuousFiles(
    "MountainCarContinuous-v0", check_recorded_steps<MountainCarContinuous>);

}  // namespace
}  // namespace wick
