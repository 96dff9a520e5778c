#include <wick/collectors/evaluate.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/modules/actors.h>
#include <wick/modules/linear.h>

#include <cmath>

namespace wick {
namespace {

/// Prefers the second action, but only just.
std::shared_ptr<Policy> hesitant_policy() {
  return categorical_actor(
      std::make_shared<Linear>(torch::zeros({2, 1}), torch::tensor({0.0, 0.01})));
}

TEST(Evaluate, EachEnvironmentPlaysAFixedShare) {
  // Episodes of 1 step return 2; those of 10 steps return 2 + ... + 11 = 65.
  const auto envs = test::counters(2, {.ends = {2, 11}});
  const EpisodeStats even = evaluate(envs, hesitant_policy(), {.episodes = 4});
  EXPECT_EQ(even.episodes, 4);
  EXPECT_DOUBLE_EQ(even.length_mean, 5.5);
  EXPECT_DOUBLE_EQ(even.return_mean, 33.5);
  EXPECT_DOUBLE_EQ(even.return_std, 31.5);

  const EpisodeStats odd = evaluate(envs, hesitant_policy(), {.episodes = 3});
  EXPECT_EQ(odd.episodes, 3);
  EXPECT_DOUBLE_EQ(odd.return_mean, (2 + 2 + 65) / 3.0);
}

TEST(Evaluate, AnEndlessEpisodeIsScoredWhereItIsCut) {
  // The first environment's episodes return 2. The second's are cut at 2 + ... + 21 = 230.
  const auto envs = test::counters(2, {.ends = {2, 0}});
  const EpisodeStats score = evaluate(envs, hesitant_policy(), {.episodes = 6, .cut_after = 20});
  EXPECT_EQ(score.episodes, 6);
  EXPECT_EQ(score.cut, 3);
  EXPECT_DOUBLE_EQ(score.return_mean, (2 + 230) / 2.0);

  const EpisodeStats endless =
      evaluate(envs, hesitant_policy(), {.episodes = 6, .cut_after = 10'000});
  EXPECT_EQ(endless.episodes, 4);
  EXPECT_EQ(endless.cut, 1);
}

TEST(Evaluate, StopsWhenAskedAndScoresNothing) {
  int asked = 0;
  const EvaluateOptions options{.should_stop = [&] { return ++asked == 3; }};
  EXPECT_EQ(evaluate(test::counters(2, {.ends = {2, 0}}), hesitant_policy(), options).episodes, 0);
}

TEST(Evaluate, ActsWithoutRandomness) {
  const auto pay_action = [](int64_t, const StepInput& in, EnvOutput& out) {
    out.reward = static_cast<double>(in.action.index());
  };
  const auto envs = test::counters(1, {.ends = {11}, .after_step = pay_action});
  EXPECT_DOUBLE_EQ(evaluate(envs, hesitant_policy(), {.episodes = 5}).return_mean, 10);
}

TEST(Evaluate, TellsTheEnvironmentsOnlyWhileItLasts) {
  const auto pay_flag = [](int64_t, const StepInput& in, EnvOutput& out) {
    out.reward = in.evaluation ? 1 : 0;
  };
  const auto envs = test::counters(1, {.ends = {4}, .after_step = pay_flag});
  EXPECT_DOUBLE_EQ(evaluate(envs, hesitant_policy(), {.episodes = 2}).return_mean, 3);
  envs->reset_all();
  EXPECT_TRUE(test::close(envs->step(test::first_choices(*envs)).at("reward"), {0}));
}

TEST(Evaluate, AnEndlessEpisodeIsAnErrorEvenBesideOnesThatEnd) {
  const auto envs = test::counters(2, {.ends = {2, 0}});
  const EvaluateOptions options{.episodes = 2, .max_steps = 64};
  EXPECT_TRUE(test::throws([&] { evaluate(envs, hesitant_policy(), options); },
                           {"64 steps", "max_episode_steps"}));
}

TEST(Evaluate, EpisodesThatAreAllDiscardedAreAnError) {
  const auto discard = [](int64_t, const StepInput&, EnvOutput& out) { out.discard = true; };
  const auto envs = test::counters(1, {.after_step = discard});
  const EvaluateOptions options{.episodes = 1, .max_steps = 64, .cut_after = 100};
  EXPECT_TRUE(test::throws([&] { evaluate(envs, hesitant_policy(), options); }, {"discarded"}));
}

TEST(Evaluate, TheStepLimitIsForOneEpisodeAndNotForAll) {
  const auto envs = test::counters(1, {.ends = {21}});
  const EpisodeStats stats = evaluate(envs, hesitant_policy(), {.episodes = 10, .max_steps = 64});
  EXPECT_DOUBLE_EQ(stats.length_mean, 20);
}

TEST(Evaluate, NoEpisodesIsAnErrorAndHasNoMean) {
  EXPECT_TRUE(test::throws([] { evaluate(test::counters(1), hesitant_policy(), {.episodes = 0}); },
                           {"positive number of episodes"}));
  EXPECT_TRUE(std::isnan(summarize({}).return_mean));
}

}  // namespace
}  // namespace wick
