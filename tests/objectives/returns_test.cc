#include <wick/objectives/returns.h>

#include <tests/support/testing.h>
#include <wick/objectives/estimators.h>

namespace wick {
namespace {

enum class MiddleStep { kContinues, kTruncated, kTerminated };

Trajectory three_steps(MiddleStep middle, torch::Dtype dtype = torch::kFloat) {
  const auto flag = [](bool set) { return torch::tensor({0, set ? 1 : 0, 0}).to(torch::kBool); };
  return {torch::tensor({1, 1, 1}).to(dtype), torch::tensor({1, 2, 3}).to(dtype),
          torch::tensor({2, 10, 4}).to(dtype), flag(middle == MiddleStep::kTerminated),
          flag(middle != MiddleStep::kContinues)};
}

/// As a collector and a critic would leave them.
TensorDict valued_batch(const Trajectory& steps) {
  TensorDict batch({}, steps.reward.sizes());
  batch.set("state_value", steps.value.unsqueeze(-1));
  batch.set("next.state_value", steps.next_value.unsqueeze(-1));
  batch.set("next.reward", steps.reward.unsqueeze(-1));
  batch.set("next.terminated", steps.terminated.unsqueeze(-1));
  batch.set("next.done", steps.done.unsqueeze(-1));
  return batch;
}

TEST(GAE, StopsAtEpisodeEnds) {
  const GAE estimator(nullptr, {.gamma = 0.9, .lambda = 0.5});
  for (const MiddleStep middle : {MiddleStep::kTruncated, MiddleStep::kTerminated}) {
    const torch::Tensor expected = middle == MiddleStep::kTruncated
                                       ? torch::tensor({5.4, 8.0, 1.6})
                                       : torch::tensor({1.35, -1.0, 1.6});
    for (const torch::Dtype dtype : {torch::kFloat, torch::kDouble}) {
      for (const bool fast : {true, false}) {
        SCOPED_TRACE(c10::str("ending ", static_cast<int>(middle), ", ", dtype, ", fast ", fast));
        const FastPathScope scope(fast);
        const Trajectory steps = three_steps(middle, dtype);
        const std::vector<Operand> gammas = {Operand(0.9), Operand(torch::full({}, 0.9)),
                                             Operand(torch::full({3}, 0.9))};
        for (const Operand& gamma : gammas) {
          const Estimate estimate = generalized_advantage(steps, gamma, 0.5);
          EXPECT_EQ(estimate.advantage.scalar_type(), dtype);
          EXPECT_TRUE(test::close(estimate.advantage, expected));
          EXPECT_TRUE(test::close(estimate.value_target, expected + steps.value));
        }
        EXPECT_TRUE(
            test::close(estimator(valued_batch(steps)).at("advantage"), expected.unsqueeze(-1)));
      }
    }
  }
}

TEST(GAE, KeepsEnvironmentsApart) {
  const TensorDict batch = wick::stack({valued_batch(three_steps(MiddleStep::kTruncated)),
                                        valued_batch(three_steps(MiddleStep::kTerminated))});
  const GAE estimator(nullptr, {.gamma = 0.9, .lambda = 0.5});
  for (const bool fast : {true, false}) {
    const FastPathScope scope(fast);
    EXPECT_TRUE(test::close(estimator(batch).at("advantage"), {5.4, 8, 1.6, 1.35, -1, 1.6}));
  }
}

TEST(GAE, RefusesMixedShapes) {
  Trajectory steps = three_steps(MiddleStep::kTruncated);
  EXPECT_TRUE(test::throws([&] { generalized_advantage(steps, torch::ones({3, 1}), 0.5); },
                           {"[3]", "[3, 1]"}));
  steps.reward = steps.reward.unsqueeze(-1);
  EXPECT_TRUE(test::throws([&] { generalized_advantage(steps, 0.9, 0.5); }, {"[3]", "[3, 1]"}));
}

TEST(GAE, NamesWhatIsWrong) {
  EXPECT_TRUE(test::throws([] { const GAE gae(nullptr, {.gamma = 1.5}); }, {"gamma", "1.5"}));
  const TensorDict batch = valued_batch(three_steps(MiddleStep::kTruncated)).erase("next.done");
  const GAE estimator(nullptr);
  EXPECT_TRUE(test::throws([&] { estimator(batch); }, {"next.done", "collector"}));
}

TEST(TDReturns, MatchHandCalculation) {
  struct Case {
    MiddleStep middle;
    double lambda;
    std::vector<float> targets;
  };
  const std::vector<Case> cases = {{MiddleStep::kContinues, 0, {2.8, 10, 4.6}},
                                   {MiddleStep::kTruncated, 0, {2.8, 10, 4.6}},
                                   {MiddleStep::kTerminated, 0, {2.8, 1, 4.6}},
                                   {MiddleStep::kContinues, 0.5, {5.3065, 7.57, 4.6}},
                                   {MiddleStep::kTruncated, 0.5, {6.4, 10, 4.6}},
                                   {MiddleStep::kTerminated, 0.5, {2.35, 1, 4.6}},
                                   {MiddleStep::kContinues, 1, {5.626, 5.14, 4.6}},
                                   {MiddleStep::kTruncated, 1, {10, 10, 4.6}},
                                   {MiddleStep::kTerminated, 1, {1.9, 1, 4.6}}};
  for (const Case& c : cases) {
    for (const bool fast : {true, false}) {
      SCOPED_TRACE(c10::str("ending ", static_cast<int>(c.middle), ", lambda ", c.lambda));
      const FastPathScope scope(fast);
      const Trajectory steps = three_steps(c.middle);
      const torch::Tensor expected = torch::tensor(c.targets);
      const auto expect_from = [&](const ValueEstimator& estimator) {
        const TensorDict result = estimator(valued_batch(steps));
        EXPECT_TRUE(test::close(result.at("value_target").squeeze(-1), expected));
        EXPECT_TRUE(test::close(result.at("advantage").squeeze(-1), expected - steps.value));
      };
      EXPECT_TRUE(test::close(td_lambda_return(steps, 0.9, c.lambda), expected));
      expect_from(TDLambdaEstimator(nullptr, {.gamma = 0.9, .lambda = c.lambda}));
      if (c.lambda == 0) expect_from(TD0Estimator(nullptr, {.gamma = 0.9}));
      if (c.lambda == 1) expect_from(TD1Estimator(nullptr, {.gamma = 0.9}));
    }
  }
}

TEST(TDReturns, IgnoreTheValueAfterTermination) {
  Trajectory steps = three_steps(MiddleStep::kTerminated);
  steps.next_value[1].fill_(std::nan(""));
  EXPECT_TRUE(test::close(td0_return(steps.reward, steps.next_value, steps.terminated, 0.9),
                          {2.8, 1, 4.6}));
}

// The ratios [2, 0.5, 1] are cut to ρ = [1.5, 0.5, 1] and c = [1, 0.5, 1].
TEST(VTrace, MatchesHandCalculation) {
  const torch::Tensor log_ratio = torch::tensor({2.0, 0.5, 1.0}).log();
  for (const bool fast : {true, false}) {
    const FastPathScope scope(fast);
    const Estimate cut = vtrace(three_steps(MiddleStep::kTruncated), log_ratio, 0.9, 1.5, 1);
    EXPECT_TRUE(test::close(cut.value_target, {7.3, 6, 4.6}));
    EXPECT_TRUE(test::close(cut.advantage, {8.1, 4, 1.6}));
    const Estimate ended = vtrace(three_steps(MiddleStep::kTerminated), log_ratio, 0.9, 1.5, 1);
    EXPECT_TRUE(test::close(ended.value_target, {3.25, 1.5, 4.6}));
    EXPECT_TRUE(test::close(ended.advantage, {2.025, -0.5, 1.6}));
  }
}

TEST(ReverseScan, HasGradients) {
  const torch::Tensor x = torch::tensor({1.0, 2.0, 3.0}).requires_grad_();
  const torch::Tensor decay = torch::tensor({0.5, 0.25, 9.0}).requires_grad_();
  const torch::Tensor out = reverse_scan(x, decay);
  out.sum().backward();
  EXPECT_TRUE(test::close(out, {2.375, 2.75, 3}));
  EXPECT_TRUE(test::close(x.grad(), {1, 1.5, 1.375}));
  EXPECT_TRUE(test::close(decay.grad(), {2.75, 4.5, 0}));
}

TEST(ReverseScan, SumsAGeometricSeriesOfAnyLength) {
  for (const int64_t length : {1, 2, 7, 8, 9, 100}) {
    const torch::Tensor remaining = length - torch::arange(length).to(torch::kDouble);
    const torch::Tensor expected = ((1 - torch::pow(0.9, remaining)) / 0.1).expand({3, length});
    for (const bool fast : {true, false}) {
      const FastPathScope scope(fast);
      const torch::Tensor ones = torch::ones({3, length});
      EXPECT_TRUE(test::close(reverse_scan(ones, 0.9 * ones), expected)) << length;
    }
  }
}

}  // namespace
}  // namespace wick
