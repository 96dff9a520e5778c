#include <wick/replay/holdout.h>

#include <tests/support/testing.h>
#include <wick/replay/replay_buffer.h>

#include <set>

namespace wick {
namespace {

/// Steps that know their episode.
TensorDict episodes_of(int64_t count, int64_t length) {
  const torch::Tensor step = torch::arange(count * length).unsqueeze(1);
  return {
      {{"episode", step.floor_divide(length)}, {"next.done", step.remainder(length) == length - 1}},
      {count * length}};
}

TEST(Holdout, HoldsBackWholeEpisodesThatNoSampleOrWindowTouches) {
  for (const int64_t window : {1, 8}) {
    const auto sampler = std::make_shared<HoldoutSampler>(0.1);
    sampler->set_use({.spec = {{}, Spec::categorical(2)}, .window = window});
    ReplayBuffer replay({.sampler = sampler});
    replay.extend(episodes_of(40, 5));
    std::set<int64_t> held, drawn;
    for (const std::vector<int64_t>& slots : sampler->held_back(replay.storage())) {
      EXPECT_EQ(slots.size(), 5);
      EXPECT_EQ(slots.front() % 5, 0);
      held.insert(slots.front() / 5);
    }
    EXPECT_EQ(held.size(), 4);
    const torch::Tensor seen = replay.sample_sequences(3000, window).at("episode").flatten();
    drawn.insert(seen.data_ptr<int64_t>(), seen.data_ptr<int64_t>() + seen.numel());
    EXPECT_EQ(drawn.size(), 36);
    for (const int64_t episode : held) EXPECT_FALSE(drawn.contains(episode));
  }
}

TEST(Holdout, TakesPiecesOfOneLongEpisodeUpToItsLimit) {
  HoldoutSampler sampler(0.1);
  ReplayBuffer replay({.capacity = 300'000});
  replay.extend(episodes_of(1, 300'000));
  EXPECT_EQ(sampler.held_back(replay.storage()).size(), 10);
  EXPECT_EQ(sampler.held_back(replay.storage())[0].size(), 1000);
}

}  // namespace
}  // namespace wick
