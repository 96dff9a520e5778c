// How often the host waits for a device.
#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

namespace wick {
namespace {

TensorDict mixed_leaves() {
  return {{{"flag", torch::tensor({true, false, true})},
           {"wide", torch::tensor({0.1, 0.2, 0.3}, torch::kDouble)},
           {"turned", torch::arange(6.0).view({2, 3}).t()},
           {"none", torch::zeros({3, 0})},
           {"count", torch::tensor({1L << 40, 2L, 3L}, torch::kLong)}},
          {3}};
}

TEST(Traffic, ATensorDictGoesUpWithoutAWaitAndComesDownInOne) {
  const torch::Device device = test::devices().at(1);
  const TensorDict source = mixed_leaves().exclude({"none"});
  TensorDict there, back;
  const test::Traffic up = test::traffic_of([&] { there = source.to(device); });
  EXPECT_EQ(up.waits, 0);
  EXPECT_LE(up.uploads, 1);
  source.at("wide").zero_();
  EXPECT_EQ(test::traffic_of([&] { back = there.to(Device()); }).waits, 1);
  for (const auto& [key, leaf] : mixed_leaves().exclude({"none"})) {
    EXPECT_EQ(there.at(key).device(), device);
    EXPECT_TRUE(back.at(key).equal(leaf)) << key;
  }
  EXPECT_FALSE(there.at("flag").is_alias_of(there.at("wide")));
  EXPECT_EQ(mixed_leaves().to(device).to(Device()).at("none").size(0), 3);
}

TEST(Traffic, AMoveKeepsGradients) {
  const torch::Tensor x = torch::ones({2}).requires_grad_();
  const TensorDict there =
      TensorDict({{"a", 3 * x}, {"b", torch::ones({2})}, {"c", torch::ones({2})}}, {2})
          .to(test::devices().at(1));
  there.at("a").sum().backward();
  EXPECT_TRUE(test::close(x.grad(), {3.0, 3.0}));
}

TEST(Traffic, APlainUploadCountsAsAWait) {
  const torch::Device device = test::devices().at(1);
  EXPECT_EQ(test::traffic_of([&] { torch::ones({3}).to(device); }).waits, 1);
  EXPECT_EQ(test::traffic_of([&] { to_device(torch::ones({3}), device); }).waits, 0);
}

/// What ten iterations of the config's trainer ask of the device, once it is under way.
test::Traffic traffic_of_training(const std::string& config, std::shared_ptr<BatchedEnv> envs) {
  const std::vector<std::string> overrides = {"device=" + test::devices().at(1).str(),
                                              "total_frames=1e6", "log.every_frames=1e6"};
  AgentSetup setup = make_agent(parse_config(config, overrides), envs->spec());
  const auto trainer = make_trainer({.training = std::move(envs)}, std::move(setup));
  const auto iterate_ten_times = [&] {
    for (int i = 0; i < 10; ++i) trainer->advance();
  };
  trainer->begin();
  iterate_ten_times();
  const test::Traffic traffic = test::traffic_of(iterate_ten_times);
  EXPECT_GE(trainer->learner().updates(), 10);
  return traffic;
}

constexpr const char* kTrafficPpo = R"(
env: {normalize_observations: true}
network: {hidden: [8]}
loss: {name: clip_ppo, normalize_advantage: true}
trainer: {steps: 4, epochs: 2, minibatch_size: 16}
optimizer: {lr: {start: 1e-3, end: 0}, max_grad_norm: 0.5}
)";
constexpr const char* kTrafficSac = R"(
network: {hidden: [8]}
loss: {name: sac}
trainer: {steps: 1, warmup_frames: 4, updates_per_frame: 1, batch_size: 8}
)";

TEST(Traffic, PPOOnATensorEnvironmentWaitsOnlyForEachBatchOfEpisodeEnds) {
  const EnvBatchOptions eight{
      .num_envs = 8, .max_episode_steps = 3, .device = test::devices().at(1)};
  EXPECT_EQ(traffic_of_training(kTrafficPpo, std::make_shared<TensorCartPole>(eight)).waits, 10);
  const auto transformed = std::make_shared<TransformedEnv>(
      std::make_shared<FrameStack>(std::make_shared<TensorPendulum>(eight), 2),
      TransformedEnv::Transforms{std::make_shared<NormalizeObservation>(),
                                 std::make_shared<ClipObservation>(5),
                                 std::make_shared<NormalizeReward>(),
                                 std::make_shared<ClipReward>(5), std::make_shared<ScaleAction>()});
  EXPECT_EQ(traffic_of_training(kTrafficPpo, transformed).waits, 10);
}

TEST(Traffic, WithHostEnvironmentsAStepWaitsOnce) {
  EXPECT_EQ(traffic_of_training(kTrafficPpo, make_envs<Pendulum>({.num_envs = 8})).waits, 10 * 4);
  for (const char* replay : {"", "replay: {device: cpu}", "replay: {n_step: 3}"}) {
    SCOPED_TRACE(replay);
    const test::Traffic traffic =
        traffic_of_training(std::string(kTrafficSac) + replay, make_envs<Pendulum>({}));
    EXPECT_EQ(traffic.waits, 10);
    if (test::has_sim()) EXPECT_EQ(traffic.reads, 10);
  }
}

TEST(Traffic, AnUpdateFromUniformReplayNeverWaits) {
  const auto envs = make_envs<Pendulum>({});
  const torch::Device device = test::devices().at(1);
  const AgentSetup setup =
      make_agent(parse_config(kTrafficSac, {"device=" + device.str()}), envs->spec());
  for (const torch::Device storage : test::devices()) {
    ReplayBuffer replay({.capacity = 20, .device = Device(storage)});
    replay.extend(Collector(envs, setup.agent.policy, {.steps = 20}).collect());
    Learner learner(setup.agent.loss, setup.run.learner);
    const auto update = [&] { learner.update(replay.sample(8).to(device)); };
    for (int i = 0; i < 2; ++i) update();
    const test::Traffic traffic = test::traffic_of(update);
    EXPECT_EQ(traffic.waits, 0);
    EXPECT_LE(traffic.uploads, 2);  // The batch or its indices, and the noise.
  }
}

TEST(Traffic, RanksShareTheirGradientsInOneBuffer) {
  const auto envs = make_envs<Pendulum>({});
  const Config config = parse_config(kTrafficSac, {"device=" + test::devices().at(1).str()});
  const AgentSetup setup = make_agent(config, envs->spec());
  const TensorDict batch = Collector(envs, setup.agent.policy, {.steps = 8}).collect();

  struct Twins final : Communicator {
    int rank() const override { return 0; }
    int size() const override { return 2; }
    void sum(std::span<float> values) override {
      for (float& value : values) value *= 2;
    }
    void sum(std::span<double> values) override {
      for (double& value : values) value *= 2;
    }
    std::vector<std::string> gather(const std::string& text) override { return {text, text}; }
  } twins;
  const CommunicatorScope together(twins);
  Learner learner(setup.agent.loss, setup.run.learner);
  for (int i = 0; i < 2; ++i) learner.update(batch);
  EXPECT_EQ(test::traffic_of([&] { learner.update(batch); }).waits, 1);
}

}  // namespace
}  // namespace wick
