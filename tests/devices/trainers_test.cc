#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Six steps of two counters whose episodes end at 4.
NamedTensors counted_steps(std::shared_ptr<BatchedEnv> envs, torch::Device policy_device,
                           std::optional<Device> storage) {
  Rng rng(1);
  const auto policy = categorical_actor(mlp({.in = 1, .out = 2, .hidden = {4}}, rng));
  policy->to(policy_device);
  Collector collector(std::move(envs), policy, {.steps = 6, .storage_device = storage});
  NamedTensors all;
  for (const auto& [key, leaf] : collector.collect()) all[key.str()] = leaf;
  const EpisodeStats episodes = summarize(collector.take_episodes());
  EXPECT_EQ(episodes.episodes, 4);
  EXPECT_DOUBLE_EQ(episodes.return_mean, 2.0 + 3.0 + 4.0);
  return all;
}

TEST(CollectorsOnDevices, GiveTheSameBatchInEveryMixedSetUp) {
  const FastPathScope reference(false);
  const NamedTensors expected =
      counted_steps(std::make_shared<test::TensorCounter>(2, 4), torch::kCPU, std::nullopt);
  EXPECT_TRUE(test::close(expected.at("observation")[1], {1.0, 2.0, 3.0, 1.0, 2.0, 3.0}));

  // Without a device, the environments are plain ones and the storage is the default.
  std::vector<std::optional<Device>> places(1);
  for (const torch::Device device : test::devices()) places.emplace_back(Device(device));
  for (const std::optional<Device>& home : places) {
    for (const torch::Device policy : test::devices()) {
      for (const std::optional<Device>& storage : places) {
        SCOPED_TRACE(c10::str("environments: ", home ? home->get().str() : "plain", ", policy: ",
                              policy, ", storage: ", storage ? storage->get().str() : "default"));
        std::shared_ptr<BatchedEnv> envs = test::counters(2, {.ends = {4, 4}});
        if (home) envs = std::make_shared<test::TensorCounter>(2, 4, home->get());
        const NamedTensors actual = counted_steps(envs, policy, storage);
        EXPECT_TRUE(test::all_close(actual, expected));
        const torch::Device wanted = storage ? storage->get() : policy;
        for (const auto& [key, leaf] : actual) EXPECT_EQ(leaf.device(), wanted) << key;
      }
    }
  }
}

enum class Method { kPpo, kDqn, kSac };

/// 256 frames in gear 1. Unlike Adam, SGD does not magnify rounding errors in small gradients.
struct DeviceRun {
  DeviceRun(Method method, torch::Device device, torch::Device storage,
            const std::filesystem::path& folder = {}) {
    RunOptions run{
        .total_frames = 256, .fast_path = false, .eval = {.episodes = 2}, .folder = folder};
    run.learner.update.optimizer = SGDOptions{.lr = 0.01, .momentum = 0.5};
    run.learner.update.max_grad_norm = 1.0;
    const EnvBatchOptions eight{.num_envs = 8, .max_episode_steps = 10};
    const Environments envs{.training = method == Method::kSac ? make_envs<Pendulum>(eight)
                                                               : make_envs<CartPole>(eight)};
    const Agent agent = make_agent(method, device, envs.training->spec().action);
    loss = agent.loss;
    if (method == Method::kPpo) {
      const OnPolicyOptions passes{.steps = 8, .epochs = 2, .minibatch_size = 32};
      trainer = std::make_unique<OnPolicyTrainer>(envs, agent, passes, run);
    } else {
      OffPolicyOptions pace{
          .steps = 4, .warmup_frames = 64, .updates_per_frame = 0.0625, .batch_size = 16};
      pace.replay.capacity = 200;
      pace.replay.device = Device(storage);
      if (method == Method::kDqn) {
        pace.replay.n_step = 2;
        pace.replay.priority = PriorityOptions();
      }
      auto off_policy = std::make_unique<OffPolicyTrainer>(envs, agent, pace, run);
      replay = &off_policy->replay();
      trainer = std::move(off_policy);
    }
  }

  static Agent make_agent(Method method, torch::Device device, const Spec& action) {
    const DeviceScope scope(device);
    Rng rng(1);
    const auto net = [&](int64_t in, int64_t out) {
      return mlp({.in = in, .out = out, .hidden = {8}}, rng);
    };
    if (method == Method::kSac) {
      const auto actor = tanh_normal_actor(net(3, 2), action);
      const Critics critics = {q_critic(net(4, 1)), q_critic(net(4, 1))};
      return {.loss = std::make_shared<SACLoss>(actor, critics), .policy = actor};
    }
    if (method == Method::kDqn) {
      const auto actor = q_actor(net(4, 2));
      return {.loss = std::make_shared<DQNLoss>(actor, DQNOptions{.target = {.period = 4}}),
              .policy = actor,
              .explorer = std::make_shared<EpsilonGreedy>(actor, action)};
    }
    const auto scaler = keyed(std::make_shared<Normalizer>(4), {"observation"}, {"scaled"});
    const auto actor = categorical_actor(sequence({scaler, keyed(net(4, 2), {"scaled"}, {"pi"})}));
    const auto critic = value_critic(sequence({scaler, keyed(net(4, 1), {"scaled"}, {"v"})}));
    return {.loss = std::make_shared<ClipPPOLoss>(actor, critic),
            .policy = actor,
            .estimator = std::make_shared<GAE>(critic)};
  }

  std::shared_ptr<LossModule> loss;
  std::unique_ptr<Trainer> trainer;
  ReplayBuffer* replay = nullptr;
};

void expect_trains_as_on_the_cpu(Method method, int64_t updates) {
  NamedTensors expected;
  for (const torch::Device device : test::devices()) {
    for (const torch::Device storage : test::devices()) {
      if (method == Method::kPpo && storage != device) continue;
      SCOPED_TRACE(device.str() + ", storage on " + storage.str());
      const DeviceRun run(method, device, storage);
      const Summary summary = run.trainer->train();
      EXPECT_EQ(summary.frames, 256);
      EXPECT_EQ(summary.updates, updates);
      EXPECT_GE(summary.evaluation.episodes, 2);
      if (expected.empty()) expected = state_dict(*run.loss);
      EXPECT_TRUE(test::all_close(state_dict(*run.loss), expected, 1e-3));
      for (const torch::Tensor& own : parameters_and_buffers(*run.loss)) {
        EXPECT_EQ(own.device(), device);
      }
      if (run.replay) {
        EXPECT_EQ(run.replay->steps().at("observation").device(), storage);
      }
    }
  }
}

// 4 batches of 2 epochs of 2 minibatches; and (256 - 64) / 16.
TEST(TrainersOnDevices, PPOLearnsAsOnTheCpu) { expect_trains_as_on_the_cpu(Method::kPpo, 16); }
TEST(TrainersOnDevices, DQNLearnsAsOnTheCpu) { expect_trains_as_on_the_cpu(Method::kDqn, 12); }
TEST(TrainersOnDevices, SACLearnsAsOnTheCpu) { expect_trains_as_on_the_cpu(Method::kSac, 12); }

void expect_resumes_anywhere(Method method) {
  const DeviceRun unbroken(method, torch::kCPU, torch::kCPU);
  unbroken.trainer->train();
  for (const torch::Device from : test::devices()) {
    const torch::Device to = test::devices().at(from.is_cpu() ? 1 : 0);
    SCOPED_TRACE(from.str() + " to " + to.str());
    const test::TempDir temp;
    NamedTensors saved;
    {
      const DeviceRun first(method, from, from, temp / "run");
      first.trainer->should_stop = [&] { return first.trainer->frames() >= 128; };
      ASSERT_TRUE(first.trainer->train().stopped);
      saved = state_dict(*first.trainer);
    }
    std::string notes;
    const DeviceRun second(method, to, to, temp / "run");
    second.trainer->on_note = [&](const std::string& line) { notes += line + "\n"; };
    second.trainer->resume();
    NamedTensors loaded = state_dict(*second.trainer);
    const std::string generator =
        "libtorch." + c10::DeviceTypeName(test::devices()[1].type(), true);
    EXPECT_EQ((from.is_cpu() ? loaded : saved).erase(generator), 1);
    EXPECT_TRUE(test::all_close(loaded, saved, 0));
    const std::string reason = "inexact from here: it was saved on " + from.str();
    EXPECT_NE(notes.find(reason), std::string::npos) << notes;
    EXPECT_NE(notes.find("now on " + to.str()), std::string::npos) << notes;

    EXPECT_EQ(second.trainer->train().frames, 256);
    EXPECT_TRUE(test::all_close(state_dict(*second.loss), state_dict(*unbroken.loss), 1e-3));
    for (const torch::Tensor& own : parameters_and_buffers(*second.loss)) {
      EXPECT_EQ(own.device(), to);
    }
    if (second.replay) {
      EXPECT_EQ(second.replay->steps().at("observation").device(), to);
    }
  }
}

TEST(TrainersOnDevices, PPOResumesOnAnotherDevice) { expect_resumes_anywhere(Method::kPpo); }
TEST(TrainersOnDevices, DQNResumesOnAnotherDevice) { expect_resumes_anywhere(Method::kDqn); }
TEST(TrainersOnDevices, SACResumesOnAnotherDevice) { expect_resumes_anywhere(Method::kSac); }

TEST(TrainersOnDevices, ACheckpointHasTheDevicesGenerator) {
  const torch::Device device = test::devices().at(1);
  const auto draw = [&] { return torch::rand({4}, torch::device(device)); };
  const test::TempDir temp;
  DeviceRun(Method::kPpo, device, device, temp / "run").trainer->train();
  const torch::Tensor next = draw();
  EXPECT_FALSE(test::close(draw(), next));
  DeviceRun(Method::kPpo, device, device, temp / "run").trainer->resume();
  EXPECT_TRUE(test::close(draw(), next, 0));
}

TEST(CollectorsOnDevices, WorkersActOnTheCpuWithTheWeightsOfADevice) {
  const torch::Device device = test::devices().at(1);
  const auto layer = std::make_shared<Linear>(torch::zeros({2, 4}), torch::tensor({50.0F, 0.0F}));
  const auto policy = categorical_actor(layer);
  policy->to(device);
  AsyncCollector collector([](const EnvBatchOptions& own) { return make_envs<CartPole>(own); },
                           policy, {.steps = 8, .max_lag = 0, .device = Device("cpu")});
  EXPECT_TRUE(collector.collect().at("action").eq(0).all().item<bool>());

  layer->bias().detach().neg_();
  TensorDict batch;
  EXPECT_EQ(test::traffic_of([&] { batch = collector.collect(); }).waits, 1);
  EXPECT_TRUE(batch.at("action").is_cpu());
  EXPECT_TRUE(batch.at("action").eq(1).all().item<bool>());
}

}  // namespace
}  // namespace wick
