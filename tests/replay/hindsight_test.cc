#include <wick/replay/hindsight.h>

#include <tests/support/testing.h>
#include <wick/envs/bit_flip.h>
#include <wick/envs/classic_control.h>
#include <wick/envs/env_batch.h>
#include <wick/replay/replay_buffer.h>

#include <set>

namespace wick {
namespace {

SamplerUse use_of(const std::shared_ptr<BatchedEnv>& envs) {
  return {envs->spec(), [envs] { return envs; }};
}

/// Two environments of six steps, whose episodes end after steps 2 and 5. Step t of environment e
/// achieves 10 e + t + 1, and all want 99. Step 2 of the first is terminated, for no goal's sake.
ReplayBuffer with_two_lanes(const HindsightOptions& options, int64_t capacity = 12) {
  const auto sampler = std::make_shared<HindsightSampler>(options);
  sampler->set_use(use_of(make_envs<BitFlip>({}, BitFlipOptions{.bits = 1})));
  const torch::Tensor time = torch::arange(6).expand({2, 6}).unsqueeze(-1);
  const torch::Tensor before = (time + torch::tensor({0, 10}).view({2, 1, 1})).to(torch::kFloat);
  const torch::Tensor wanted = torch::full_like(before, 99), done = time.remainder(3) == 2;
  ReplayBuffer replay({.capacity = capacity, .seed = test::seed(1), .sampler = sampler});
  replay.extend({{{"achieved_goal", before},
                  {"desired_goal", wanted},
                  {"next.achieved_goal", before + 1},
                  {"next.desired_goal", wanted},
                  {"next.reward", -torch::ones_like(before)},
                  {"next.terminated", before == 2},
                  {"next.truncated", done & (before != 2)},
                  {"next.done", done}},
                 {2, 6}});
  return replay;
}

/// Each step that was drawn, with the goal that it was given.
std::set<std::pair<int, int>> goals_in(const TensorDict& sample) {
  std::set<std::pair<int, int>> pairs;
  for (int64_t i = 0; i < sample.numel(); ++i)
    pairs.emplace(sample.at("achieved_goal")[i].item<int>(),
                  sample.at("desired_goal")[i].item<int>());
  return pairs;
}

TEST(Hindsight, GivesEveryLaterGoalOfTheEpisodeAndNoOther) {
  std::set<std::pair<int, int>> expected;
  for (const int start : {0, 3, 10, 13}) {
    for (int step = start; step < start + 3; ++step) {
      for (int goal = step + 1; goal <= start + 3; ++goal) expected.emplace(step, goal);
    }
  }
  EXPECT_EQ(goals_in(with_two_lanes({.share = 1}).sample(2000)), expected);
}

TEST(Hindsight, FindsTheFinalGoalInABufferThatHasWrapped) {
  const HindsightOptions options{.share = 1, .strategy = HindsightOptions::Strategy::kFinal};
  const std::set<std::pair<int, int>> expected = {{12, 13}, {3, 6},   {4, 6},  {5, 6},
                                                  {13, 16}, {14, 16}, {15, 16}};
  EXPECT_EQ(goals_in(with_two_lanes(options, 7).sample(500)), expected);
}

TEST(Hindsight, JudgesItsShareAnewAndLeavesTheStoredStepsAlone) {
  ReplayBuffer replay = with_two_lanes({.share = 0.8});
  const TensorDict sample = replay.sample(4000);
  const torch::Tensor goal = sample.at("desired_goal");
  const torch::Tensor reached = goal == sample.at("next.achieved_goal");
  EXPECT_NEAR((goal != 99).to(torch::kFloat).mean().item<double>(), 0.8, 0.04);
  EXPECT_TRUE(goal.equal(sample.at("next.desired_goal")));
  EXPECT_TRUE(test::close(sample.at("next.reward"), reached.to(torch::kFloat) - 1));
  EXPECT_TRUE(sample.at("next.terminated").equal(reached | (sample.at("achieved_goal") == 2)));
  EXPECT_TRUE((replay.steps().at("desired_goal") == 99).all().item<bool>());
  EXPECT_TRUE((replay.steps().at("next.reward") == -1).all().item<bool>());
}

TEST(Hindsight, AStepThatReachedItsOwnGoalGoesOnUnderAnother) {
  const auto sampler = std::make_shared<HindsightSampler>(
      HindsightOptions{.share = 1, .strategy = HindsightOptions::Strategy::kFinal});
  sampler->set_use(use_of(make_envs<BitFlip>({}, BitFlipOptions{.bits = 1})));
  const auto column = [](float a, float b) { return torch::tensor({a, b}).view({2, 1}); };
  ReplayBuffer replay({.sampler = sampler});
  replay.extend({{{"achieved_goal", column(0, 1)},
                  {"desired_goal", column(1, 1)},
                  {"next.achieved_goal", column(1, 2)},
                  {"next.desired_goal", column(1, 1)},
                  {"next.reward", column(0, -1)},
                  {"next.terminated", column(1, 0) > 0}},
                 {2}});
  const TensorDict sample = replay.sample(50);
  EXPECT_TRUE(sample.at("next.terminated").equal(sample.at("achieved_goal") == 1));
}

TEST(Hindsight, SaysWhatItNeeds) {
  HindsightSampler sampler;
  EXPECT_TRUE(test::throws([&] { sampler.set_use(use_of(make_envs<CartPole>({}))); },
                           {"achieved_goal and desired_goal"}));
  SamplerUse use = use_of(make_envs<BitFlip>({}));
  use.envs = [] { return make_envs<CartPole>({}); };
  EXPECT_TRUE(test::throws([&] { sampler.set_use(use); }, {"wick::GoalEnv"}));
  use.n_step = 3;
  EXPECT_TRUE(test::throws([&] { sampler.set_use(use); }, {"n_step"}));
}

TEST(BitFlip, EndsWithNoCostOnTheMatch) {
  const auto envs = make_envs<BitFlip>({.seed = test::seed(1)}, BitFlipOptions{.bits = 8});
  const TensorDict start = envs->reset_all().clone();
  const torch::Tensor wrong = (start.at("achieved_goal") != start.at("desired_goal"))[0].nonzero();
  for (int64_t i = 0; i < wrong.size(0); ++i) {
    const TensorDict step = envs->step(wrong[i]);
    const bool is_last = i + 1 == wrong.size(0);
    EXPECT_EQ(step.at("reward").item<float>(), is_last ? 0 : -1);
    EXPECT_EQ(step.at("terminated").item<bool>(), is_last);
  }
  EXPECT_EQ(envs->take_metrics().at("is_success"), 1);
}

}  // namespace
}  // namespace wick
