#include <wick/trainers/off_policy.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

#include <algorithm>

namespace wick {
namespace {

/// A loss of one weight, whose td_error is the observation.
class EchoLoss final : public LossModule {
 public:
  EchoLoss() : weight_(register_parameter("weight", torch::zeros({1}))) {}
  TensorDict forward(const TensorDict& batch) override {
    TensorDict terms;
    terms.set("loss", weight_.sum());
    terms.set("td_error", batch.at("observation").flatten());
    return terms;
  }

 private:
  torch::Tensor weight_;
};

/// Its policy always takes the second of two actions.
Agent echo_agent() {
  const auto values = std::make_shared<Linear>(torch::zeros({2, 1}), torch::arange(2.0));
  return {.loss = std::make_shared<EchoLoss>(), .policy = q_actor(values)};
}

RunOptions replay_run(int64_t frames, uint64_t seed = 0) {
  return {.seed = seed, .total_frames = frames, .eval = {.episodes = 0}};
}

torch::Tensor flat_weights(const torch::nn::Module& module) {
  std::vector<torch::Tensor> parts;
  for (const torch::Tensor& part : module.parameters()) parts.push_back(part.detach().flatten());
  return torch::cat(parts);
}

/// The updates so far after each step of 3 environments, with 10 frames of warm-up.
std::vector<double> updates_at_ratio(double ratio) {
  RunOptions run = replay_run(30);
  run.log.every_frames = 1;
  OffPolicyTrainer trainer({.training = test::counters(3)}, echo_agent(),
                           {.warmup_frames = 10, .updates_per_frame = ratio, .batch_size = 2}, run);
  std::vector<double> updates;
  trainer.on_log = [&](const Metrics& row) { updates.push_back(row.at("updates")); };
  trainer.train();
  EXPECT_EQ(trainer.replay().size(), 30);
  return updates;
}

TEST(OffPolicyTrainer, UpdatesKeepToTheRatioAfterTheWarmUp) {
  // The frames past the warm-up are 0, 0, 0, 2, 5, 8, 11, 14, 17 and 20.
  EXPECT_EQ(updates_at_ratio(0.1), (std::vector<double>{0, 0, 0, 0, 0, 0, 1, 1, 1, 2}));
  EXPECT_EQ(updates_at_ratio(1), (std::vector<double>{0, 0, 0, 2, 5, 8, 11, 14, 17, 20}));
  EXPECT_EQ(updates_at_ratio(2.5), (std::vector<double>{0, 0, 0, 5, 12, 20, 27, 35, 42, 50}));
}

TEST(OffPolicyTrainer, OnlyTheWarmUpActsAtRandom) {
  std::vector<int64_t> actions;
  const auto record = [&](int64_t, const StepInput& in, EnvOutput&) {
    actions.push_back(in.action.index());
  };
  OffPolicyTrainer trainer({.training = test::counters(2, {.after_step = record})}, echo_agent(),
                           {.warmup_frames = 400, .batch_size = 2}, replay_run(440));
  trainer.train();
  ASSERT_EQ(actions.size(), 440U);
  const auto warm = actions.begin() + 400;
  EXPECT_NEAR(static_cast<double>(std::count(actions.begin(), warm, 1)), 200, 40);
  EXPECT_EQ(std::count(warm, actions.end(), 1), 40);
}

TEST(OffPolicyTrainer, PrioritiesComeFromTdError) {
  OffPolicyOptions options{.warmup_frames = 3, .batch_size = 256};
  options.replay.priority = PriorityOptions{.alpha = 1, .eps = 0};
  OffPolicyTrainer trainer({.training = test::counters(1)}, echo_agent(), options, replay_run(4));
  EXPECT_EQ(trainer.train().updates, 1);  // Its batch has all of the observations 1 to 4.
  for (int slot = 0; slot < 4; ++slot) {
    EXPECT_NEAR(trainer.replay().probability(slot), 0.1 * (slot + 1), 1e-9);
  }
}

TEST(OffPolicyTrainer, PrioritiesStayWithTheirStepsWhenAHookSamples) {
  struct Sampling final : Hook {
    void before_estimate(TrainingRun& run, TensorDict& /*batch*/) override {
      dynamic_cast<OffPolicyTrainer&>(run).replay().sample(256);
    }
  };
  OffPolicyOptions options{.warmup_frames = 3, .batch_size = 256};
  options.replay.priority = PriorityOptions{.alpha = 1, .eps = 0};
  Agent agent = echo_agent();
  agent.hooks.add("sampling", std::make_shared<Sampling>());
  OffPolicyTrainer trainer({.training = test::counters(1)}, agent, options, replay_run(4));
  trainer.train();
  for (int slot = 0; slot < 4; ++slot)
    EXPECT_NEAR(trainer.replay().probability(slot), 0.1 * (slot + 1), 1e-9);
}

TEST(OffPolicyTrainer, AdvanceRepeatsAnInterruptedEvaluationAndGoesOn) {
  RunOptions run = replay_run(12);
  run.eval = {.episodes = 0, .every_frames = 4, .periodic_episodes = 1};
  const auto short_episodes = [] { return test::counters(1, {.ends = {3}}); };
  OffPolicyTrainer trainer({short_episodes(), short_episodes}, echo_agent(),
                           {.steps = 2, .batch_size = 2}, run);
  std::string notes;
  trainer.on_note = [&](const std::string& line) { notes += line; };
  trainer.should_interrupt = [] { return true; };
  trainer.begin();
  EXPECT_FALSE(trainer.advance());
  EXPECT_TRUE(trainer.advance());
  trainer.should_interrupt = nullptr;
  EXPECT_FALSE(trainer.advance());
  EXPECT_NE(notes.find("interrupted gives a return of 5"), std::string::npos) << notes;
}

struct Td3Weights {
  torch::Tensor actor, critic;
};

/// The first weights are the same for every seed.
Td3Weights td3_after(int64_t updates, uint64_t seed = 0) {
  Rng rng(1);
  const auto envs = make_envs<Pendulum>({.num_envs = 1, .seed = 1});
  const Spec action = envs->spec().action;
  const auto actor = deterministic_actor(mlp({.in = 3, .out = 1, .hidden = {8}}, rng), action);
  const Critics critics = {q_critic(mlp({.in = 4, .out = 1, .hidden = {8}}, rng)),
                           q_critic(mlp({.in = 4, .out = 1, .hidden = {8}}, rng))};
  const Agent agent{.loss = std::make_shared<TD3Loss>(actor, critics),
                    .policy = actor,
                    .explorer = std::make_shared<GaussianNoise>(actor, action)};
  OffPolicyTrainer trainer({.training = envs}, agent, {.warmup_frames = 20, .batch_size = 16},
                           replay_run(20 + updates, seed));
  EXPECT_EQ(trainer.train().updates, updates);
  return {flat_weights(*actor), flat_weights(*critics[0])};
}

TEST(OffPolicyTrainer, TD3sActorStepsOnEverySecondUpdate) {
  Td3Weights before = td3_after(0);
  for (int64_t update = 1; update <= 4; ++update) {
    const Td3Weights after = td3_after(update);
    EXPECT_FALSE(after.critic.equal(before.critic)) << update;
    EXPECT_EQ(after.actor.equal(before.actor), update % 2 == 1) << update;
    before = after;
  }
}

TEST(OffPolicyTrainer, ASeedRepeatsExactly) {
  const Td3Weights first = td3_after(30, 1), again = td3_after(30, 1), other = td3_after(30, 2);
  EXPECT_TRUE(first.actor.equal(again.actor));
  EXPECT_TRUE(first.critic.equal(again.critic));
  EXPECT_FALSE(first.actor.equal(other.actor));
}

TEST(OffPolicyTrainer, SACLearnsToSwingThePendulumUp) {
  const uint64_t seed = test::seed(1);
  Rng rng(seed);
  const auto network = [&](int64_t in, int64_t out) {
    return mlp({.in = in, .out = out, .hidden = {64, 64}, .activation = Activation::kRelu}, rng);
  };
  const auto envs = make_envs<Pendulum>({.num_envs = 16, .seed = seed});
  const auto actor = tanh_normal_actor(network(3, 2), envs->spec().action);
  const Critics critics = {q_critic(network(4, 1)), q_critic(network(4, 1))};
  const SACOptions sac{.gamma = 0.98, .alpha_init = 0.5, .target = {.tau = 0.02}};
  const Agent agent{.loss = std::make_shared<SACLoss>(actor, critics, sac), .policy = actor};
  RunOptions run = replay_run(16'000, seed);
  run.eval.episodes = 32;
  run.learner.update.optimizer = AdamOptions{.lr = 2e-3};
  const OffPolicyOptions loop{.warmup_frames = 1'000,
                              .updates_per_frame = 0.25,
                              .batch_size = 128,
                              .replay = {.n_step = 3}};
  OffPolicyTrainer trainer({.training = envs}, agent, loop, run);
  EXPECT_GT(trainer.train().evaluation.return_mean, -500);  // Random actions score about -1200.
}

}  // namespace
}  // namespace wick
