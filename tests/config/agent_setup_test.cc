#include <wick/config/agent_setup.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

#include <gmock/gmock.h>

namespace wick {
namespace {

using testing::HasSubstr;

TEST(MakeAgent, NeedsOnlyASpec) {
  const EnvSpec spec{Spec::unbounded({5}), Spec::bounded({2}, -3, 3)};
  const AgentSetup setup =
      make_agent(parse_config("loss: {name: td3, gamma: 0.5}\nnetwork: {hidden: [7]}",
                              {"trainer.batch_size=9"}),
                 spec);
  EXPECT_EQ(setup.agent.loss->coefficient("gamma").item<double>(), 0.5);
  EXPECT_EQ(std::get<OffPolicyOptions>(setup.loop).batch_size, 9);
  EXPECT_EQ(setup.agent.policy->parameters()[0].sizes(), (c10::IntArrayRef{7, 5}));
  EXPECT_THAT(setup.run.config, HasSubstr("policy_delay: 2"));
  EXPECT_THAT(setup.notes, testing::IsEmpty());
}

TEST(MakeAgent, NotesKeysOfEnvironmentsAndRefusesUnknownOnes) {
  const EnvSpec spec = test::Counter().spec();
  const std::string yaml = "loss: {name: dqn}\nenv: {name: Mine, num_envs: 3, frame_stack: 4}";
  const AgentSetup setup = make_agent(parse_config(yaml), spec);
  EXPECT_EQ(setup.num_envs, 3);
  EXPECT_THAT(setup.notes, testing::ElementsAre(HasSubstr("env.frame_stack has no effect")));
  EXPECT_TRUE(test::throws([&] { make_agent(parse_config(yaml, {"loss.gama=1"}), spec); },
                           {"loss.gama", "\"gamma\""}));
}

TEST(MakeAgent, ItsSetupRunsInATrainerOrASimulator) {
  const std::string yaml =
      "total_frames: 8\nloss: {name: a2c}\ntrainer: {steps: 4}\neval: {episodes: 0}";
  const EnvSpec spec = test::Counter().spec();
  EXPECT_EQ(
      make_trainer({test::counters(1)}, make_agent(parse_config(yaml), spec))->train().updates, 2);

  const auto agent = make_embedded_agent(spec, make_agent(parse_config(yaml), spec));
  for (int step = 0; step < 9; ++step) agent->act({0}, torch::ones({1, 1}));
  ASSERT_TRUE(agent->summary());
  EXPECT_EQ(agent->summary()->updates, 2);
}

TEST(MakeAgent, ItsTrainerClipsActionsAsTheCommandLineDoes) {
  double largest = 0;
  test::CounterOptions options{.action = Spec::bounded({1}, -1, 1)};
  options.after_step = [&](int64_t, const StepInput& in, EnvOutput&) {
    largest = std::max<double>(largest, std::abs(in.action.values()[0]));
  };
  const auto envs = test::counters(1, options);
  const Config config = parse_config(
      "total_frames: 128\nloss: {name: a2c}\npolicy: {initial_std: 9}\neval: {episodes: 0}");
  make_trainer({envs}, make_agent(config, envs->spec()))->train();
  EXPECT_EQ(largest, 1);
}

TEST(MakeAgent, ARunResumesOnlyWithItsOwnConfigAndLoop) {
  const test::TempDir folder;
  const auto setup_with = [&](const std::string& change) {
    AgentSetup setup =
        make_agent(parse_config("total_frames: 4\nloss: {name: a2c}", {"eval.episodes=0", change}),
                   test::Counter().spec());
    setup.run.folder = folder / "run";
    return setup;
  };
  const auto resume_with = [&](const std::string& change) {
    make_trainer({test::counters(1)}, setup_with(change))->resume();
  };
  make_trainer({test::counters(1)}, setup_with("seed=1"))->train();
  EXPECT_TRUE(test::throws([&] { resume_with("optimizer.lr=0.5"); }, {"optimizer.lr", "0.001"}));
  EXPECT_NO_THROW(resume_with("total_frames=8"));

  const AgentSetup same = setup_with("seed=1");
  TrainingRun own({test::counters(1)}, same.agent, {}, same.run);
  EXPECT_TRUE(test::throws([&] { own.resume(); }, {"\"on-policy\"", "\"own\""}));
}

struct FadingOptions {
  Schedule share{.start = 1, .end = 1};
  Fields fields() { return {{"share", share, kFraction, ""}}; }
};

struct FadingSampler final : UniformSampler {
  explicit FadingSampler(const FadingOptions& options) : share(options.share) {}
  Schedule share;
};

TEST(MakeAgent, AnyPartsScheduleSpansTheRun) {
  Registry registry;
  registry.add_sampler<FadingSampler, FadingOptions>("fading");
  const Config config = parse_config(
      "total_frames: 400\nloss: {name: dqn}\nreplay: {sampler: {name: fading, share: {start: 1, "
      "end: 0}}}");
  const AgentSetup setup = make_agent(config, test::Counter().spec(), registry);
  const auto& sampler = std::get<OffPolicyOptions>(setup.loop).replay.sampler;
  EXPECT_EQ(dynamic_cast<FadingSampler&>(*sampler).share(100), 0.75);
}

struct StopAtOptions {
  int64_t frames = 1;
  Fields fields() { return {{"frames", frames, kPositive, ""}}; }
};

class StopAt final : public Hook {
 public:
  StopAt(const StopAtOptions& options, const Agent& /*agent*/, Context& context)
      : frames_(options.frames * context.num_envs()) {}
  bool end_early(TrainingRun& run, const Metrics& /*row*/) override {
    return run.frames() >= frames_;
  }

 private:
  int64_t frames_;
};

class IdleHook final : public Hook {};

class HookConfig : public testing::Test {
 protected:
  HookConfig() {
    registry.add_hook<StopAt, StopAtOptions>("stop_at");
    registry.add_hook<IdleHook>("idle");
  }
  AgentSetup with_hooks(const std::string& hooks) const {
    const std::string yaml =
        "total_frames: 50\nloss: {name: a2c}\ntrainer: {steps: 1}\neval: {episodes: 0}\n";
    return make_agent(parse_config(yaml + hooks), test::Counter().spec(), registry);
  }

  Registry registry;
};

TEST_F(HookConfig, RunsThemInTheOrderWrittenAndResolvesThemAll) {
  const AgentSetup setup = with_hooks("hooks:\n  idle:\n  stop_at: {frames: 3}");
  ASSERT_EQ(setup.agent.hooks.named.size(), 2U);
  EXPECT_EQ(setup.agent.hooks.named[0].first, "idle");
  EXPECT_EQ(make_agent(parse_config(setup.run.config), test::Counter().spec(), registry).run.config,
            setup.run.config);
  EXPECT_THAT(setup.run.config, HasSubstr("idle"));
  EXPECT_EQ(make_trainer({test::counters(1)}, setup)->train().frames, 3);
}

TEST_F(HookConfig, FalseTurnsOneOff) {
  EXPECT_TRUE(with_hooks("hooks: {stop_at: false}").agent.hooks.named.empty());
}

TEST_F(HookConfig, MistakesAreNamed) {
  EXPECT_TRUE(
      test::throws([&] { with_hooks("hooks: {stop_it: {}}"); }, {"hooks.stop_it", "\"stop_at\""}));
  EXPECT_TRUE(test::throws([&] { with_hooks("hooks: {stop_at: {frame: 2}}"); },
                           {"hooks.stop_at.frame", "\"frames\""}));
  EXPECT_TRUE(
      test::throws([&] { with_hooks("hooks: {idle: {frames: 2}}"); }, {"hooks.idle.frames"}));
  EXPECT_TRUE(test::throws([&] { with_hooks("hooks: {stop_at: {frames: 0}}"); }, {"above 0"}));
}

}  // namespace
}  // namespace wick
