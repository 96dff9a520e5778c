#include <wick/trainers/embedded_agent.h>

#include <tests/support/testing.h>
#include <wick/wick.h>

#include <cmath>
#include <latch>
#include <thread>

namespace wick {
namespace {

/// It explores with the least and the greatest of its weights, and acts with their negatives.
class GaugePolicy final : public Policy {
 public:
  GaugePolicy()
      : first_(register_parameter("first", torch::zeros({1024}))),
        second_(register_parameter("second", torch::zeros({1024}))) {}
  torch::Tensor weights() const { return torch::cat({first_, second_}); }

  TensorDict act(const TensorDict& step) override { return reading(step, -weights()); }
  TensorDict explore(const TensorDict& step, Rng& /*rng*/) override {
    return reading(step, weights());
  }

 private:
  static TensorDict reading(const TensorDict& step, const torch::Tensor& all) {
    const torch::Tensor range = torch::stack({all.min(), all.max()});
    return TensorDict({{"action", range.repeat({step.numel(), 1})}}, step.batch_size());
  }
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<GaugePolicy>();
  }
  torch::Tensor first_, second_;
};

/// Runs inside the loss. Updates are counted from 1.
using DuringUpdate = std::function<void(int64_t update)>;

/// Under SGD at a rate of 1, each update adds 1 to every weight.
class GaugeLoss final : public LossModule {
 public:
  GaugeLoss(const std::shared_ptr<GaugePolicy>& policy, DuringUpdate during)
      : policy_(register_module("policy", policy)), during_(std::move(during)) {}

  TensorDict forward(const TensorDict& /*batch*/) override {
    if (during_) during_(++calls_);
    TensorDict terms;
    terms.set("loss", -policy_->weights().sum());
    return terms;
  }

 private:
  std::shared_ptr<GaugePolicy> policy_;
  DuringUpdate during_;
  int64_t calls_ = 0;
};

/// Holds one update inside the loss. Make it before the agent, and release it before that goes.
class HeldUpdate {
 public:
  DuringUpdate at(int64_t held) {
    return [this, held](int64_t update) {
      if (update != held) return;
      thread_ = std::this_thread::get_id();
      begun_.count_down();
      released_.wait();
    };
  }
  /// Returns the thread that is being held.
  std::thread::id await() {
    begun_.wait();
    return thread_;
  }
  void release() { released_.count_down(); }

 private:
  std::latch begun_{1}, released_{1};
  std::thread::id thread_;
};

struct GaugePlan {
  bool on_policy = true;
  int64_t epochs = 1;
  int64_t max_waiting_batches = 2;
  DuringUpdate during;
  RunOptions run;
};

/// A gauge that learns in the background, from batches of four steps. Off-policy, every fourth
/// frame earns an update.
struct GaugeRig {
  explicit GaugeRig(const GaugePlan& plan) {
    const EnvSpec spec{Spec::unbounded({1}), Spec::unbounded({2})};
    const Agent parts{.loss = std::make_shared<GaugeLoss>(policy, plan.during), .policy = policy};
    const EmbeddedOptions options{.learning = Learning::kBackground,
                                  .max_waiting_batches = plan.max_waiting_batches};
    RunOptions run = plan.run;
    run.learner.update.optimizer = SGDOptions{.lr = 1};
    if (plan.on_policy) {
      agent.emplace(spec, parts, OnPolicyOptions{.steps = 4, .epochs = plan.epochs}, run, options);
    } else {
      const OffPolicyOptions pace{.steps = 4,
                                  .warmup_frames = 0,
                                  .updates_per_frame = 0.25,
                                  .batch_size = 2,
                                  .replay = {.capacity = 256}};
      agent.emplace(spec, parts, pace, run, options);
    }
  }

  /// What the gauge reads. Its weights must all be the same.
  double act(int64_t id) {
    const torch::Tensor range = agent->act({id}, torch::zeros({1, 1})).flatten();
    EXPECT_EQ(range[0].item<double>(), range[1].item<double>());
    return range[0].item<double>();
  }
  /// Plays episodes of one step, and returns the last reading.
  double play(int64_t episodes = 1) {
    const Outcome over{.reward = 1, .terminated = true};
    double reading = 0;
    for (int64_t i = 0; i < episodes; ++i) {
      reading = act(1);
      agent->observe({1}, {over});
      std::this_thread::yield();
    }
    return reading;
  }
  int64_t frames() { return agent->trainer().frames(); }

  std::shared_ptr<GaugePolicy> policy = std::make_shared<GaugePolicy>();
  std::optional<EmbeddedAgent> agent;
};

TEST(BackgroundLearning, ActAndObserveReturnDuringAnUpdate) {
  for (const bool on_policy : {true, false}) {
    SCOPED_TRACE(on_policy ? "on-policy" : "off-policy");
    HeldUpdate update;
    GaugeRig rig(GaugePlan{.on_policy = on_policy, .during = update.at(1)});
    rig.play(4);
    EXPECT_NE(update.await(), std::this_thread::get_id());
    EXPECT_EQ(rig.play(8), 0);
    EXPECT_TRUE(rig.agent->is_ready());
    EXPECT_EQ(rig.frames(), 4);

    update.release();
    rig.agent->learn();
    EXPECT_EQ(rig.frames(), 12);
    EXPECT_EQ(rig.play(), on_policy ? 2 : 3);
  }
}

TEST(BackgroundLearning, WeightsReachActOnlyAfterAWholeRound) {
  HeldUpdate update;
  GaugeRig rig(GaugePlan{.epochs = 3, .during = update.at(3)});
  rig.play(4);
  update.await();
  EXPECT_TRUE(rig.policy->weights().eq(2).all().item<bool>());
  EXPECT_EQ(rig.play(), 0);
  update.release();
  // An episode that is discarded fills no batch, so no second round starts.
  const Outcome dropped{.discard = true};
  double reading = 0;
  while (reading == 0) {
    reading = rig.act(1);
    rig.agent->observe({1}, {dropped});
  }
  EXPECT_EQ(reading, 3);
}

TEST(BackgroundLearning, ActNeverSeesAMixtureOfWeights) {
  GaugeRig rig(GaugePlan{.epochs = 3, .run = RunOptions{.total_frames = 400}});
  double latest = 0;
  while (!rig.agent->is_frozen()) {
    const double reading = std::abs(rig.play());
    ASSERT_EQ(std::fmod(reading, 3), 0);
    ASSERT_GE(reading, latest);
    latest = reading;
  }
  EXPECT_GT(latest, 0);
}

TEST(BackgroundLearning, SkipsDecisionsWhileTooManyBatchesWait) {
  for (const int64_t batches : {1, 3}) {
    SCOPED_TRACE(c10::str(batches, " batches"));
    HeldUpdate update;
    double episodes = 0;
    GaugeRig rig(GaugePlan{.max_waiting_batches = batches,
                           .during = update.at(1),
                           .run = RunOptions{.log = {.every_frames = 1}}});
    rig.agent->trainer().on_log = [&](const Metrics& row) { episodes += row.at("episodes"); };
    rig.play(4);
    update.await();
    rig.play(4 * batches);
    EXPECT_EQ(rig.agent->skipped_decisions(), 0);
    rig.play(5);
    EXPECT_EQ(rig.agent->skipped_decisions(), 5);

    update.release();
    rig.agent->learn();
    EXPECT_EQ(rig.frames(), 4 + 4 * batches);
    EXPECT_EQ(episodes, static_cast<double>(4 + 4 * batches + 5));
    rig.play(3);
    rig.agent->learn();
    EXPECT_EQ(rig.frames(), 4 + 4 * batches + 3);
    EXPECT_EQ(rig.agent->skipped_decisions(), 5);
  }
  EXPECT_TRUE(test::throws([] { const GaugeRig rig(GaugePlan{.max_waiting_batches = 0}); },
                           {"max_waiting_batches"}));
}

TEST(BackgroundLearning, AnExceptionReachesTheCallerOnce) {
  const std::map<std::string, std::function<void(GaugeRig&)>> calls = {
      {"act or observe", [](GaugeRig& rig) { rig.play(INT64_MAX); }},
      {"learn", [](GaugeRig& rig) { rig.agent->learn(); }},
      {"save", [](GaugeRig& rig) { rig.agent->save(); }},
      {"set_frozen", [](GaugeRig& rig) { rig.agent->set_frozen(true); }},
  };
  for (const auto& call : calls) {
    SCOPED_TRACE(call.first);
    const test::TempDir temp;
    const DuringUpdate fail = [](int64_t update) {
      if (update == 1) throw std::runtime_error("boom");
    };
    GaugeRig rig(GaugePlan{.during = fail, .run = RunOptions{.folder = temp / "run"}});
    rig.play(4);
    EXPECT_TRUE(test::throws([&] { call.second(rig); }, {"boom"}));

    rig.play(4);
    rig.agent->learn();
    EXPECT_GE(rig.play(), 1);
  }
}

TEST(BackgroundLearning, SaveWaitsForTheUpdateAndKeepsTheWaitingSteps) {
  for (const bool on_policy : {true, false}) {
    SCOPED_TRACE(on_policy ? "on-policy" : "off-policy");
    const test::TempDir temp;
    const RunOptions run{.folder = temp / "run"};
    {
      HeldUpdate update;
      GaugeRig first(GaugePlan{.on_policy = on_policy, .during = update.at(1), .run = run});
      first.play(4);
      update.await();
      first.play(3);
      update.release();
      first.agent->save();
    }
    GaugeRig rig(GaugePlan{.on_policy = on_policy, .run = run});
    rig.agent->resume();
    EXPECT_EQ(rig.frames(), 4);
    EXPECT_EQ(rig.play(), 1);
    rig.agent->learn();
    EXPECT_EQ(rig.frames(), 8);
    EXPECT_EQ(rig.play(), 2);
  }
}

TEST(BackgroundLearning, CheckpointsTakenWhileActingAreWhole) {
  const test::TempDir temp;
  const GaugePlan plan{
      .on_policy = false,
      .run = RunOptions{.checkpoint = {.every_frames = 8}, .folder = temp / "run"}};
  {
    GaugeRig first(plan);
    while (first.frames() < 64) {
      first.act(2);  // Its episode is always under way.
      first.play();
    }
  }
  GaugeRig rig(plan);
  rig.agent->resume();
  const int64_t frames = rig.frames(), updates = frames / 4;
  EXPECT_GE(frames, 64);
  EXPECT_EQ(rig.act(2), static_cast<double>(updates));
  rig.play(4);
  rig.agent->learn();
  EXPECT_GT(rig.frames(), frames);
}

TEST(BackgroundLearning, FinishesAndGoesOnActingWithTheLastWeights) {
  for (const bool on_policy : {true, false}) {
    SCOPED_TRACE(on_policy ? "on-policy" : "off-policy");
    const test::TempDir temp;
    const RunOptions run{.total_frames = 40, .folder = temp / "run"};
    GaugeRig rig(GaugePlan{.on_policy = on_policy, .run = run});
    while (!rig.agent->is_frozen()) rig.play();
    const Summary summary = rig.agent->summary().value_or(Summary());
    EXPECT_GE(summary.frames, 40);
    EXPECT_LT(summary.frames, 40 + 8);
    EXPECT_EQ(rig.play(20), -static_cast<double>(summary.updates));
    EXPECT_EQ(rig.frames(), summary.frames);
    EXPECT_TRUE(exists(run.folder / "policy.safetensors"));
    EXPECT_TRUE(exists(run.folder / "summary.json"));
  }
}

TEST(BackgroundLearning, FreezingWaitsForTheUpdateAndStartsNoOther) {
  HeldUpdate update;
  GaugeRig rig(GaugePlan{.during = update.at(1)});
  rig.play(4);
  update.await();
  rig.play(8);
  update.release();
  rig.agent->set_frozen(true);
  EXPECT_EQ(rig.play(), -1);
  EXPECT_EQ(rig.play(20), -1);
  EXPECT_EQ(rig.frames(), 4);
  EXPECT_EQ(rig.agent->skipped_decisions(), 0);

  rig.agent->set_frozen(false);
  rig.agent->learn();
  EXPECT_EQ(rig.frames(), 12);
  EXPECT_EQ(rig.play(), 2);
}

TEST(BackgroundLearning, DestructionWaitsForTheUpdateEvenIfItFails) {
  for (const bool fails : {false, true}) {
    HeldUpdate update;
    const DuringUpdate during = [hold = update.at(1), fails](int64_t number) {
      hold(number);
      if (fails && number == 20) throw std::runtime_error("boom");
    };
    GaugeRig rig(GaugePlan{.epochs = 20, .during = during});
    rig.play(4);
    update.await();
    std::thread releaser([&] { update.release(); });
    rig.agent.reset();
    EXPECT_TRUE(rig.policy->weights().eq(fails ? 19 : 20).all().item<bool>());
    releaser.join();
  }
}

TEST(BackgroundLearning, LearnsABandit) {
  // The arm that pays is 1 where the observation is positive.
  const EnvSpec spec{Spec::unbounded({1}), Spec::categorical(2)};
  const std::vector<int64_t> ids = {0, 1, 2, 3, 4, 5, 6, 7};
  const torch::Tensor paying = torch::arange(8).remainder(2),
                      signs = (2 * paying - 1).to(torch::kFloat).unsqueeze(1);
  const EmbeddedOptions options{.agents = 8, .learning = Learning::kBackground};
  RunOptions run{.seed = test::seed(1), .total_frames = 2'048};
  run.learner.update.optimizer = AdamOptions{.lr = 0.01};

  const auto expect_learns = [&](EmbeddedAgent& agent) {
    while (!agent.is_frozen()) {
      const torch::Tensor won = agent.act(ids, signs).eq(paying);
      std::vector<Outcome> outcomes;
      for (const int64_t id : ids)
        outcomes.push_back({.reward = won[id].item<double>(), .terminated = true});
      agent.observe(ids, outcomes);
      std::this_thread::yield();
    }
    EXPECT_TRUE(test::close(agent.act(ids, signs), paying, 0));
  };
  Rng rng(test::seed(1));
  const auto network = [&](int64_t out) { return mlp({.in = 1, .out = out, .hidden = {8}}, rng); };

  const auto actor = categorical_actor(network(2));
  const auto critic = value_critic(network(1));
  const Agent ppo{.loss = std::make_shared<ClipPPOLoss>(actor, critic),
                  .policy = actor,
                  .estimator = std::make_shared<GAE>(critic)};
  EmbeddedAgent on_policy(spec, ppo, OnPolicyOptions{.steps = 4}, run, options);
  expect_learns(on_policy);

  const auto greedy = q_actor(network(2));
  const Agent dqn{.loss = std::make_shared<DQNLoss>(greedy, DQNOptions()),
                  .policy = greedy,
                  .explorer = std::make_shared<EpsilonGreedy>(greedy, spec.action)};
  const OffPolicyOptions pace{
      .steps = 4, .warmup_frames = 128, .updates_per_frame = 0.25, .batch_size = 32};
  EmbeddedAgent off_policy(spec, dqn, pace, run, options);
  expect_learns(off_policy);
}

}  // namespace
}  // namespace wick
