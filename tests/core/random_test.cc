#include <wick/core/random.h>

#include <tests/support/testing.h>
#include <wick/core/minibatches.h>

#include <array>
#include <map>
#include <set>

namespace wick {
namespace {

/// The mean, the variance and the fourth central moment.
torch::Tensor sample_moments(const torch::Tensor& sample) {
  const torch::Tensor x = sample.to(torch::kDouble), deviation = x - x.mean();
  return torch::stack({x.mean(), deviation.pow(2).mean(), deviation.pow(4).mean()});
}

TEST(Rng, FollowsXoshiro256PlusPlus) {
  Rng rng;
  NamedTensors words;
  words[""] = torch::tensor({1, 2, 3, 4});
  load_state_dict(rng, words);
  EXPECT_EQ(rng.bits(), 41943041U);  // rotl(1 + 4, 23) + 1
  EXPECT_EQ(rng.bits(), 58720359U);  // From the state (7, 0, 262146, 6 · 2⁴⁵).
}

TEST(Rng, StreamsRepeatAndDiffer) {
  std::set<uint64_t> seen;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    for (const char* purpose : {"env", "evn", "policy", ""}) {
      for (uint64_t index = 0; index < 4; ++index) {
        Rng rng(seed, purpose, index), again(derive_seed(seed, purpose, index));
        for (int draw = 0; draw < 8; ++draw) {
          const uint64_t bits = rng.bits();
          ASSERT_EQ(bits, again.bits());
          seen.insert(bits);
        }
      }
    }
  }
  EXPECT_EQ(seen.size(), 4U * 4 * 4 * 8);
}

TEST(Rng, ResumesFromItsSavedState) {
  Rng rng(1), other(2);
  rng.normal();
  const NamedTensors saved = state_dict(rng);
  const double next = rng.normal();
  load_state_dict(other, saved);
  EXPECT_EQ(other.normal(), next);
}

TEST(Rng, IndexAndShuffleAreUniform) {
  Rng rng(1);
  std::map<int64_t, int> indices;
  std::map<std::array<int64_t, 3>, int> orders;
  for (int i = 0; i < 60'000; ++i) {
    std::array<int64_t, 3> order = {0, 1, 2};
    rng.shuffle(order);
    ++orders[order];
    ++indices[rng.index(6)];
  }
  // Each count has a standard deviation of 91.
  EXPECT_EQ(orders.size(), 6U);
  for (const auto& order : orders) EXPECT_NEAR(order.second, 10'000, 450);
  for (int64_t i = 0; i < 6; ++i) EXPECT_NEAR(indices[i], 10'000, 450);
  EXPECT_TRUE(test::throws([&] { rng.index(0); }, {"positive"}));
}

TEST(Samplers, HaveTheRightMoments) {
  Rng rng(1);
  const torch::Tensor bell = wick::normal(1.0, 2.0, {200'001}, rng);
  EXPECT_TRUE(test::close(sample_moments(bell), {1, 4, 48}, 0.03));
  const torch::Tensor flat = wick::uniform(-1.0, 5.0, {200'001}, rng);
  EXPECT_TRUE(test::close(sample_moments(flat), {2, 3, 16.2}, 0.015));
  EXPECT_TRUE(test::close(sample_moments(wick::normal_like(flat, rng)), {0, 1, 3}, 0.03));

  const torch::Tensor unit = wick::uniform_like(flat, rng);
  EXPECT_TRUE(test::close(sample_moments(unit), {0.5, 1.0 / 12, 1.0 / 80}, 0.003));
  EXPECT_GT(unit.min().item<float>(), 0);
  EXPECT_LT(unit.max().item<float>(), 1);
}

TEST(Samplers, FollowTheirTensorOperands) {
  struct Case {
    Operand first, second;
    std::string shape;
    torch::Dtype dtype;
  };
  const torch::Tensor column = torch::zeros({2, 1}), row = torch::ones({3}, torch::kDouble);
  const std::vector<Case> cases = {{0.0, 1.0, "[]", torch::kFloat},
                                   {column, 1.0, "[2, 1]", torch::kFloat},
                                   {0.0, row, "[3]", torch::kDouble},
                                   {column, row, "[2, 3]", torch::kDouble},
                                   {column.to(torch::kLong), 1.0, "[2, 1]", torch::kFloat}};
  Rng rng(1);
  for (const Case& c : cases) {
    for (const torch::Tensor& sample :
         {wick::normal(c.first, c.second, rng), wick::uniform(c.first, c.second, rng)}) {
      EXPECT_EQ(c10::str(sample.sizes()), c.shape);
      EXPECT_EQ(sample.scalar_type(), c.dtype);
    }
  }
  EXPECT_TRUE(test::throws([&] { wick::normal(row, 1.0, {3, 2}, rng); }, {"[3]", "[3, 2]"}));
}

TEST(Samplers, UseEachElementsOwnParameters) {
  Rng rng(1);
  const torch::Tensor mean = torch::tensor({-1.0, 3.0}), spread = torch::tensor({0.5, 2.0});
  const torch::Tensor sample = wick::normal(mean, spread, {20'000, 2}, rng);
  EXPECT_TRUE(test::close(sample.mean(0), {-1, 3}, 0.02));
  EXPECT_TRUE(test::close((sample - mean).square().mean(0), {0.25, 4}, 0.04));
}

TEST(Samplers, LeaveLibTorchsGeneratorAlone) {
  torch::manual_seed(1);
  const torch::Tensor expected = torch::rand({3});
  torch::manual_seed(1);
  Rng rng(1);
  wick::normal(0.0, 1.0, {5}, rng);
  EXPECT_TRUE(test::close(torch::rand({3}), expected, 0));
}

TEST(Minibatches, CoverEachStepOnce) {
  const torch::Tensor steps = torch::arange(10), ids = steps.reshape({2, 5});
  const TensorDict batch({{"id", ids}, {"next.twice", 2 * ids}}, {2, 5});
  const std::map<int64_t, std::vector<int64_t>> cases = {{4, {4, 4, 2}}, {5, {5, 5}}, {99, {10}}};
  Rng rng(1);
  for (const auto& c : cases) {
    std::vector<int64_t> sizes;
    std::vector<torch::Tensor> seen;
    for (const TensorDict minibatch : Minibatches(batch, c.first, rng)) {
      sizes.push_back(minibatch.numel());
      seen.push_back(minibatch.at("id"));
      EXPECT_TRUE(test::close(minibatch.at("next.twice"), 2 * minibatch.at("id")));
    }
    EXPECT_EQ(sizes, c.second);
    EXPECT_FALSE(torch::cat(seen).equal(steps));
    EXPECT_TRUE(test::close(torch::cat(seen).bincount(), torch::ones({10})));
  }
}

TEST(Minibatches, HandleEmptyBatchesAndRefuseBadSizes) {
  Rng rng(1);
  const TensorDict none({{"id", torch::zeros({0, 3})}}, {0, 3});
  EXPECT_EQ(Minibatches(none, 4, rng).count(), 0);
  EXPECT_TRUE(test::throws([&] { Minibatches(none, 4, rng)[0]; }, {"0 minibatches"}));
  EXPECT_TRUE(test::throws([&] { (void)Minibatches(none, 0, rng); }, {"positive"}));
}

}  // namespace
}  // namespace wick
