#include <wick/trainers/embedded_agent.h>

#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

#include <gmock/gmock.h>

#include <cmath>
#include <set>

namespace wick {
namespace {

using testing::ElementsAre;

/// It explores with its observation as the action, and acts with the negative.
class ParrotPolicy final : public Policy {
 public:
  TensorDict act(const TensorDict& step) override {
    return TensorDict({{"action", -step.at("observation")}}, step.batch_size());
  }
  TensorDict explore(const TensorDict& step, Rng& /*rng*/) override {
    return TensorDict({{"action", step.at("observation")}}, step.batch_size());
  }
};

/// It keeps the batch of each update.
class KeepingLoss final : public LossModule {
 public:
  KeepingLoss() : weight_(register_parameter("weight", torch::zeros({1}))) {}
  TensorDict forward(const TensorDict& batch) override {
    batches.push_back(batch.clone());
    TensorDict terms;
    terms.set("loss", weight_.sum());
    return terms;
  }

  std::vector<TensorDict> batches;

 private:
  torch::Tensor weight_;
};

Outcome earns(double reward) { return {.reward = reward}; }
Outcome dies_with(double reward) { return {.reward = reward, .terminated = true}; }
Outcome times_out_with(double reward) { return {.reward = reward, .truncated = true}; }

torch::Tensor sights(const std::vector<float>& values) { return at::tensor(values).unsqueeze(1); }
TensorDict last_sights(const std::vector<float>& values) {
  return TensorDict({{"observation", sights(values)}}, {std::ssize(values)});
}

/// Each step as "observation -> next observation for reward", and how its piece ends there.
std::vector<std::string> steps_as_text(const TensorDict& batch) {
  std::vector<std::string> lines;
  for (int64_t i = 0; i < batch.numel(); ++i) {
    const auto value = [&](const char* key) { return batch.at(key).flatten()[i].item<double>(); };
    const bool dead = value("next.terminated") != 0, cut = value("next.truncated") != 0;
    EXPECT_EQ(value("next.done") != 0, dead || cut);
    lines.push_back(c10::str(value("observation"), " -> ", value("next.observation"), " for ",
                             value("next.reward"), dead ? ", dead" : "", cut ? ", cut" : ""));
  }
  return lines;
}

struct StagePlan {
  int64_t steps = 100;                         // On-policy,
  std::optional<OffPolicyOptions> off_policy;  // unless this is set.
  EmbeddedOptions options = {.learning = Learning::kOnRequest};
  RunOptions run = {.log = {.every_frames = 1}};
  Spec action = Spec::unbounded({1});
  std::shared_ptr<ValueEstimator> estimator;
  std::shared_ptr<Policy> explorer;
  Hooks hooks;
};

/// A parrot, whose simulator is the test itself.
struct ParrotStage {
  explicit ParrotStage(const StagePlan& plan = {}) : agent(embed(plan, loss)) {
    agent.trainer().on_log = [this](const Metrics& logged) { row = logged; };
    agent.trainer().on_note = [this](const std::string& line) { notes += line + "\n"; };
  }

  static EmbeddedAgent embed(const StagePlan& plan, const std::shared_ptr<KeepingLoss>& keeper) {
    const EnvSpec spec{Spec::unbounded({1}), plan.action};
    const Agent parts{.loss = keeper,
                      .policy = std::make_shared<ParrotPolicy>(),
                      .estimator = plan.estimator,
                      .explorer = plan.explorer,
                      .hooks = plan.hooks};
    if (plan.off_policy) return {spec, parts, *plan.off_policy, plan.run, plan.options};
    return {spec, parts, OnPolicyOptions{.steps = plan.steps, .epochs = 1}, plan.run, plan.options};
  }

  torch::Tensor act(c10::IntArrayRef ids, const std::vector<float>& observations) {
    return agent.act(ids, sights(observations));
  }
  /// Agent 1 sees 1, 2, ... and earns 1 for each decision.
  void walk(int decisions) {
    for (int i = 1; i <= decisions; ++i) {
      act({1}, {static_cast<float>(i)});
      agent.observe({1}, {earns(1)});
    }
  }
  /// The steps that are learnt from.
  std::vector<std::string> learn() {
    loss->batches.clear();
    agent.learn();
    return loss->batches.empty() ? std::vector<std::string>() : steps_as_text(cat(loss->batches));
  }
  torch::Tensor learnt(const Key& key) const { return cat(loss->batches).at(key); }
  int64_t frames() { return agent.trainer().frames(); }

  std::shared_ptr<KeepingLoss> loss = std::make_shared<KeepingLoss>();
  EmbeddedAgent agent;
  Metrics row;
  std::string notes;
};

TEST(EmbeddedAgent, FollowsEachIdThroughSpawnsAndDeaths) {
  ParrotStage stage;
  stage.act({7}, {70});
  stage.agent.observe({7}, {earns(1)});
  EXPECT_TRUE(test::close(stage.act({3, 7}, {30, 71}), {30.0, 71.0}));
  stage.agent.observe({7, 3}, {dies_with(2), earns(3)});
  stage.act({5, 3}, {50, 31});
  stage.agent.observe({3, 5}, {earns(4), earns(5)});
  stage.act({3, 5}, {32, 51});
  EXPECT_THAT(stage.learn(), ElementsAre("70 -> 71 for 1", "71 -> 71 for 2, dead", "30 -> 31 for 3",
                                         "31 -> 32 for 4, cut", "50 -> 51 for 5, cut"));
  EXPECT_TRUE(test::close(stage.learnt("is_init"), {1, 0, 1, 0, 1}));
  EXPECT_TRUE(test::close(stage.learnt("action"), {70, 71, 30, 31, 50}));

  // A decision that was open during the update goes into the next batch.
  stage.agent.observe({3}, {dies_with(6)}, last_sights({33}));
  EXPECT_THAT(stage.learn(), ElementsAre("32 -> 33 for 6, dead"));
  EXPECT_TRUE(test::close(stage.learnt("is_init"), {0.0}));
  EXPECT_EQ(stage.row.at("episode_return"), 3 + 4 + 6);
  EXPECT_EQ(stage.frames(), 6);
}

TEST(EmbeddedAgent, RefusesAnObservationThatAPolicyWouldOverwrite) {
  const EnvSpec spec{CompositeSpec().set("scale", Spec::unbounded({1})), Spec::unbounded({1})};
  const Agent parts{.loss = std::make_shared<KeepingLoss>(),
                    .policy = std::make_shared<ParrotPolicy>()};
  const auto embed = [&] {
    const EmbeddedAgent agent(spec, parts, OnPolicyOptions(), RunOptions(), EmbeddedOptions());
  };
  EXPECT_TRUE(test::throws(embed, {"\"scale\"", "Rename"}));
}

TEST(EmbeddedAgent, AReusedIdStartsANewEpisode) {
  ParrotStage stage;
  stage.act({-4}, {10});
  stage.agent.observe({-4}, {dies_with(1)});
  stage.agent.observe({-4}, {dies_with(100)});
  stage.act({-4}, {20});
  stage.agent.observe({-4}, {dies_with(2)});
  EXPECT_THAT(stage.learn(), ElementsAre("10 -> 10 for 1, dead", "20 -> 20 for 2, dead"));
  EXPECT_TRUE(test::close(stage.learnt("is_init"), {1.0, 1.0}));
  EXPECT_EQ(stage.row.at("episodes"), 2);
}

TEST(EmbeddedAgent, RewardsAddUpBetweenAPlayersTurns) {
  ParrotStage stage;
  stage.act({1}, {10});
  stage.agent.observe({1, 2}, {earns(1), earns(100)});  // The second has not decided anything yet.
  stage.act({2}, {20});
  stage.agent.observe({1, 2}, {earns(2), earns(4)});
  stage.act({1}, {11});
  stage.agent.observe({1, 2}, {dies_with(8), dies_with(-8)});
  EXPECT_THAT(stage.learn(),
              ElementsAre("10 -> 11 for 3", "11 -> 11 for 8, dead", "20 -> 20 for -4, dead"));
  EXPECT_EQ(stage.row.at("episode_return"), (11 - 4) / 2.0);
  EXPECT_EQ(stage.row.at("episode_length"), 1.5);
}

TEST(EmbeddedAgent, ATickWithNoAgentsDoesNothing) {
  ParrotStage stage;
  const std::vector<int64_t> nobody;
  EXPECT_THAT(stage.agent.act(nobody, torch::zeros({0, 1})).sizes().vec(), ElementsAre(0, 1));
  stage.agent.observe(nobody, std::vector<Outcome>());
  EXPECT_TRUE(stage.learn().empty());
}

TEST(EmbeddedAgent, ValueTargetsStayWithinEachAgentsEpisode) {
  const auto identity = std::make_shared<Linear>(torch::ones({1, 1}), torch::zeros({1}));
  const GAEOptions gae{.gamma = 0.5, .lambda = 1};
  ParrotStage stage(StagePlan{.estimator = std::make_shared<GAE>(value_critic(identity), gae)});
  stage.act({1, 2, 3}, {1, 10, 100});
  stage.agent.observe({1, 2}, {earns(1), earns(4)});
  stage.act({1, 2, 3}, {2, 20, 200});
  stage.agent.observe({1, 2}, {dies_with(2), earns(8)});
  stage.act({2}, {40});
  stage.learn();
  // The second and third live on, so their pieces end on V(40) = 40 and V(200) = 200.
  EXPECT_TRUE(test::close(stage.learnt("value_target"),
                          {1 + 0.5 * 2, 2, 4 + 0.5 * 28, 8 + 0.5 * 40, 0.5 * 200}));
}

TEST(EmbeddedAgent, ATruncatedDecisionNeedsTheLastInputs) {
  ParrotStage stage;
  stage.act({1, 2, 3}, {10, 20, 30});
  stage.act({1, 2}, {11, 21});
  // The row of an agent whose episode goes on is not read.
  stage.agent.observe({3, 1}, {earns(4), times_out_with(1)}, last_sights({NAN, 12}));
  stage.agent.observe({2}, {times_out_with(2)});
  stage.act({3}, {31});
  EXPECT_THAT(stage.learn(), ElementsAre("10 -> 11 for 0", "11 -> 12 for 1, cut",
                                         "20 -> 21 for 0, cut", "30 -> 31 for 4, cut"));
  EXPECT_EQ(stage.row.at("episode_return"), 1.5);
  EXPECT_EQ(stage.row.at("episode_length"), 2);
}

TEST(EmbeddedAgent, ADiscardedEpisodeLeavesNoStepAndNoReturn) {
  ParrotStage stage(StagePlan{.steps = 2});
  stage.act({1, 2}, {10, 20});
  stage.act({1, 2}, {11, 21});
  EXPECT_TRUE(stage.agent.is_ready());
  const Outcome blown_up{.reward = NAN, .discard = true};
  stage.agent.observe({1}, {blown_up}, last_sights({NAN}));
  EXPECT_FALSE(stage.agent.is_ready());
  stage.act({1}, {50});
  stage.agent.observe({1}, {dies_with(5)});
  EXPECT_THAT(stage.learn(), ElementsAre("50 -> 50 for 5, dead", "20 -> 21 for 0, cut"));
  EXPECT_EQ(stage.row.at("episodes"), 1);
}

TEST(EmbeddedAgent, TheSimulatorMayReuseItsBuffers) {
  ParrotStage stage;
  const torch::Tensor buffer = torch::zeros({1, 1});
  stage.agent.act({1}, buffer.fill_(10)).fill_(-1);
  stage.agent.act({1}, buffer.fill_(11)).fill_(-1);
  stage.agent.observe({1}, {times_out_with(1)},
                      TensorDict({{"observation", buffer.fill_(12)}}, {1}));
  buffer.fill_(-1);
  EXPECT_THAT(stage.learn(), ElementsAre("10 -> 11 for 0", "11 -> 12 for 1, cut"));
  EXPECT_TRUE(test::close(stage.learnt("action"), {10.0, 11.0}));
}

TEST(EmbeddedAgent, ClipsActionsForTheSimulatorButLearnsFromTheOriginals) {
  ParrotStage stage(StagePlan{.action = Spec::bounded({1}, -1.0, 2.0)});
  EXPECT_TRUE(test::close(stage.act({1, 2, 3}, {-5, 0.5, 5}), {-1, 0.5, 2}));
  stage.act({1, 2, 3}, {0, 0, 0});
  stage.learn();
  EXPECT_TRUE(test::close(stage.learnt("action"), {-5, 0.5, 5}));
}

TEST(EmbeddedAgent, LearnsInlineInTheCallThatFillsABatch) {
  ParrotStage stage(StagePlan{.steps = 2, .options = EmbeddedOptions{.agents = 2}});
  stage.walk(4);
  EXPECT_EQ(stage.frames(), 0);
  stage.act({1}, {5});
  EXPECT_EQ(stage.frames(), 4);

  stage.act({2, 3, 4, 5}, {20, 30, 40, 50});
  stage.agent.observe({1, 2, 3}, std::vector<Outcome>(3, dies_with(0)));
  EXPECT_EQ(stage.frames(), 4);
  stage.agent.observe({4, 5}, std::vector<Outcome>(2, dies_with(0)));
  EXPECT_EQ(stage.frames(), 9);
  EXPECT_EQ(stage.loss->batches.size(), 2U);
}

TEST(EmbeddedAgent, OnRequestItLearnsOnlyWhenTold) {
  ParrotStage stage(StagePlan{.steps = 2});
  stage.walk(2);
  EXPECT_FALSE(stage.agent.is_ready());
  stage.walk(4);
  EXPECT_TRUE(stage.agent.is_ready());
  EXPECT_EQ(stage.frames(), 0);
  EXPECT_EQ(stage.learn().size(), 5U);
  EXPECT_FALSE(stage.agent.is_ready());
  EXPECT_TRUE(stage.learn().empty());
}

OffPolicyOptions two_step_replay() {
  return {.warmup_frames = 0, .batch_size = 32, .replay = {.n_step = 2, .gamma = 0.5}};
}

TEST(EmbeddedAgent, NStepReturnsFollowTheId) {
  ParrotStage stage(StagePlan{.off_policy = two_step_replay()});
  stage.act({1, 2}, {10, 20});
  stage.agent.observe({1, 2}, {earns(1), earns(8)});
  stage.act({2, 1}, {21, 11});
  stage.agent.observe({1, 2}, {earns(2), earns(16)});
  stage.act({1, 2}, {12, 22});
  stage.agent.observe({1, 2}, {dies_with(4), times_out_with(32)}, last_sights({13, 23}));
  const std::vector<std::string> drawn = stage.learn();
  EXPECT_THAT(std::set<std::string>(drawn.begin(), drawn.end()),
              ElementsAre("10 -> 12 for 2", "11 -> 13 for 4, dead", "12 -> 13 for 4, dead",
                          "20 -> 22 for 16", "21 -> 23 for 32, cut", "22 -> 23 for 32, cut"));
}

TEST(EmbeddedAgent, LearningAfterEveryStepStillGivesNStepReturns) {
  ParrotStage stage(StagePlan{.off_policy = two_step_replay(), .options = EmbeddedOptions()});
  stage.walk(20);
  ASSERT_FALSE(stage.loss->batches.empty());
  const torch::Tensor steps = stage.learnt("steps_to_next_obs").to(torch::kFloat);
  EXPECT_GT(steps.mean().item<double>(), 1.75);
  EXPECT_TRUE(test::close(stage.learnt("next.observation"), stage.learnt("observation") + steps));
  EXPECT_TRUE(test::close(stage.learnt("next.reward"), 1 + 0.5 * (steps - 1)));
}

TEST(EmbeddedAgent, OffPolicyItWarmsUpAtRandom) {
  ParrotStage stage(StagePlan{.off_policy = OffPolicyOptions{.warmup_frames = 3, .batch_size = 2},
                              .options = EmbeddedOptions()});
  // The third step is complete only once the fourth decision has been made.
  for (int decision = 1; decision <= 7; ++decision) {
    EXPECT_EQ(stage.act({1}, {100}).item<float>() == 100, decision > 4) << decision;
  }
  EXPECT_EQ(stage.frames(), 6);
  EXPECT_EQ(stage.loss->batches.size(), 3U);
}

TEST(EmbeddedAgent, HindsightWaitsForWholeEpisodes) {
  const auto bits = [] { return make_envs<BitFlip>({}, BitFlipOptions{.bits = 2}); };
  const auto agent = make_embedded_agent(
      bits()->spec(),
      make_agent(parse_config("{loss: {name: dqn}, replay: {sampler: {name: hindsight}}}"),
                 bits()->spec()),
      {.evaluation = bits});
  const TensorDict seen(
      {{"achieved_goal", torch::zeros({1, 2})}, {"desired_goal", torch::ones({1, 2})}}, {1});
  for (int step = 0; step < 4; ++step) agent->act({1}, seen);
  EXPECT_EQ(agent->trainer().frames(), 0);
  agent->observe({1}, {times_out_with(-1)}, seen);
  EXPECT_EQ(agent->trainer().frames(), 4);
}

TEST(EmbeddedAgent, FrozenItNeitherExploresNorKeepsSteps) {
  ParrotStage stage(StagePlan{.steps = 1});
  stage.act({1}, {10});
  stage.agent.observe({1}, {earns(1)});
  stage.agent.set_frozen(true);
  EXPECT_TRUE(test::close(stage.act({1, 2}, {11, 20}), {-11.0, -20.0}));
  stage.agent.observe({1, 2}, {earns(100), dies_with(100)});
  stage.act({1}, {12});
  EXPECT_FALSE(stage.agent.is_ready());
  EXPECT_TRUE(stage.learn().empty());

  stage.agent.set_frozen(false);
  stage.agent.observe({1}, {earns(100)});
  EXPECT_TRUE(test::close(stage.act({1}, {13}), {13.0}));
  stage.agent.observe({1}, {dies_with(2)});
  EXPECT_THAT(stage.learn(), ElementsAre("10 -> 11 for 1, cut", "13 -> 13 for 2, dead"));
  EXPECT_EQ(stage.row.at("episodes"), 0);
}

TEST(EmbeddedAgent, FinishesAtTotalFramesAndGoesOnActing) {
  const test::TempDir temp;
  const StagePlan plan{.steps = 2,
                       .options = EmbeddedOptions(),
                       .run = RunOptions{.total_frames = 4, .folder = temp / "run"}};
  for (const bool resumed : {false, true}) {
    SCOPED_TRACE(resumed ? "resumed" : "first");
    ParrotStage stage(plan);
    if (resumed) stage.agent.resume();
    EXPECT_EQ(stage.agent.summary().has_value(), resumed);
    stage.walk(10);
    ASSERT_TRUE(stage.agent.summary().has_value());
    EXPECT_EQ(stage.agent.summary()->frames, 4);
    EXPECT_EQ(stage.agent.summary()->updates, 2);
    stage.agent.set_frozen(false);
    EXPECT_TRUE(test::close(stage.act({1}, {5}), {-5.0}));
    EXPECT_TRUE(exists(plan.run.folder / "policy.safetensors"));
    EXPECT_TRUE(exists(plan.run.folder / "summary.json"));
  }
}

TEST(EmbeddedAgent, AHookFinishesTheRunAndShouldStopOnlyFreezesIt) {
  StagePlan plan{.steps = 2, .options = EmbeddedOptions()};
  plan.hooks.end_early = [](const Metrics& row) { return row.at("frames") >= 4; };
  ParrotStage stage(plan);
  stage.agent.trainer().should_stop = [] { return true; };
  stage.walk(10);
  EXPECT_EQ(stage.frames(), 2);
  EXPECT_TRUE(stage.agent.is_frozen());
  EXPECT_FALSE(stage.agent.summary().has_value());

  stage.agent.set_frozen(false);
  stage.walk(10);
  EXPECT_EQ(stage.frames(), 4);
  EXPECT_TRUE(stage.agent.summary().value_or(Summary()).ended_early);
}

TEST(EmbeddedAgent, EpisodesOutliveAResumeOnlyIfTheSimulatorDoes) {
  for (const bool simulator_resumes : {true, false}) {
    const test::TempDir temp;
    StagePlan plan;
    plan.options.simulator_resumes = simulator_resumes;
    plan.run.folder = temp / "run";
    {
      ParrotStage first(plan);
      first.walk(2);
      first.agent.save();
    }
    ParrotStage stage(plan);
    stage.agent.resume();
    stage.agent.observe({1}, {earns(4)});
    stage.act({1}, {3});
    stage.agent.observe({1}, {dies_with(8)});
    const std::vector<std::string> steps = stage.learn();
    if (simulator_resumes) {
      EXPECT_THAT(steps, ElementsAre("1 -> 2 for 1", "2 -> 3 for 5", "3 -> 3 for 8, dead"));
    } else {
      EXPECT_THAT(steps, ElementsAre("1 -> 2 for 1, cut", "3 -> 3 for 8, dead"));
    }
    EXPECT_EQ(stage.row.at("episode_return"), simulator_resumes ? 14 : 8);
    EXPECT_EQ(stage.notes.find("inexact") == std::string::npos, simulator_resumes) << stage.notes;
  }
}

TEST(EmbeddedAgent, BadInputIsNamedAndChangesNothing) {
  ParrotStage stage;
  EmbeddedAgent& agent = stage.agent;
  stage.act({1, 2}, {10, 20});
  const NamedTensors before = state_dict(agent.trainer());
  const auto refuses = [&](const char* words, const std::function<void()>& call) {
    EXPECT_TRUE(test::throws(call, {words}));
    EXPECT_TRUE(test::all_close(state_dict(agent.trainer()), before, 0)) << words;
  };
  const TensorDict misnamed({{"position", sights({1})}}, {1});
  refuses("Agent 1 is named twice", [&] { stage.act({1, 2, 1}, {0, 0, 0}); });
  refuses("one row for each id", [&] { stage.act({1, 2}, {0}); });
  refuses("[1, 3]", [&] { agent.act({1}, torch::zeros({1, 3})); });
  refuses("must be Float", [&] { agent.act({1}, torch::zeros({1, 1}, torch::kLong)); });
  refuses("needs \"observation\"", [&] { agent.act({1}, misnamed); });
  refuses("not finite for agent 2", [&] { stage.act({1, 2}, {0, INFINITY}); });
  refuses("2 ids and 1 outcomes", [&] { agent.observe({1, 2}, {earns(1)}); });
  refuses("Agent 2 is named twice", [&] { agent.observe({2, 2}, {earns(1), earns(1)}); });
  refuses("reward of agent 2", [&] { agent.observe({1, 2}, {dies_with(1), earns(NAN)}); });
  refuses("reward of agent 1", [&] { agent.observe({1}, {earns(1e300)}); });
  refuses("one row for each id", [&] { agent.observe({1}, {earns(1)}, last_sights({0, 0})); });
  refuses("not finite for agent 2",
          [&] { agent.observe({1, 2}, {dies_with(1), times_out_with(1)}, last_sights({0, NAN})); });
  refuses("RunOptions::folder", [&] { agent.save(); });

  stage.act({1, 2}, {11, 21});
  EXPECT_THAT(stage.learn(), ElementsAre("10 -> 11 for 0, cut", "20 -> 21 for 0, cut"));
}

TEST(EmbeddedAgent, RefusesOptionsThatItCannotHonour) {
  const auto refuses = [](const char* words, const StagePlan& plan) {
    EXPECT_TRUE(test::throws([&] { const ParrotStage stage(plan); }, {words}));
  };
  const auto drifting = std::make_shared<OrnsteinUhlenbeckNoise>(std::make_shared<ParrotPolicy>(),
                                                                 Spec::bounded({1}, -1.0, 1.0));
  refuses("must be positive", {.options = EmbeddedOptions{.agents = 0}});
  refuses("offline", {.off_policy = OffPolicyOptions{.offline = true}});
  refuses("GaussianNoise", {.explorer = drifting});
  refuses("evaluation", {.run = RunOptions{.eval = {.every_frames = 10}}});
}

struct HerdPlan {
  bool on_policy = true;
  bool fast_path = true;
  torch::Device device = torch::kCPU;
  std::filesystem::path folder;
};

/// PPO or two-step DQN, for four agents that skip ticks, die, time out and return. A tick depends
/// only on its number and the actions, so the simulator can go on from any.
struct MaskedHerd {
  explicit MaskedHerd(const HerdPlan& plan) : device(plan.device) {
    EnvSpec spec{Spec::unbounded({2}), Spec::categorical(3)};
    spec.observation.set("action_mask", Spec::unbounded({3}, torch::kBool));
    RunOptions run{.fast_path = plan.fast_path, .folder = plan.folder};
    run.learner.update.optimizer = SGDOptions{.lr = 0.01, .momentum = 0.5};
    const EmbeddedOptions options{.agents = 4, .simulator_resumes = true};
    const Agent parts = plan.on_policy ? ppo() : dqn(spec.action);
    loss = parts.loss;
    if (plan.on_policy) {
      agent.emplace(spec, parts, OnPolicyOptions{.steps = 6, .epochs = 2, .minibatch_size = 16},
                    run, options);
    } else {
      OffPolicyOptions pace{.warmup_frames = 20, .updates_per_frame = 0.25, .batch_size = 8};
      pace.replay = {.capacity = 64, .n_step = 2};
      agent.emplace(spec, parts, pace, run, options);
    }
  }

  std::shared_ptr<MLP> network(int64_t out) const {
    Rng rng(out);
    const DeviceScope scope(device);
    return mlp({.in = 2, .out = out, .hidden = {8}}, rng);
  }
  Agent ppo() const {
    const auto actor = categorical_actor(network(3));
    const auto critic = value_critic(network(1));
    return {.loss = std::make_shared<ClipPPOLoss>(actor, critic),
            .policy = actor,
            .estimator = std::make_shared<GAE>(critic)};
  }
  Agent dqn(const Spec& action) const {
    const auto actor = q_actor(network(3));
    const EpsilonGreedyOptions greedy{.epsilon = {.start = 1, .end = 0.2, .frames = 100}};
    return {.loss = std::make_shared<DQNLoss>(actor, DQNOptions{.target = {.period = 5}}),
            .policy = actor,
            .explorer = std::make_shared<EpsilonGreedy>(actor, action, greedy)};
  }

  void play_tick(int64_t tick) {
    Rng rng(tick, "tick");
    std::vector<int64_t> ids = {0, 1, 2, 3};
    ids.erase(ids.begin() + rng.index(4));
    const int64_t forbidden = rng.index(3);
    const TensorDict inputs({{"observation", normal(0.0, 1.0, {3, 2}, rng)},
                             {"action_mask", torch::arange(3).ne(forbidden).repeat({3, 1})}},
                            {3});
    const torch::Tensor actions = agent->act(ids, inputs.to(device));
    ASSERT_TRUE(actions.is_cpu());
    EXPECT_FALSE(actions.eq(forbidden).any().item<bool>()) << "tick " << tick;
    std::vector<Outcome> outcomes;
    for (int64_t i = 0; i < 3; ++i) {
      const double fate = rng.uniform();
      outcomes.push_back({.reward = 0.1 * actions[i].item<double>(),
                          .terminated = (fate < 0.1),
                          .truncated = (fate > 0.95)});
    }
    agent->observe(ids, outcomes, inputs.to(device));
  }
  void play(int64_t first_tick, int64_t end_tick) {
    for (int64_t tick = first_tick; tick < end_tick; ++tick) play_tick(tick);
  }

  torch::Device device;
  std::shared_ptr<LossModule> loss;
  std::optional<EmbeddedAgent> agent;
};

TEST(EmbeddedAgent, KeepsToMasksWarmingUpExploringAndFrozen) {
  for (const bool on_policy : {true, false}) {
    MaskedHerd herd(HerdPlan{.on_policy = on_policy});
    herd.play(0, 40);
    EXPECT_GT(herd.agent->trainer().frames(), 60);
    herd.agent->set_frozen(true);
    herd.play(40, 60);
  }
}

TEST(EmbeddedAgent, ResumesToTheSameBits) {
  for (const bool on_policy : {true, false}) {
    SCOPED_TRACE(on_policy ? "PPO" : "DQN");
    MaskedHerd straight(HerdPlan{.on_policy = on_policy});
    const torch::Tensor untrained = straight.loss->trainable_parameters()[0].detach().clone();
    straight.play(0, 60);
    EXPECT_FALSE(untrained.equal(straight.loss->trainable_parameters()[0]));

    // Some saves come before any batch, or hold steps that were themselves loaded.
    const test::TempDir temp;
    std::optional<MaskedHerd> broken;
    int64_t tick = 0;
    for (const int64_t end : {2, 3, 3, 14, 37, 60}) {
      broken.emplace(HerdPlan{.on_policy = on_policy, .folder = temp / "run"});
      if (tick > 0) broken->agent->resume();
      broken->play(std::exchange(tick, end), end);
      broken->agent->save();
    }
    EXPECT_EQ(broken->agent->trainer().frames(), straight.agent->trainer().frames());
    EXPECT_TRUE(test::all_close(state_dict(*broken->loss), state_dict(*straight.loss), 0));
  }
}

TEST(EmbeddedAgent, LearnsTheSameOnEveryDevice) {
  for (const bool on_policy : {true, false}) {
    MaskedHerd host(HerdPlan{.on_policy = on_policy, .fast_path = false});
    host.play(0, 30);
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(c10::str(on_policy ? "PPO on " : "DQN on ", device));
      MaskedHerd herd(HerdPlan{.on_policy = on_policy, .fast_path = false, .device = device});
      herd.play(0, 30);
      EXPECT_EQ(herd.loss->trainable_parameters()[0].device(), device);
      EXPECT_TRUE(test::all_close(state_dict(*herd.loss), state_dict(*host.loss), 1e-4));
    }
  }
}

}  // namespace
}  // namespace wick
