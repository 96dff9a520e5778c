#include <wick/config/config.h>
#include <wick/config/detail/document.h>
#include <wick/wick.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>

#include <cmath>
#include <limits>

namespace wick {
namespace {

/// slope · mean(observation) · (a + b), with a and b in groups of their own. It keeps what it saw.
class SlopeLoss final : public LossModule {
 public:
  explicit SlopeLoss(int64_t period_of_b = 1) : period_of_b_(period_of_b) {
    a = register_parameter("a", torch::zeros({1}));
    b = register_parameter("b", torch::zeros({1}));
    register_coefficient("slope", 1.0);
  }
  TensorDict forward(const TensorDict& batch) override {
    seen.push_back(batch.at("observation").clone());
    TensorDict terms;
    terms.set("loss_slope", coefficient("slope") * seen.back().mean() * (a + b).sum());
    return terms;
  }
  std::vector<ParameterGroup> parameter_groups() const override {
    return {ParameterGroup{"a", {a}}, ParameterGroup{"b", {b}, period_of_b_}};
  }
  std::vector<int64_t> batch_sizes() const {
    std::vector<int64_t> sizes;
    sizes.reserve(seen.size());
    for (const torch::Tensor& observations : seen) sizes.push_back(observations.size(0));
    return sizes;
  }

  torch::Tensor a, b;
  std::vector<torch::Tensor> seen;

 private:
  int64_t period_of_b_;
};

TensorDict one_observation(double value) {
  return TensorDict({{"observation", torch::full({1, 1}, value, torch::kFloat)}}, {1});
}

LearnerOptions sgd_learner(double lr, double momentum = 0) {
  LearnerOptions options;
  options.update.optimizer = SGDOptions{.lr = lr, .momentum = momentum};
  return options;
}

RunOptions short_run(int64_t frames, int64_t eval_episodes = 0) {
  RunOptions run;
  run.total_frames = frames;
  run.eval.episodes = eval_episodes;
  return run;
}

std::shared_ptr<MLP> tiny_network(int64_t in, int64_t out) {
  Rng rng(1);
  return mlp({.in = in, .out = out, .hidden = {8}}, rng);
}

Agent slope_agent(const std::shared_ptr<SlopeLoss>& loss) {
  return {.loss = loss, .policy = categorical_actor(tiny_network(1, 2))};
}

Agent tiny_ppo_agent(const Network& actor_network, const Network& critic_network) {
  const auto actor = categorical_actor(actor_network);
  const auto critic = value_critic(critic_network);
  return {.loss = std::make_shared<ClipPPOLoss>(actor, critic,
                                                ClipPPOOptions{.normalize_advantage = true}),
          .policy = actor,
          .estimator = std::make_shared<GAE>(critic, GAEOptions())};
}

TEST(Learner, FollowsSchedulesForTheRateAndACoefficient) {
  const auto loss = std::make_shared<SlopeLoss>();
  LearnerOptions options = sgd_learner(9);
  options.update.lr_schedule = Schedule{.start = 0.4, .end = 0.2, .frames = 100};
  options.schedules["slope"] = Schedule{.start = 1, .end = 3, .frames = 50};
  Learner learner(loss, options);

  learner.update(one_observation(1));
  EXPECT_TRUE(test::close(loss->a, {-0.4}));

  learner.set_frames(25);
  learner.update(one_observation(1));
  EXPECT_TRUE(test::close(loss->a, {-0.4 - 0.35 * 2}));
  const Metrics metrics = learner.take_metrics();
  EXPECT_NEAR(metrics.at("lr/a"), 0.35, 1e-9);
  EXPECT_NEAR(metrics.at("slope"), 2, 1e-9);
  EXPECT_NEAR(metrics.at("loss_slope"), (0 + 2 * -0.8) / 2, 1e-6);

  learner.set_frames(1000);
  learner.update(one_observation(1));
  EXPECT_TRUE(test::close(loss->a, {-1.1 - 0.2 * 3}));
}

TEST(Learner, DoesNotStepAGroupBetweenItsPeriods) {
  // With momentum, even a step on a zero gradient would move b.
  const auto loss = std::make_shared<SlopeLoss>(2);
  Learner learner(loss, sgd_learner(1, 0.5));
  for (const double expected : {0.0, -1.0, -1.0, -2.5}) {
    learner.update(one_observation(1));
    EXPECT_TRUE(test::close(loss->b, {expected})) << "update " << learner.updates();
  }
  EXPECT_TRUE(test::close(loss->a, {-(1 + 1.5 + 1.75 + 1.875)}));
}

TEST(Learner, GivesAGroupItsOwnOptions) {
  const auto loss = std::make_shared<SlopeLoss>(2);
  LearnerOptions options = sgd_learner(1);
  options.groups["b"] = sgd_learner(0.1).update;
  options.groups["b"].period = 1;
  options.groups["b"].max_grad_norm = 2;
  Learner learner(loss, options);
  learner.update(one_observation(5));
  EXPECT_TRUE(test::close(loss->a, {-5.0}));
  EXPECT_TRUE(test::close(loss->b, {-0.2}));

  options.groups["c"] = options.update;
  EXPECT_TRUE(test::throws([&] { const Learner refused(loss, options); }, {"\"c\"", "a, b"}));
}

TEST(Learner, NamesANonFiniteLossAndChangesNoWeight) {
  const auto loss = std::make_shared<SlopeLoss>();
  Learner learner(loss, sgd_learner(1));
  learner.update(one_observation(1));
  for (const double bad :
       {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
    EXPECT_TRUE(
        test::throws([&] { learner.update(one_observation(bad)); }, {"loss_slope", "update 2"}));
    EXPECT_TRUE(test::close(loss->a, {-1.0}, 0));
    EXPECT_TRUE(test::close(loss->b, {-1.0}, 0));
  }
  EXPECT_EQ(learner.updates(), 1);
}

TEST(OnPolicyTrainer, TrainsWithoutAConfigOrAFolder) {
  const Agent agent = tiny_ppo_agent(tiny_network(4, 2), tiny_network(4, 1));
  const torch::Tensor before = agent.policy->parameters().front().detach().clone();
  OnPolicyTrainer trainer({.training = make_envs<CartPole>({.num_envs = 2})}, agent, {.steps = 16},
                          short_run(64, 3));
  std::vector<double> logged;
  trainer.on_log = [&](const Metrics& row) { logged.push_back(row.at("frames")); };
  const Summary summary = trainer.train();
  EXPECT_EQ(logged, (std::vector<double>{32, 64}));
  EXPECT_EQ(summary.evaluation.episodes, 3);
  EXPECT_GT(summary.evaluation.return_mean, 0);
  EXPECT_FALSE(torch::equal(before, agent.policy->parameters().front()));
}

TEST(OnPolicyTrainer, CountsFramesAndUpdatesWithAShortLastBatch) {
  // 11 frames round up to 6 steps of 2 environments: a batch of 8, and one of 4.
  const auto loss = std::make_shared<SlopeLoss>();
  OnPolicyTrainer trainer({.training = test::counters(2)}, slope_agent(loss),
                          {.steps = 4, .epochs = 2, .minibatch_size = 3}, short_run(11));
  const Summary summary = trainer.train();
  EXPECT_EQ(summary.frames, 12);
  EXPECT_EQ(summary.updates, 10);
  ASSERT_EQ(loss->batch_sizes(), (std::vector<int64_t>{3, 3, 2, 3, 3, 2, 3, 1, 3, 1}));
  const torch::Tensor epoch = torch::cat({loss->seen[0], loss->seen[1], loss->seen[2]});
  EXPECT_TRUE(test::close(std::get<0>(epoch.flatten().sort()), {1, 1, 2, 2, 3, 3, 4, 4}));
}

TEST(OnPolicyTrainer, O3LearnsFromALoneLastFrame) {
  for (const bool fast : {false, true}) {
    const Agent agent = tiny_ppo_agent(tiny_network(1, 2), tiny_network(1, 1));
    RunOptions run = short_run(5);
    run.fast_path = fast;
    OnPolicyTrainer trainer({.training = test::counters(1)}, agent,
                            {.steps = 5, .epochs = 1, .minibatch_size = 4}, run);
    EXPECT_EQ(trainer.train().updates, 2);
    for (const torch::Tensor& weights : agent.loss->parameters()) {
      EXPECT_TRUE(weights.isfinite().all().item<bool>());
    }
  }
}

TEST(OnPolicyTrainer, E6EvaluationLeavesANormalizerAlone) {
  // The actor and the critic share it, and it still counts each frame once.
  const auto normalizer = std::make_shared<Normalizer>(1);
  const auto first = keyed(normalizer, {"observation"}, {"normalized"});
  const auto network = [&](int64_t out) {
    return sequence({first, keyed(tiny_network(1, out), {"normalized"}, {"output"})});
  };
  OnPolicyTrainer trainer({.training = test::counters(1, {.ends = {50}})},
                          tiny_ppo_agent(network(2), network(1)), {.steps = 3}, short_run(3, 2));
  EXPECT_EQ(trainer.train().evaluation.episodes, 2);
  EXPECT_EQ(normalizer->stats().count(), 3);
  EXPECT_TRUE(test::close(normalizer->mean(), {2.0}));
}

std::shared_ptr<EnvBatch> counters_discarded_at_four() {
  test::CounterOptions options;
  options.after_step = [](int64_t count, const StepInput& /*in*/, EnvOutput& out) {
    out.discard = count == 4;
  };
  return test::counters(1, options);
}

TEST(OnPolicyTrainer, SkipsDiscardedSteps) {
  // The observations are 1, 2, 3 (all discarded), 1, 2.
  const auto loss = std::make_shared<SlopeLoss>();
  OnPolicyTrainer trainer({.training = counters_discarded_at_four()}, slope_agent(loss),
                          {.steps = 5, .epochs = 1}, short_run(5));
  EXPECT_EQ(trainer.train().frames, 5);
  ASSERT_EQ(loss->seen.size(), 1U);
  EXPECT_TRUE(test::close(loss->seen[0], {1.0, 2.0}));
}

TEST(OnPolicyTrainer, MakesNoUpdateFromAWhollyDiscardedBatch) {
  OnPolicyTrainer trainer({.training = counters_discarded_at_four()},
                          slope_agent(std::make_shared<SlopeLoss>()), {.steps = 3}, short_run(6));
  const Summary summary = trainer.train();
  EXPECT_EQ(summary.frames, 6);
  EXPECT_EQ(summary.updates, 0);
}

TEST(Config, Y3ReadingAndOverridingLeaveTheOriginalAlone) {
  const auto lr_of = [](const Config& config) {
    double lr = 0;
    config.section("optim").read("lr", lr);
    return lr;
  };
  const detail::Node original = detail::parse_document("{optim: {lr: 0.1}, seed: 1}", "test.yaml");
  const Config config(original);
  EXPECT_EQ(lr_of(config), 0.1);
  EXPECT_EQ(lr_of(config), 0.1);
  EXPECT_TRUE(config.has("seed"));

  detail::Node copy = original;
  detail::apply_override(copy, "optim.lr=0.2");
  EXPECT_EQ(lr_of(Config(copy)), 0.2);
  EXPECT_TRUE(Config(copy).has("seed"));
  EXPECT_EQ(lr_of(Config(original)), 0.1);
  EXPECT_EQ(lr_of(config), 0.1);
}

}  // namespace
}  // namespace wick
