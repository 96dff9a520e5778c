#include <wick/trainers/curriculum.h>

#include <tests/support/testing.h>
#include <wick/config/agent_setup.h>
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
    state.add_row({{"episodes", episodes}, {"env/won", won}}, {{"env/won", episodes}});
    state.advance(communicator(), 1);
    return state.settings(0).at("level");
  };
  EXPECT_EQ(add(1, 2), 1);     // Too few episodes.
  EXPECT_EQ(add(0.25, 8), 1);  // 4 of 10, though the mean of the rows is 0.625.
  EXPECT_EQ(add(0.5, 10), 2);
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
