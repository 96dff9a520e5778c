#include <wick/replay/detail/priorities.h>

#include <tests/support/testing.h>
#include <wick/modules/linear.h>
#include <wick/objectives/dqn.h>
#include <wick/replay/replay_buffer.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace wick {
namespace {

/// Steps that observe 0, 1, 2 and so on.
TensorDict slot_numbers(int64_t count) {
  return TensorDict({{"observation", torch::arange(count)}}, {count});
}

void set_first_priorities(ReplayBuffer& replay, const std::vector<double>& priorities) {
  std::vector<int64_t> slots(priorities.size());
  std::iota(slots.begin(), slots.end(), 0);
  replay.update_priorities(slots, at::tensor(priorities, torch::kDouble));
}

torch::Tensor slot_chances(const ReplayBuffer& replay) {
  std::vector<double> chances(replay.size());
  for (int64_t slot = 0; slot < replay.size(); ++slot) chances[slot] = replay.probability(slot);
  return at::tensor(chances, torch::kDouble);
}

ReplayOptions prioritized(int64_t capacity, double alpha, double eps = 0) {
  return {.capacity = capacity, .priority = PriorityOptions{.alpha = alpha, .beta = 1, .eps = eps}};
}

TEST(Priorities, ANewStepGetsTheTopPriorityWithAlphaAppliedOnce) {
  const auto chances = [](double alpha) {
    ReplayBuffer replay(prioritized(8, alpha));
    replay.extend(slot_numbers(2));
    set_first_priorities(replay, {1, 16});
    replay.extend(slot_numbers(1));
    return slot_chances(replay);
  };
  EXPECT_TRUE(test::close(chances(0.5), {1.0 / 9, 4.0 / 9, 4.0 / 9}));
  EXPECT_TRUE(test::close(chances(0), {1.0 / 3, 1.0 / 3, 1.0 / 3}));
}

TEST(Priorities, TheEndsOfTheMassFindFilledSlots) {
  detail::PriorityTree tree(500);
  Rng rng(1);
  tree.set(50, 1);
  for (int round = 0; round < 1000; ++round) {
    const int64_t slot = rng.index(100);
    tree.set(slot, slot != 50 && round % 4 == 0 ? 0 : std::exp(rng.uniform(-20, 20)));
    for (const double point : {0.0, tree.total(), std::nextafter(tree.total(), 0.0)}) {
      const int64_t found = tree.find(point);
      ASSERT_GE(found, 0);
      ASSERT_LT(found, 100);
      ASSERT_GT(tree.mass(found), 0);
    }
  }
}

TEST(Priorities, EachWeightBelongsToItsStep) {
  ReplayBuffer replay(prioritized(500, 1));
  replay.extend(slot_numbers(100));
  Rng rng(1);
  std::vector<double> priorities(100);
  for (int round = 0; round < 1000; ++round) {
    for (double& priority : priorities) priority = rng.uniform() < 0.2 ? 0 : rng.uniform(0.1, 10);
    set_first_priorities(replay, priorities);
  }
  const torch::Tensor all = at::tensor(priorities, torch::kDouble);
  const TensorDict batch = replay.sample(2000);
  EXPECT_TRUE(test::close(batch.at("observation"), torch::tensor(replay.sampled_slots()), 0));
  ASSERT_LT(batch.at("observation").max().item<int64_t>(), 100);
  const torch::Tensor drawn = all.index_select(0, batch.at("observation"));
  EXPECT_GT(drawn.min().item<double>(), 0);
  EXPECT_TRUE(test::close(batch.at("priority_weight"), all.masked_select(all.gt(0)).min() / drawn));
}

TEST(Priorities, WeightsScaleTheLossButNotTheNewPriorities) {
  const torch::Tensor zeros = torch::zeros({2, 1});
  ReplayBuffer replay(prioritized(2, 1));
  replay.extend(TensorDict({{"observation", zeros},
                            {"action", torch::zeros({2}, torch::kLong)},
                            {"next.observation", zeros},
                            {"next.reward", torch::tensor({2.0F, 4.0F}).view({2, 1})},
                            {"next.terminated", zeros.eq(0)}},
                           {2}));
  set_first_priorities(replay, {1, 4});
  const std::vector<int64_t> both = {0, 1};
  TensorDict batch;
  for (int i = 0; i < 200 && replay.sampled_slots() != both; ++i) batch = replay.sample(2);
  ASSERT_EQ(replay.sampled_slots(), both);
  EXPECT_TRUE(test::close(batch.at("priority_weight"), {1, 0.25}));

  DQNLoss loss(q_actor(std::make_shared<Linear>(torch::zeros({2, 1}), torch::zeros({2}))));
  const TensorDict terms = loss.forward(batch);
  EXPECT_NEAR(terms.at("loss").item<double>(), 4, 1e-5);
  set_first_priorities(replay, {1, 1});
  replay.update_priorities(terms.at("td_error"));  // 4 and 16; weighted, they would be equal.
  EXPECT_TRUE(test::close(slot_chances(replay), {0.2, 0.8}));
}

TEST(Priorities, StepsAreDrawnInProportion) {
  ReplayBuffer replay(prioritized(7, 0.5, 1));
  replay.extend(slot_numbers(4));
  set_first_priorities(replay, {0, -3, 8, 15});  // √(|error| + 1) is 1, 2, 3, 4.
  replay.set_beta(0.5);
  const TensorDict batch = replay.sample(20'000);
  const torch::Tensor drawn = batch.at("observation");
  EXPECT_TRUE(test::close(drawn.bincount() / 20'000.0, {0.1, 0.2, 0.3, 0.4}, 0.01));
  EXPECT_TRUE(test::close(batch.at("priority_weight"), (drawn + 1).to(torch::kFloat).rsqrt()));
}

TEST(Priorities, AnOverwrittenSlotLosesItsOldPriority) {
  ReplayBuffer replay(prioritized(3, 1));
  replay.extend(slot_numbers(3));
  set_first_priorities(replay, {1, 2, 4});
  replay.extend(slot_numbers(1));
  EXPECT_TRUE(test::close(slot_chances(replay), {0.4, 0.2, 0.4}));
}

TEST(Priorities, ARefusedUpdateChangesNothing) {
  ReplayBuffer replay(prioritized(8, 1));
  replay.extend(slot_numbers(2));
  set_first_priorities(replay, {1, 2});
  using Limits = std::numeric_limits<double>;
  for (const double bad : {Limits::quiet_NaN(), Limits::infinity()}) {
    EXPECT_TRUE(test::throws([&] { set_first_priorities(replay, {100, bad}); }, {"td_error"}));
  }
  EXPECT_TRUE(test::throws([&] { set_first_priorities(replay, {100, 100, 100}); }, {"Slot 2"}));
  replay.sample(4);
  EXPECT_TRUE(test::throws([&] { replay.update_priorities(torch::ones({3})); }, {"4 priorities"}));
  replay.extend(slot_numbers(1));
  EXPECT_TRUE(test::close(slot_chances(replay), {0.2, 0.4, 0.4}));
}

}  // namespace
}  // namespace wick
