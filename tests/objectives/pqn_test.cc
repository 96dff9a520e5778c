#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Its two values are the observation.
std::shared_ptr<QValueActor> mirroring_q_actor() {
  return q_actor(std::make_shared<Linear>(torch::eye(2), torch::zeros(2)));
}

/// One environment's three steps. The greatest next values are 4, 6 and 8.
TensorDict three_q_steps(std::array<bool, 3> terminated, std::array<bool, 3> done) {
  const auto flags = [](std::array<bool, 3> each) {
    return torch::tensor({each[0], each[1], each[2]}).view({1, 3, 1});
  };
  const torch::Tensor seen =
      torch::tensor({{1.0F, 2.0F}, {4.0F, 3.0F}, {5.0F, 6.0F}, {8.0F, 7.0F}}).unsqueeze(0);
  return TensorDict({{"observation", seen.slice(1, 0, 3).clone()},
                     {"action", torch::tensor({{0, 1, 1}})},
                     {"next.observation", seen.slice(1, 1).clone()},
                     {"next.reward", torch::ones({1, 3, 1})},
                     {"next.terminated", flags(terminated)},
                     {"next.done", flags(done)}},
                    {1, 3});
}

// With γ = λ = ½, G = 1 + V' / 4 + G' / 4, and 1 + V' / 2 where the trace ends.
TEST(QLambda, MixesTheGreedyValueWithTheFollowingReturn) {
  const QLambdaEstimator estimator(mirroring_q_actor(), {.gamma = 0.5, .lambda = 0.5});
  const auto returns = [&](const TensorDict& steps) { return estimator(steps).at("value_target"); };
  for (const bool fast : {true, false}) {
    const FastPathScope gear(fast);
    EXPECT_TRUE(test::close(returns(three_q_steps({}, {})), {2.9375, 3.75, 5}));
    EXPECT_TRUE(test::close(returns(three_q_steps({}, {false, true, false})), {3, 4, 5}));
    EXPECT_TRUE(test::close(returns(three_q_steps({false, true, false}, {false, true, false})),
                            {2.25, 1, 5}));
  }
}

TEST(QLambda, TakesTheGreatestLegalValueAndAllowsALastStepWithNone) {
  const QLambdaEstimator estimator(mirroring_q_actor(), {.gamma = 0.5, .lambda = 0});
  TensorDict steps = three_q_steps({false, false, true}, {false, false, true});
  const torch::Tensor masks =
      torch::tensor({{1, 1}, {0, 1}, {1, 0}, {0, 0}}).to(torch::kBool).unsqueeze(0);
  steps.set("action_mask", masks.slice(1, 0, 3).clone())
      .set("next.action_mask", masks.slice(1, 1).clone());
  EXPECT_TRUE(test::close(estimator(steps).at("value_target"), {1 + 3.0 / 2, 1 + 5.0 / 2, 1}));
}

TEST(PQNLoss, IsHalfTheSquaredErrorOfTheTakenAction) {
  // The values taken are 1, 3 and 6, so the errors are -1, 0 and 2.
  const TensorDict batch =
      three_q_steps({}, {}).set("value_target", torch::tensor({{2.0F, 3.0F, 4.0F}}));
  PQNLoss loss(mirroring_q_actor());
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    const TensorDict terms = test::run_in_gear(loss, batch, gear);
    EXPECT_TRUE(test::close(terms.at("loss"), {(1 + 4) / 6.0}));
    EXPECT_TRUE(test::close(terms.at("q_value"), {10 / 3.0}));
    EXPECT_TRUE(test::close(loss.parameters()[1].grad(), {-1 / 3.0, 2 / 3.0}));
  }
  EXPECT_TRUE(test::ran_on_kernels(loss));
}

}  // namespace
}  // namespace wick
