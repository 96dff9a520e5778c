#include <wick/trainers/curriculum.h>

#include <tests/support/testing.h>
#include <wick/config/agent_setup.h>
#include <wick/envs/classic_control.h>
#include <wick/trainers/detail/curriculum_state.h>

namespace wick {
namespace {

/// Its episodes are `length` steps long, and it logs what it knew as each began.
class Announcer final : public Env {
 public:
  explicit Announcer(double level, int64_t length = 2) : level_(level), length_(length) {}

  EnvSpec spec() const override { return {Spec::unbounded({1}), Spec::categorical(2)}; }
  void reset(const ResetInput& in, EnvOutput& out) override {
    progress_ = in.progress;
    left_ = in.index == 0 ? length_ : 1;
    out.observe({0});
  }
  void step(const StepInput& in, EnvOutput& out) override {
    out.observe({0});
    out.reward = level_;
    out.terminated = --left_ == 0;
    out.log("progress", progress_);
    if (out.terminated) out.log("first", in.index == 0 ? 1 : 0);
  }

 private:
  double level_, progress_ = 0;
  int64_t length_, left_ = 0;
};

AgentSetup announcer_setup(const std::string& more) {
  return make_agent(parse_config("{loss: {name: a2c}, trainer: {steps: 4}, " + more + "}"),
                    Announcer(0).spec());
}

TEST(Curriculum, AScheduleReachesNewEpisodesAndEvaluationsHaveItsEnd) {
  const auto envs = make_envs<Announcer>({}, 8.0);
  envs->follow_settings(
      [](const Metrics& settings) { return std::make_unique<Announcer>(settings.at("level")); },
      {{"level", 8}});
  AgentSetup setup = announcer_setup("total_frames: 12, eval: {episodes: 1}");
  setup.run.curriculum = {{"level", Schedule{.start = 0, .end = 8, .frames = 16}}};
  const auto trainer = make_trainer({.training = envs}, setup);
  std::vector<double> returns, progress;
  trainer->on_log = [&](const Metrics& row) {
    returns.push_back(row.at("episode_return"));
    progress.push_back(12 * row.at("env/progress"));
  };
  const EpisodeStats score = trainer->train().evaluation;
  // The levels are 0, 2 and 4. The first of a batch's two episodes began in the batch before.
  EXPECT_EQ(returns, (std::vector<double>{0, 2, 6}));
  EXPECT_TRUE(test::close(torch::tensor(progress), {0, 2, 6}));
  EXPECT_EQ(score.return_mean, 16);
  EXPECT_EQ(score.logged.at("progress"), 1);
}

TEST(Curriculum, AnEvaluationThatAStopInterruptedStillAdvancesIt) {
  const test::TempDir dir;
  const auto make = [&] {
    const auto envs = make_envs<Announcer>({}, 3.0);
    envs->follow_settings(
        [](const Metrics& now) { return std::make_unique<Announcer>(now.at("level")); },
        {{"level", 3}});
    AgentSetup setup =
        announcer_setup("total_frames: 8, eval: {every_frames: 4, periodic_episodes: 1}");
    setup.run.curriculum = {
        {"level", StageRule{.stages = {1, 3}, .metric = "eval_return", .above = 0, .episodes = 1}}};
    setup.run.folder = dir / "run";
    return make_trainer(
        {.training = envs, .evaluation = [] { return make_envs<Announcer>({}, 3.0); }}, setup);
  };
  auto trainer = make();
  trainer->should_interrupt = [] { return true; };
  EXPECT_TRUE(trainer->train().stopped);

  trainer = nullptr;
  trainer = make();
  trainer->resume();
  double level = 0;
  trainer->on_log = [&](const Metrics& row) { level = row.at("curriculum/level"); };
  trainer->train();
  EXPECT_EQ(level, 3);
}

TEST(Curriculum, NeedsEnvironmentsThatFollowIt) {
  AgentSetup setup = announcer_setup("total_frames: 12");
  setup.run.curriculum = {{"level", Schedule()}};
  EXPECT_TRUE(
      test::throws([&] { make_trainer({.training = make_envs<Announcer>({}, 8.0)}, setup); },
                   {"follow_settings"}));
}

TEST(Curriculum, ARuleWeighsRowsByWhatTheyHold) {
  detail::CurriculumState state(
      {{"level", StageRule{.stages = {1, 2}, .metric = "won", .above = 0.5}}});
  const auto add = [&](double won, double episodes) {
    state.add_row({{"frames", 1}, {"episodes", episodes}, {"env/won", won}},
                  {{"env/won", episodes}});
    state.fall_due();
    state.advance(communicator(), {1, 1});
    return state.settings(0).at("level");
  };
  EXPECT_EQ(add(1, 2), 1);     // Too few episodes.
  EXPECT_EQ(add(0.25, 8), 1);  // 4 of 10, though the mean of the rows is 0.625.
  EXPECT_EQ(add(0.5, 10), 2);
}

TEST(Curriculum, BatchesThatWorkersHadBegunDoNotCountForTheNextStage) {
  detail::CurriculumState state({{"level", StageRule{.stages = {1, 2, 3}, .above = 0}}});
  std::vector<double> levels;
  for (int64_t frames = 100; frames <= 500; frames += 100) {
    state.add_row({{"frames", frames}, {"episodes", 10}, {"episode_return", 1}}, {});
    state.fall_due();
    state.advance(communicator(), {.episodes = 4, .until_frame = frames + 200});
    levels.push_back(state.settings(frames).at("level"));
  }
  EXPECT_EQ(levels, (std::vector<double>{2, 2, 2, 2, 3}));
}

TEST(Curriculum, AnEnvironmentThatIsMadeAnewHasItsOwnTimeLimit) {
  const auto envs = make_envs<CartPole>();
  struct Brief final : Env {
    EnvSpec spec() const override { return {Spec::unbounded({4}), Spec::categorical(2), 1}; }
    void reset(const ResetInput& /*in*/, EnvOutput& /*out*/) override {}
    void step(const StepInput& /*in*/, EnvOutput& /*out*/) override {}
  };
  envs->follow_settings([](const Metrics&) { return std::make_unique<Brief>(); }, {{"size", 2}});
  envs->set_run_progress({0, {{"size", 1}}});
  envs->reset_all();
  EXPECT_TRUE(envs->step(envs->spec().action.zero({1})).at("truncated").item<bool>());
}

TEST(Evaluate, ReportsWhatTheScoredEpisodesLogged) {
  // The second environment ends 20 episodes while the first plays its one.
  const auto envs = make_envs<Announcer>({.num_envs = 2}, 1.0, 20);
  const EpisodeStats score =
      evaluate(envs, announcer_setup("seed: 1").agent.policy, {.episodes = 2});
  EXPECT_EQ(score.logged.at("first"), 0.5);
  EXPECT_EQ(score.returns, (std::vector<double>{1, 20}));
  EXPECT_LT(envs->take_metrics().at("first"), 0.1);
}

}  // namespace
}  // namespace wick
