#include <tests/support/testing.h>
#include <wick/core/checks.h>
#include <wick/core/detail/memory.h>
#include <wick/core/random.h>
#include <wick/core/running_stats.h>
#include <wick/core/schedule.h>

#include <cmath>

namespace wick {
namespace {

TEST(Schedule, FollowsItsCurveAndHoldsItsEnds) {
  const std::vector<std::pair<Schedule::Curve, double>> at_a_third = {
      {Schedule::Curve::kLinear, 8 - 7.0 / 3},
      {Schedule::Curve::kCosine, 6.25},  // (1 - cos 60°) / 2 is a quarter of the way.
      {Schedule::Curve::kExponential, 4.0}};
  for (const auto& c : at_a_third) {
    const Schedule schedule{8, 1, 300, c.first};
    EXPECT_NEAR(schedule(100), c.second, 1e-12);
    for (const int frame : {-5, 0}) EXPECT_DOUBLE_EQ(schedule(frame), 8);
    for (const int frame : {300, 1000}) EXPECT_DOUBLE_EQ(schedule(frame), 1);
  }
}

TEST(Schedule, ImpossibleSchedulesAreErrors) {
  const Schedule instant{1, 0, 0}, to_zero{1, 0, 10, Schedule::Curve::kExponential};
  EXPECT_TRUE(test::throws([&] { instant(0); }, {"positive number of frames"}));
  EXPECT_TRUE(test::throws([&] { to_zero(0); }, {"positive ends"}));
}

TEST(RunningStats, KeepsEachColumnsMomentsAcrossUpdates) {
  RunningStats stats(3);
  stats.update(std::vector<float>{1, 1e7F + 1, 5});
  EXPECT_EQ(stats.variance(0), 1);
  stats.update(std::vector<float>{3, 1e7F + 2, 5, 8, 1e7F + 3, 5});
  EXPECT_EQ(stats.count(), 3);
  EXPECT_NEAR(stats.mean(0), 4, 1e-12);
  EXPECT_NEAR(stats.variance(0), 26.0 / 3, 1e-12);
  EXPECT_NEAR(stats.scale(0), std::sqrt(26.0 / 3), 1e-6);
  EXPECT_NEAR(stats.variance(1), 2.0 / 3, 1e-8);  // Far from zero, where E[x²] - E[x]² cancels.
  EXPECT_EQ(stats.variance(2), 0);
  EXPECT_GT(stats.scale(2), 0);
  EXPECT_TRUE(test::throws([&] { stats.update(std::vector<float>(4)); }, {"whole rows of 3"}));
}

TEST(RunningStats, ARefusedRowLeavesNoTrace) {
  RunningStats stats(2);
  stats.update(std::vector<float>{1, 1, 3, 3});
  EXPECT_TRUE(test::throws([&] { stats.update(std::vector<float>{8, 1e30F}); }, {"element 1"}));
  EXPECT_EQ(stats.count(), 2);
  EXPECT_EQ(stats.mean(0), 2);
}

TEST(RunningStats, ResumesFromItsSavedState) {
  RunningStats stats(1), loaded(1), wider(2);
  stats.update(std::vector<float>{1, 3});
  load_state_dict(loaded, state_dict(stats));
  loaded.update(std::vector<float>(1, 8.0F));
  EXPECT_EQ(loaded.count(), 3);
  EXPECT_NEAR(loaded.mean(0), 4, 1e-12);
  EXPECT_NEAR(loaded.variance(0), 26.0 / 3, 1e-12);
  EXPECT_TRUE(test::throws([&] { load_state_dict(wider, state_dict(stats)); }, {"mean", "[2]"}));
}

TEST(Checks, AColumnNeverBroadcastsAgainstARow) {
  for (const int64_t steps : {3, 1}) {
    const torch::Tensor row = torch::arange(steps, torch::kFloat) + 1, column = row.unsqueeze(1);
    const TensorDict batch({{"value", row}, {"target", column}}, {steps});
    const torch::Tensor error = per_step(batch, "value", "it") - per_step(batch, "target", "it");
    EXPECT_TRUE(test::close(error, torch::zeros({steps})));
    const std::string shapes = c10::str("[", steps, "] and [", steps, ", 1]");
    EXPECT_TRUE(test::throws([&] { check_same_shape("mse", {row, column}); }, {"mse", shapes}));
  }
}

TEST(Checks, PerStepDetachesAndKeepsABatchDimensionOfOne) {
  const TensorDict batch({{"reward", torch::ones({3, 1}, torch::requires_grad())}}, {3, 1});
  const torch::Tensor reward = per_step(batch, "reward", "the collector");
  EXPECT_TRUE(test::close(reward, torch::ones({3, 1})));
  EXPECT_FALSE(reward.requires_grad());
}

TEST(Checks, PerStepErrorsSayWhatToFix) {
  const TensorDict batch({{"reward", torch::ones({3, 2})}}, {3});
  EXPECT_TRUE(test::throws([&] { per_step(batch, "reward", "it"); }, {"reward", "[3]", "[3, 2]"}));
  EXPECT_TRUE(test::throws([&] { per_step(batch, "advantage", "GAE"); },
                           {"\"advantage\"", "[reward]", "Run GAE"}));
}

TEST(Checks, CheckAllThrowsAtOnceOnTheCpu) {
  EXPECT_NO_THROW(check_all(torch::arange(3) >= 0, "negative"));
  EXPECT_TRUE(test::throws([] { check_all(torch::arange(3) > 0, "has a zero"); }, {"has a zero"}));
  EXPECT_NO_THROW(raise_faults());
}

TEST(Checks, MoreThanTheMachinesMemoryIsAnError) {
  EXPECT_NO_THROW(detail::check_fits_in_memory(1e6, "A small buffer"));
  EXPECT_TRUE(test::throws([] { detail::check_fits_in_memory(0x1p60, "The buffer"); },
                           {"The buffer", "1073741824.0 GiB"}));
}

TEST(State, AnOptionalVariableMayBeMissingFromWhatIsLoaded) {
  int64_t old = 1, added = 2;
  Rng part(3);
  State state;
  state.add("old", old);
  state.add_optional("added", added);
  state.add_optional("part", part);
  state.load({{"old", torch::tensor(int64_t{5})}});
  EXPECT_EQ(std::pair(old, added), std::pair(int64_t{5}, int64_t{2}));
  state.load({{"old", torch::tensor(int64_t{5})}, {"added", torch::tensor(int64_t{6})}});
  EXPECT_EQ(added, 6);
  EXPECT_TRUE(test::throws([&] { state.load({}); }, {"\"old\""}));
}

}  // namespace
}  // namespace wick
