#include <tests/support/testing.h>
#include <wick/replay/replay_buffer.h>

namespace wick {
namespace {

/// Environment e observes first + 100 e + t at time t. Episodes end where t % 3 is 2.
TensorDict lanes(int64_t envs, int64_t time, int64_t first = 0) {
  const torch::Tensor t = torch::arange(time).view({1, time, 1}).repeat({envs, 1, 1});
  return TensorDict({{"observation", t + torch::arange(envs).view({envs, 1, 1}) * 100 + first},
                     {"next.reward", torch::zeros({envs, time, 1})},
                     {"next.done", t.remainder(3).eq(2)}},
                    {envs, time});
}

TEST(ReplaySequences, FollowALaneAcrossEpisodesUntilItRunsOut) {
  ReplayBuffer replay({.capacity = 35});  // Of 40 steps.
  replay.extend(lanes(2, 8));
  replay.extend(lanes(3, 8, 1000));
  const TensorDict batch = replay.sample_sequences(200, 6);
  const torch::Tensor &seen = batch.at("observation"), &continues = batch.at("continues");
  ASSERT_EQ(continues.sizes().vec(), (std::vector<int64_t>{200, 6, 1}));
  ASSERT_EQ(continues.scalar_type(), torch::kBool);
  EXPECT_FALSE(continues.select(1, 0).any().item<bool>());

  const torch::Tensor before = seen.narrow(1, 0, 5), after = seen.narrow(1, 1, 5);
  const torch::Tensor time = before.remainder(100), runs_out = time.eq(7);
  EXPECT_TRUE((runs_out | after.eq(before + 1)).all().item<bool>());
  EXPECT_TRUE(continues.narrow(1, 1, 5).equal(time.ne(7) & time.remainder(3).ne(2)));
}

TEST(ReplaySequences, StartAtEveryStepAlikeEvenInABufferShorterThanThey) {
  ReplayBuffer replay({.capacity = 10});
  replay.extend(lanes(1, 4));
  const torch::Tensor seen = replay.sample_sequences(10'000, 6).at("observation");
  const torch::Tensor starts = seen.select(1, 0).flatten();
  EXPECT_TRUE(starts.equal(torch::tensor(replay.sampled_slots())));
  EXPECT_TRUE(test::close(starts.bincount() / 10'000.0, {0.25, 0.25, 0.25, 0.25}, 0.015));
}

TEST(ReplaySequences, NStepReturnsEndWithTheEpisodeOrTheWindow) {
  ReplayBuffer replay({.capacity = 10, .n_step = 2, .gamma = 0.5});
  TensorDict steps = lanes(1, 9);
  steps.set("next.reward", steps.at("observation").to(torch::kFloat));
  replay.extend(steps.set("next.observation", steps.at("observation") + 1));
  const TensorDict batch = replay.sample_sequences(200, 4);
  const auto from_one =
      std::ranges::find(replay.sampled_slots(), 1) - replay.sampled_slots().begin();
  ASSERT_LT(from_one, 200);
  // Steps 1 to 4. The episode ends with 2, and 5 is beyond the window.
  const TensorDict window = batch[from_one];
  EXPECT_TRUE(test::close(window.at("steps_to_next_obs"), {2, 1, 2, 1}));
  EXPECT_TRUE(test::close(window.at("next.reward"), {1 + 0.5 * 2, 2, 3 + 0.5 * 4, 4}));
  EXPECT_TRUE(test::close(window.at("next.observation"), {3, 3, 5, 5}));
}

TEST(ReplaySequences, AWindowHasThePriorityAndTheWeightOfItsFirstStep) {
  ReplayBuffer replay(
      {.capacity = 2, .priority = PriorityOptions{.alpha = 1, .beta = 1, .eps = 0}});
  replay.extend(lanes(1, 2));
  const torch::Tensor starts = replay.sample_sequences(64, 2).at("observation").select(1, 0);
  // The mean sizes are 2 for windows from step 0, and 6 from step 1.
  replay.update_priorities((starts * 2 + 1) * torch::tensor({1.0F, -3.0F}));
  EXPECT_DOUBLE_EQ(replay.probability(0), 0.25);

  const TensorDict batch = replay.sample_sequences(64, 2);
  const torch::Tensor first = batch.at("observation").select(1, 0).expand({64, 2});
  EXPECT_TRUE(test::close(batch.at("priority_weight"), (first * 2.0 + 1).reciprocal()));

  replay.sample(64);
  EXPECT_TRUE(test::throws([&] { replay.update_priorities(torch::ones({64, 2})); }, {"[64, 2]"}));
}

TEST(ReplaySequences, RefuseEmptyWindows) {
  ReplayBuffer plain({.capacity = 10});
  plain.extend(lanes(1, 4));

  EXPECT_TRUE(test::throws([&] { plain.sample_sequences(1, 0); }, {"positive"}));
}

}  // namespace
}  // namespace wick
