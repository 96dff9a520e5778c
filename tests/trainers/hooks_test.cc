#include <wick/trainers/agent.h>

#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

#include <gmock/gmock.h>

#include <array>

namespace wick {
namespace {

/// Its action is its one weight.
class DialPolicy final : public Policy {
 public:
  DialPolicy() : dial(register_parameter("dial", torch::zeros({1}))) {}
  TensorDict act(const TensorDict& step) override {
    return TensorDict({{"action", dial.detach().repeat({step.numel(), 1})}}, step.batch_size());
  }

  torch::Tensor dial;
};

/// With SGD at a rate of 1, each update turns the dial up by 1. It notes what reaches it.
class DialLoss final : public LossModule {
 public:
  explicit DialLoss(std::shared_ptr<DialPolicy> policy)
      : policy_(register_module("policy", std::move(policy))) {
    register_coefficient("gain", 0.0);
  }
  TensorDict forward(const TensorDict& /*batch*/) override {
    gains.push_back(coefficient("gain").item<double>());
    draws.push_back(rng().uniform());
    TensorDict terms;
    terms.set("loss", -policy_->dial.sum());
    return terms;
  }

  std::vector<double> gains, draws, adapted_to;

 private:
  void adapt(const TensorDict& terms) override {
    adapted_to.push_back(terms.at("loss").item<double>());
  }
  std::shared_ptr<DialPolicy> policy_;
};

class WrappingLoss final : public LossModule {
 public:
  explicit WrappingLoss(std::shared_ptr<LossModule> inner)
      : inner_(register_module("inner", std::move(inner))) {}
  TensorDict forward(const TensorDict& batch) override { return inner_->forward(batch); }

 private:
  std::shared_ptr<LossModule> inner_;
};

/// The return at each setting of the dial.
constexpr std::array<double, 9> kDialReturns = {0, 1, 5, 3, 5, 2, 7, 4, 4};

/// Episodes of one step.
std::shared_ptr<BatchedEnv> dial_envs() {
  test::CounterOptions options{.action = Spec::unbounded({1})};
  options.after_step = [](int64_t /*count*/, const StepInput& in, EnvOutput& out) {
    out.reward = kDialReturns.at(static_cast<size_t>(in.action.values()[0]));
    out.terminated = true;
  };
  return test::counters(1, options);
}

double dial_saved_in(const std::filesystem::path& path) {
  DialPolicy policy;
  load_weights(policy, path);
  return policy.dial.item<double>();
}

/// Each test runs on both trainers. They make one update a frame, so the dial counts the frames.
class EitherTrainer : public testing::TestWithParam<bool> {
 protected:
  EitherTrainer() { run.learner.update.optimizer = SGDOptions{.lr = 1}; }
  static bool on_policy() { return GetParam(); }

  std::unique_ptr<Trainer> trainer_for(const Environments& envs, const Agent& agent) const {
    if (on_policy()) {
      return std::make_unique<OnPolicyTrainer>(envs, agent,
                                               OnPolicyOptions{.steps = 1, .epochs = 1}, run);
    }
    return std::make_unique<OffPolicyTrainer>(
        envs, agent, OffPolicyOptions{.warmup_frames = 0, .batch_size = 4}, run);
  }

  /// Builds everything anew, and resumes the run in the folder if there is one.
  Summary train(int64_t stop_at = 100) {
    policy = std::make_shared<DialPolicy>();
    loss = std::make_shared<DialLoss>(policy);
    const auto identity = std::make_shared<Linear>(torch::ones({1, 1}), torch::zeros({1}));
    Agent agent{.loss = loss, .policy = policy, .hooks = hooks};
    if (on_policy()) agent.estimator = std::make_shared<GAE>(value_critic(identity));
    if (wrapped) agent.loss = std::make_shared<WrappingLoss>(loss);
    const auto trainer = trainer_for({.training = dial_envs(), .evaluation = evaluation}, agent);
    trainer->on_log = [&](const Metrics& row) { rows.push_back(row); };
    trainer->should_stop = [&] { return trainer->frames() >= stop_at; };
    if (exists(run.folder)) trainer->resume();
    return trainer->train();
  }

  /// The column's values, in the rows that have one.
  std::vector<double> logged(const std::string& name) const {
    std::vector<double> values;
    for (const Metrics& row : rows) {
      if (row.contains(name)) values.push_back(row.at(name));
    }
    return values;
  }

  test::TempDir temp;
  RunOptions run{.total_frames = 8, .eval = {.episodes = 1}};
  Hooks hooks;
  std::function<std::shared_ptr<BatchedEnv>()> evaluation = dial_envs;
  bool wrapped = false;

  std::shared_ptr<DialPolicy> policy;
  std::shared_ptr<DialLoss> loss;
  std::vector<Metrics> rows;
};

TEST(NoveltyBonus, LearnsNothingOfDiscardedSteps) {
  const auto discard = [](int64_t count, const StepInput& in, EnvOutput& out) {
    out.discard = in.index == 0 && count == 4;
  };
  const auto envs = test::counters(2, {.ends = {0, 3}, .after_step = discard});
  const auto trainer = make_trainer(
      {envs}, make_agent(parse_config("{total_frames: 6, loss: {name: a2c}, trainer: {steps: 3},"
                                      " hooks: {rnd: {}}, eval: {episodes: 0}}"),
                         envs->spec()));
  trainer->train();
  EXPECT_EQ(state_dict(*trainer).at("hooks.rnd.errors.stats.count").item<int64_t>(), 3);
}

INSTANTIATE_TEST_SUITE_P(Hooks, EitherTrainer, testing::Bool(),
                         [](const testing::TestParamInfo<bool>& which) {
                           return std::string(which.param ? "OnPolicy" : "OffPolicy");
                         });

TEST_P(EitherTrainer, BeforeEstimateChangesWhatIsLearntAndNotWhatIsStoredOrLogged) {
  std::vector<torch::Tensor> learnt;
  hooks.before_estimate = [](TensorDict& batch) {
    batch.set("next.reward", batch.at("next.reward") + 100);
  };
  hooks.after_update = [&](const TensorDict& batch, const TensorDict& /*terms*/) {
    learnt.push_back(batch.at(on_policy() ? "value_target" : "next.reward").flatten().clone());
  };
  run.total_frames = 3;
  train();
  ASSERT_EQ(learnt.size(), 3U);
  for (const torch::Tensor& values : learnt) {
    EXPECT_GE(values.min().item<double>(), 100);
    EXPECT_LE(values.max().item<double>(), 105);
  }
  EXPECT_THAT(logged("episode_return"), testing::ElementsAre(0, 1, 5));
}

TEST_P(EitherTrainer, AfterUpdateGetsTheTermsOnceTheWeightsHaveMoved) {
  std::vector<double> losses, dials;
  hooks.after_update = [&](const TensorDict& batch, const TensorDict& terms) {
    EXPECT_EQ(batch.numel(), on_policy() ? 1 : 4);
    losses.push_back(terms.at("loss").item<double>());
    dials.push_back(policy->dial.item<double>());
  };
  run.total_frames = 3;
  train();
  EXPECT_THAT(losses, testing::ElementsAre(0, -1, -2));
  EXPECT_THAT(dials, testing::ElementsAre(1, 2, 3));
}

TEST_P(EitherTrainer, AddMetricsAddsColumnsAndChangesNone) {
  hooks.add_metrics = [](Metrics& row) {
    row["doubled"] = 2 * row.at("frames");
    row["frames"] = -1;
    row.erase("updates");
  };
  run.log.every_frames = 4;
  run.folder = temp / "run";
  train();
  EXPECT_THAT(logged("doubled"), testing::ElementsAre(8, 16));
  EXPECT_THAT(logged("frames"), testing::ElementsAre(4, 8));
  EXPECT_THAT(logged("updates"), testing::ElementsAre(4, 8));
  EXPECT_THAT(test::read_file(run.folder / "metrics.csv"), testing::HasSubstr("doubled"));
}

TEST_P(EitherTrainer, EndEarlyFinishesTheRunForGood) {
  hooks.add_metrics = [&](Metrics& row) { row["dial"] = policy->dial.item<double>(); };
  hooks.end_early = [](const Metrics& row) { return row.at("dial") == 3; };
  run.folder = temp / "run";
  for (const char* attempt : {"first", "resumed"}) {
    SCOPED_TRACE(attempt);
    const Summary summary = train();
    EXPECT_EQ(summary.frames, 3);
    EXPECT_TRUE(summary.ended_early);
    EXPECT_FALSE(summary.stopped);
    EXPECT_EQ(summary.evaluation.return_mean, kDialReturns[3]);
    EXPECT_EQ(dial_saved_in(run.folder / "policy.safetensors"), 3);
  }
}

TEST_P(EitherTrainer, PeriodicEvaluationKeepsTheBestPolicy) {
  run.eval = {.episodes = run.eval.episodes, .every_frames = 2, .periodic_episodes = 2};
  for (const bool own_environments : {true, false}) {
    SCOPED_TRACE(own_environments ? "in its own environments" : "in the training ones");
    if (!own_environments) evaluation = nullptr;
    run.folder = temp / (own_environments ? "own" : "shared");
    rows.clear();
    const Summary summary = train();
    EXPECT_THAT(logged("eval_return"), testing::ElementsAre(5, 5, 7, 4));
    EXPECT_THAT(logged("episode_return"), testing::ElementsAre(0, 1, 5, 3, 5, 2, 7, 4));
    EXPECT_EQ(summary.best_return.value_or(-1), 7);
    EXPECT_EQ(summary.best_frames, 6);
    EXPECT_FALSE(summary.ended_early);
    EXPECT_EQ(dial_saved_in(run.folder / "best_policy.safetensors"), 6);
    EXPECT_EQ(dial_saved_in(run.folder / "policy.safetensors"), 8);
  }
}

TEST_P(EitherTrainer, ATargetOrPatienceEndsTheRunAtTheSameFrameAcrossResumes) {
  struct Case {
    const char* name;
    std::optional<double> target_return;
    std::optional<int64_t> patience;
    int64_t frames, best_frames;
  };
  // The evaluations give 1, 5, 3, 5, 2, 7, 4 and 4.
  const Case cases[] = {
      {"target met exactly", 5.0, std::nullopt, 2, 2},
      {"target passed", 6.0, std::nullopt, 6, 6},
      {"target out of reach", 8.0, std::nullopt, 8, 6},
      {"a tie is no new best", std::nullopt, 3, 5, 2},
      {"a new best renews patience", std::nullopt, 4, 8, 6},
  };
  for (const Case& c : cases) {
    run.eval = {run.eval.episodes, 1, 1, c.target_return, c.patience};
    for (const bool interrupted : {false, true}) {
      SCOPED_TRACE(c10::str(c.name, interrupted ? ", resumed" : ""));
      run.folder = temp / c10::str(c.name, interrupted);
      if (interrupted) train(4);  // One run has ended by then, and must stay so.
      const Summary summary = train();
      EXPECT_EQ(summary.frames, c.frames);
      EXPECT_EQ(summary.ended_early, c.frames < 8);
      EXPECT_EQ(summary.best_frames, c.best_frames);
      EXPECT_EQ(summary.best_return.value_or(-1), kDialReturns.at(c.best_frames));
      EXPECT_EQ(dial_saved_in(run.folder / "best_policy.safetensors"), c.best_frames);
    }
  }
}

TEST_P(EitherTrainer, PeriodicEvaluationLeavesTheTrainedWeightsAlone) {
  run = RunOptions{.total_frames = 60, .eval = {.episodes = 0}};
  const auto trained = [&] {
    Rng rng(1);
    const auto network = mlp({.in = 4, .out = 2, .hidden = {8}}, rng);
    Agent agent;
    if (on_policy()) {
      const auto actor = categorical_actor(network);
      const auto critic = value_critic(mlp({.in = 4, .out = 1, .hidden = {8}}, rng));
      agent = {.loss = std::make_shared<ClipPPOLoss>(actor, critic),
               .policy = actor,
               .estimator = std::make_shared<GAE>(critic)};
    } else {
      // Evaluation runs this very policy, whose schedule must go on following the training frames.
      const auto actor = q_actor(network);
      const EpsilonGreedyOptions greedy{.epsilon = {.start = 1, .end = 0, .frames = 60}};
      agent = {.loss = std::make_shared<DQNLoss>(actor),
               .policy = std::make_shared<EpsilonGreedy>(actor, Spec::categorical(2), greedy)};
    }
    const auto poles = [] { return make_envs<CartPole>({.num_envs = 2, .max_episode_steps = 15}); };
    const Summary summary = trainer_for({.training = poles(), .evaluation = poles}, agent)->train();
    EXPECT_EQ(summary.best_return.has_value(), run.eval.every_frames.has_value());
    return state_dict(*agent.loss);
  };
  const NamedTensors undisturbed = trained();
  run.eval = {.episodes = run.eval.episodes, .every_frames = 14, .periodic_episodes = 2};
  EXPECT_TRUE(test::all_close(trained(), undisturbed, 0));
}

TEST_P(EitherTrainer, RefusesAPeriodicEvaluationThatCannotRun) {
  const std::map<std::string, EvalOptions> cases = {
      {"eval.every_frames", {.every_frames = 0}},
      {"eval.periodic_episodes", {.every_frames = 1, .periodic_episodes = 0}},
      {"eval.patience", {.every_frames = 1, .patience = 0}}};
  for (const auto& [key, bad] : cases) {
    run.eval = bad;
    EXPECT_TRUE(test::throws([&] { train(); }, {key, "must be above 0"}));
  }
}

TEST_P(EitherTrainer, ANestedLossGetsAfterUpdateAndSchedules) {
  wrapped = true;
  run.total_frames = 3;
  run.learner.schedules["gain"] = Schedule{.start = 10, .end = 50, .frames = 4};
  train();
  EXPECT_THAT(loss->adapted_to, testing::ElementsAre(0, -1, -2));
  EXPECT_THAT(loss->gains, testing::ElementsAre(10, 20, 30));
}

TEST_P(EitherTrainer, ANestedLossDrawsFromTheRunsSeedAndResumesItsStream) {
  wrapped = true;
  const auto draws = [&](uint64_t seed, int64_t stop_at) {
    run.seed = seed;
    train(stop_at);
    return loss->draws;
  };
  const std::vector<double> whole = draws(1, 8);
  ASSERT_EQ(whole.size(), 8U);
  EXPECT_NE(draws(2, 8), whole);
  run.folder = temp / "run";
  EXPECT_EQ(draws(1, 3), std::vector<double>(whole.begin(), whole.begin() + 3));
  EXPECT_EQ(draws(1, 8), std::vector<double>(whole.begin() + 3, whole.end()));
}

}  // namespace
}  // namespace wick
