#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Each step starts from the state of the plain task, which is held to Gymnasium's numbers.
template <class Plain, class Tensors>
void expect_steps_as_the_plain_task(int64_t limit) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const EnvBatchOptions options{.num_envs = 16, .max_episode_steps = limit, .device = device};
    const std::shared_ptr<BatchedEnv> plain = make_envs<Plain>(options);
    Tensors tensors(options);
    EXPECT_EQ(tensors.spec().observation, plain->spec().observation);
    EXPECT_EQ(tensors.spec().action, plain->spec().action);
    Rng rng(1);
    torch::Tensor done = torch::ones({16}, torch::kBool);
    int64_t truncations = 0;
    for (int t = 0; t < 80; ++t) {
      plain->reset(done);
      tensors.reset(done);
      for (int64_t i = 0; const Plain* env : find_envs<Plain>(*plain))
        tensors.state[i++].copy_(at::tensor(c10::ArrayRef<double>(env->state), torch::kDouble));
      torch::Tensor action = plain->spec().action.rand({16}, rng);
      if (action.is_floating_point()) action *= 1.5;  // Some are beyond the bounds.
      const TensorDict expected = plain->step(action), actual = tensors.step(action);
      for (const auto& [key, leaf] : actual) {
        EXPECT_EQ(leaf.device(), device);
        EXPECT_TRUE(test::close(leaf.flatten(), expected.at(key).flatten(), 1e-4)) << key;
      }
      done = (expected.at("terminated") | expected.at("truncated")).squeeze(1);
      truncations += expected.at("truncated").sum().item<int64_t>();
    }
    EXPECT_GT(truncations, 0);
  }
}

TEST(TensorTasks, CartPoleStepsAsThePlainOne) {
  expect_steps_as_the_plain_task<CartPole, TensorCartPole>(20);
}
TEST(TensorTasks, PendulumStepsAsThePlainOne) {
  expect_steps_as_the_plain_task<Pendulum, TensorPendulum>(60);
}

TEST(TensorTasks, StartsFillTheirRangesAndLeaveOtherRowsAlone) {
  TensorPendulum envs({.num_envs = 4096});
  envs.reset_all();
  const torch::Tensor first = envs.state.clone();
  EXPECT_TRUE(test::close(first.amax(0), {std::numbers::pi, 1.0}, 0.01));
  EXPECT_TRUE(test::close(first.amin(0), {-std::numbers::pi, -1.0}, 0.01));
  const torch::Tensor odd = torch::arange(4096).remainder(2).eq(1);
  envs.reset(odd);
  EXPECT_TRUE(envs.state.ne(first).any(1).equal(odd));
}

NamedTensors three_batches(const std::shared_ptr<BatchedEnv>& envs) {
  Collector collector(envs, std::make_shared<RandomPolicy>(envs->spec().action), {.steps = 4});
  NamedTensors all;
  for (int i = 0; i < 3; ++i) {
    for (const auto& [key, leaf] : collector.collect()) all[c10::str(i, " ", key)] = leaf;
  }
  all["returns"] = at::tensor(summarize(collector.take_episodes()).returns, torch::kDouble);
  return all;
}

std::shared_ptr<BatchedEnv> wrapped_pendulums(torch::Device device) {
  const EnvBatchOptions options{.num_envs = 3, .max_episode_steps = 5, .device = device};
  const auto transformed = std::make_shared<TransformedEnv>(
      std::make_shared<TensorPendulum>(options),
      TransformedEnv::Transforms{
          std::make_shared<ClipAction>(), std::make_shared<ScaleAction>(0, 1),
          std::make_shared<ClipObservation>(0.7), std::make_shared<NormalizeReward>(0.9),
          std::make_shared<ClipReward>(1.5)});
  return std::make_shared<FrameStack>(transformed, 3);
}

TEST(EnvsOnDevices, WrappersStayThereAndGiveTheStepsOfTheHost) {
  const torch::Device device = test::devices().at(1);
  const auto host = wrapped_pendulums(torch::kCPU), there = wrapped_pendulums(device);
  EXPECT_EQ(there->device(), device);
  EXPECT_TRUE(test::all_close(three_batches(there), three_batches(host), 1e-4));
}

TEST(EnvsOnDevices, WrappersGoOnFromAStateSavedOnAnyDevice) {
  for (const torch::Device from : test::devices()) {
    for (const torch::Device to : test::devices()) {
      SCOPED_TRACE(from.str() + " to " + to.str());
      const auto first = wrapped_pendulums(from), second = wrapped_pendulums(to);
      three_batches(first);
      load_state_dict(*second, state_dict(*first));
      const TensorDict expected = first->step(torch::ones({3, 1})),
                       actual = second->step(torch::ones({3, 1}));
      for (const char* key : {"observation", "reward", "truncated"})
        EXPECT_TRUE(test::close(actual.at(key).flatten(), expected.at(key).flatten(), 1e-4)) << key;
    }
  }
}

TEST(EnvsOnDevices, ObservationsAreNormalisedByAllThatWereCounted) {
  const torch::Device device = test::devices().at(1);
  const auto normalize = std::make_shared<NormalizeObservation>();
  TransformedEnv envs(std::make_shared<test::TensorCounter>(2, 0, device), {normalize});
  envs.reset_all();
  // 1, 1, 2 and 2 have a mean of 1.5 and a deviation of 0.5.
  EXPECT_TRUE(
      test::close(envs.step(torch::zeros({2}, torch::kLong)).at("observation"), {1.0, 1.0}));
  envs.reset(torch::tensor({true, false}));
  envs.set_evaluation(true);
  envs.step(torch::zeros({2}, torch::kLong));
  EXPECT_EQ(normalize->stats()->count(), 5);
  EXPECT_NEAR(normalize->stats()->mean(0), 1.4, 1e-12);
  EXPECT_NEAR(normalize->stats()->variance(0), 0.24, 1e-12);
}

TEST(EnvsOnDevices, RowsThatAreAllAlikeHaveNoVariance) {
  for (const int64_t rows : {3, 500, 1000}) {
    RunningStats stats(1);
    stats.update_on_device(torch::full({rows, 1}, 0.1, torch::device(test::devices().at(1))));
    EXPECT_EQ(stats.variance(0), 0) << rows;
  }
}

TEST(EnvsOnDevices, AStackOfFramesSavesTheSameStateEverywhere) {
  const auto stacks = [](torch::Device device) {
    return std::make_shared<FrameStack>(std::make_shared<test::TensorCounter>(1, 0, device), 2);
  };
  const auto host = stacks(torch::kCPU), there = stacks(test::devices().at(1));
  host->reset_all();
  host->step(torch::zeros({1}, torch::kLong));
  load_state_dict(*there, state_dict(*host));
  EXPECT_TRUE(
      test::close(there->step(torch::zeros({1}, torch::kLong)).at("observation"), {2.0, 3.0}));
}

TEST(EnvsOnDevices, AnOutlierIsRefusedWhenFaultsAreRaised) {
  const torch::Device device = test::devices().at(1);
  RunningStats stats(1);
  stats.update_on_device(torch::arange(20.0).view({20, 1}).to(device));
  EXPECT_NO_THROW(raise_faults());
  stats.update_on_device(torch::tensor({{1e30F}, {0.0F}}).to(device));
  EXPECT_TRUE(test::throws([] { raise_faults(); }, {"too large to be normalised"}));
}

TEST(EnvsOnDevices, ATransformOfTensorsAloneWorksOnAnyBatch) {
  struct Tripling final : TensorTransform {
    torch::Tensor rewards(const TensorTransformInput& /*in*/, torch::Tensor values) override {
      return 3 * values;
    }
  };
  std::vector<std::shared_ptr<BatchedEnv>> all = {test::counters(1, {.ends = {3}})};
  for (const torch::Device device : test::devices())
    all.push_back(std::make_shared<test::TensorCounter>(1, 3, device));
  for (const auto& inner : all) {
    const auto envs = std::make_shared<TransformedEnv>(
        inner,
        TransformedEnv::Transforms{std::make_shared<Tripling>(), std::make_shared<ClipReward>(8)});
    EXPECT_EQ(envs->device(), inner->device());
    Collector collector(envs, std::make_shared<RandomPolicy>(envs->spec().action), {.steps = 3});
    const TensorDict batch = collector.collect();
    EXPECT_TRUE(test::close(batch.at("observation"), {1.0, 2.0, 1.0}));
    EXPECT_TRUE(test::close(batch.at("next.reward"), {6.0, 8.0, 6.0}));
    EXPECT_DOUBLE_EQ(collector.take_episodes().at(0).total_reward, 2.0 + 3.0);
  }
  const TransformedEnv::Transforms mixed = {std::make_shared<Tripling>(),
                                            std::make_shared<Transform>()};
  EXPECT_TRUE(test::throws([&] { const TransformedEnv envs(all[0], mixed); },
                           {"TransformedEnv of its own"}));
}

TEST(TensorTasks, PassCheckEnv) {
  for (const torch::Device device : test::devices()) {
    EXPECT_NO_THROW(check_env(
        [](const EnvBatchOptions& batch) { return std::make_shared<TensorCartPole>(batch); },
        {.device = device}));
    EXPECT_NO_THROW(check_env(
        [](const EnvBatchOptions& batch) { return std::make_shared<TensorPendulum>(batch); },
        {.device = device}));
  }
}

TEST(EnvsOnDevices, ATransformWithoutATensorFormGetsThemOnTheHost) {
  struct Doubling final : Transform {
    void reward(const RewardInput& /*in*/, const HostEnvs::Rows& rows) override {
      for (float& reward : rows.reward) reward *= 2;
    }
  };
  const auto stacks = std::make_shared<FrameStack>(
      std::make_shared<test::TensorCounter>(1, 0, test::devices().at(1)), 2);
  TransformedEnv envs(stacks, {std::make_shared<Doubling>()});
  EXPECT_TRUE(envs.device().is_cpu());
  envs.reset_all();
  const TensorDict next = envs.step(torch::zeros({1}, torch::kLong));
  EXPECT_TRUE(test::close(next.at("observation"), {1.0, 2.0}));
  EXPECT_TRUE(test::close(next.at("reward"), {4.0}));

  stacks->step_rows();
  EXPECT_TRUE(test::close(stacks->rows().observation.at("observation"), {2.0, 3.0}));
}

}  // namespace
}  // namespace wick
