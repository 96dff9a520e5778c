#include <wick/objectives/functional.h>

#include <tests/support/testing.h>

#include <cmath>

namespace wick {
namespace {

torch::Tensor lone_value(double value) { return torch::full({1}, value); }

TEST(Functional, Reduces) {
  const torch::Tensor each = torch::tensor({1.0, 2.0, 6.0});
  EXPECT_TRUE(test::close(wick::reduce(each, Reduction::kMean), {3.0}));
  EXPECT_TRUE(test::close(wick::reduce(each, Reduction::kSum), {9.0}));
  EXPECT_TRUE(test::close(wick::reduce(each, Reduction::kNone), {1, 2, 6}));
}

TEST(Functional, Distances) {
  struct Case {
    Distance kind;
    double difference, value, slope;
  };
  const std::vector<Case> cases = {
      {Distance::kL1, -3, 3, -1},       {Distance::kL1, 0, 0, 0},
      {Distance::kL1, 0.5, 0.5, 1},     {Distance::kL2, -3, 9, -6},
      {Distance::kL2, 0.5, 0.25, 1},    {Distance::kSmoothL1, -3, 2.5, -1},
      {Distance::kSmoothL1, 1, 0.5, 1}, {Distance::kSmoothL1, 0.5, 0.125, 0.5}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c10::str("kind ", static_cast<int>(c.kind), ", difference ", c.difference));
    const torch::Tensor prediction = lone_value(2 + c.difference).requires_grad_();
    const torch::Tensor loss = wick::distance(prediction, lone_value(2), c.kind);
    loss.sum().backward();
    EXPECT_TRUE(test::close(loss, {c.value}));
    EXPECT_TRUE(test::close(prediction.grad(), {c.slope}));
  }
}

TEST(Functional, ClippedSurrogateStopsOnlyTheGainfulDirection) {
  struct Case {
    double ratio, advantage, value, slope;  // The slope is by the log-ratio.
  };
  const std::vector<Case> cases = {{1, 2, -2, -2},   {1.1, 2, -2.2, -2.2}, {1.5, 2, -2.4, 0},
                                   {0.5, 2, -1, -1}, {1.5, -2, 3, 3},      {0.5, -2, 1.6, 0}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c10::str("ratio ", c.ratio, ", advantage ", c.advantage));
    const torch::Tensor log_ratio = lone_value(std::log(c.ratio)).requires_grad_();
    const torch::Tensor loss = clipped_surrogate(log_ratio, lone_value(c.advantage), 0.2);
    loss.sum().backward();
    EXPECT_TRUE(test::close(loss, {c.value}));
    EXPECT_TRUE(test::close(log_ratio.grad(), {c.slope}));
  }
}

// The old value is 1, the target 3 and the clip 0.5.
TEST(Functional, ClippedValueLossTakesTheLarger) {
  struct Case {
    double prediction, value, slope;
  };
  const std::vector<Case> cases = {{1.25, 3.0625, -3.5}, {2, 2.25, 0}, {0, 9, -6}, {6, 9, 6}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c.prediction);
    const torch::Tensor prediction = lone_value(c.prediction).requires_grad_();
    const torch::Tensor loss =
        clipped_value_loss(prediction, lone_value(1), lone_value(3), 0.5, Distance::kL2);
    loss.sum().backward();
    EXPECT_TRUE(test::close(loss, {c.value}));
    EXPECT_TRUE(test::close(prediction.grad(), {c.slope}));
  }
}

TEST(Functional, StandardizesLoneAndConstantValues) {
  EXPECT_TRUE(test::close(standardize(torch::tensor({1.0, 3.0, 5.0})), {-1, 0, 1}));
  EXPECT_TRUE(test::close(standardize(torch::tensor({1.0, 3.0, 5.0}), 4), {-0.5, 0, 0.5}));
  EXPECT_TRUE(test::close(standardize(lone_value(3)), {3.0}));
  EXPECT_TRUE(test::close(standardize(torch::full({4}, 2.0)), {0, 0, 0, 0}));
}

TEST(Functional, ExplainedVariance) {
  const torch::Tensor target = torch::tensor({1.0, 3.0, 5.0}).requires_grad_();
  EXPECT_TRUE(test::close(explained_variance(target + 7, target), {1.0}));
  EXPECT_TRUE(test::close(explained_variance(target / 2, target), {0.75}));
  EXPECT_TRUE(test::close(explained_variance(-target, target), {-3.0}));
  EXPECT_FALSE(explained_variance(target, target).requires_grad());
}

TEST(Functional, EffectiveSampleSizeSurvivesHugeRatios) {
  EXPECT_TRUE(test::close(effective_sample_size(torch::tensor({1.0, 3.0}).log()), {0.8}));
  EXPECT_TRUE(test::close(effective_sample_size(torch::tensor({1000.0, 1000.0})), {1.0}));
  EXPECT_TRUE(test::close(effective_sample_size(torch::tensor({1000.0, 0.0})), {0.5}));
}

TEST(Functional, NothingBroadcasts) {
  for (const int64_t size : {3, 1}) {
    const torch::Tensor flat = torch::ones({size}), column = torch::ones({size, 1});
    const std::vector<std::function<void()>> calls = {
        [&] { wick::distance(flat, column, Distance::kL2); },
        [&] { clipped_surrogate(flat, column, 0.2); },
        [&] { clipped_value_loss(flat, column, flat, 0.2, Distance::kL2); },
        [&] { clipped_value_loss(flat, flat, column, 0.2, Distance::kL2); },
        [&] { explained_variance(flat, column); }};
    const std::string first = c10::str(flat.sizes()), second = c10::str(column.sizes());
    for (const auto& call : calls) EXPECT_TRUE(test::throws(call, {first, second}));
  }
}

}  // namespace
}  // namespace wick
