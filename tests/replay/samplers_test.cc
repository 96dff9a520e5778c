#include <wick/replay/samplers.h>

#include <tests/support/testing.h>
#include <wick/replay/replay_buffer.h>

namespace wick {
namespace {

/// One episode of steps that are numbered from `first`.
TensorDict counted_steps(int64_t first, int64_t count) {
  return {{{"number", torch::arange(first, first + count, torch::kFloat)}}, {count}};
}

/// Walks back from the newest step, and marks each sample with its slots.
class BackwardsSampler final : public Sampler {
 public:
  int64_t draw(const ReplayStorage& storage, Rng& /*rng*/) override {
    return storage.slot_of_age(draws_++ % storage.size());
  }
  void on_write(const ReplayStorage& /*storage*/, int64_t slot) override {
    written.push_back(slot);
  }
  void finish(const ReplayStorage& /*storage*/, std::span<const int64_t> slots, TensorDict& sample,
              Rng& /*rng*/) override {
    sample.set("slot", torch::tensor(std::vector(slots.begin(), slots.end())));
  }
  void expose(State& state) override { state.add("draws", draws_); }

  std::vector<int64_t> written;

 private:
  int64_t draws_ = 0;
};

class FixedSampler final : public Sampler {
 public:
  explicit FixedSampler(int64_t slot) : slot_(slot) {}
  int64_t draw(const ReplayStorage& /*storage*/, Rng& /*rng*/) override { return slot_; }

 private:
  int64_t slot_;
};

TEST(Sampler, SeesEachWriteChoosesTheStepsAndIsSaved) {
  const auto sampler = std::make_shared<BackwardsSampler>();
  ReplayBuffer replay({.capacity = 4, .sampler = sampler});
  replay.extend(counted_steps(10, 3));
  replay.extend(counted_steps(13, 3));
  EXPECT_EQ(sampler->written, (std::vector<int64_t>{0, 1, 2, 3, 0, 1}));
  const TensorDict sample = replay.sample(3);
  EXPECT_TRUE(test::close(sample.at("number"), {15, 14, 13}));
  EXPECT_TRUE(test::close(sample.at("slot"), {1, 0, 3}));

  ReplayBuffer resumed({.capacity = 4, .sampler = std::make_shared<BackwardsSampler>()});
  load_state_dict(resumed, state_dict(replay));
  EXPECT_TRUE(test::close(resumed.sample(2).at("number"), {12, 15}));
}

TEST(Sampler, MistakesAreNamed) {
  const auto with_slot = [](int64_t slot) {
    ReplayBuffer replay({.sampler = std::make_shared<FixedSampler>(slot)});
    replay.extend(counted_steps(0, 3));
    return replay;
  };
  EXPECT_TRUE(test::throws([&] { with_slot(3).sample(1); }, {"slot 3", "0 to 2"}));
  EXPECT_TRUE(test::throws([&] { with_slot(2).sample_slices(1, 2); }, {"draws no step"}));
  EXPECT_TRUE(test::throws([&] { with_slot(0).probability(0); }, {"probability()"}));
  const ReplayOptions both{.priority = PriorityOptions(),
                           .sampler = std::make_shared<UniformSampler>()};
  EXPECT_TRUE(test::throws([&] { ReplayBuffer{both}; }, {"not both"}));
}

TEST(PrioritizedSampler, WorksAndResumesAsAUsersSamplerDoes) {
  const auto make = [] {
    const PriorityOptions options{.alpha = 1, .beta = 1, .eps = 0};
    return ReplayBuffer(
        {.capacity = 8, .sampler = std::make_shared<PrioritizedSampler>(8, options)});
  };
  ReplayBuffer replay = make(), resumed = make();
  replay.extend(counted_steps(0, 2));
  replay.update_priorities(std::vector<int64_t>{0, 1}, torch::tensor({1.0, -3.0}));
  load_state_dict(resumed, state_dict(replay));
  EXPECT_DOUBLE_EQ(resumed.probability(1), 0.75);
  const TensorDict sample = resumed.sample(16);
  EXPECT_TRUE(test::close(sample.at("priority_weight"), 1 / (1 + 2 * sample.at("number"))));
}

}  // namespace
}  // namespace wick
