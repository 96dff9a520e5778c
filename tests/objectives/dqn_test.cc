#include <tests/objectives/hand_problems.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/objectives/dqn.h>

#include <cmath>

namespace wick {
namespace {

TEST(CategoricalProjection, KeepsMassThatLandsOnAnAtom) {
  const torch::Tensor probs = hand::floats({0.2F, 0.3F, 0.5F}).expand({3, 3});
  const torch::Tensor projected = categorical_projection(
      probs, hand::floats({1, 0, 5}), hand::floats({1, 0, 1}), hand::floats({-1, 0, 1}));
  EXPECT_TRUE(test::close(projected, {0, 0.2, 0.8, 0, 1, 0, 0, 0, 1}));
}

TEST(CategoricalProjection, SharesMassBetweenNeighbours) {
  // The returns are -0.25, 0.25 and 0.75.
  const torch::Tensor projected =
      categorical_projection(hand::floats({0.2F, 0.3F, 0.5F}).unsqueeze(0), hand::floats({0.25F}),
                             hand::floats({0.5F}), hand::floats({-1, 0, 1}));
  EXPECT_TRUE(test::close(projected, {0.05, 0.15 + 0.225 + 0.125, 0.075 + 0.375}));
}

TEST(QuantileHuberLoss, MatchesHandCalculation) {
  // τ is 1/4 and 3/4. The errors are 0.5 and 3 for the first quantile, -0.5 and 2 for the second.
  const torch::Tensor quantiles = hand::floats({0, 1}).requires_grad_();
  const torch::Tensor targets = hand::floats({0.5F, 3}).unsqueeze(0);
  const torch::Tensor loss = quantile_huber_loss(quantiles.unsqueeze(0), targets);
  EXPECT_TRUE(test::close(loss, {(0.25 * 0.125 + 0.25 * 2.5 + 0.25 * 0.125 + 0.75 * 1.5) / 2}));
  loss.sum().backward();
  EXPECT_TRUE(test::close(quantiles.grad(), {-(0.25 * 0.5 + 0.25) / 2, (0.25 * 0.5 - 0.75) / 2}));

  EXPECT_TRUE(test::close(quantile_huber_loss(quantiles.unsqueeze(0), targets, 2),
                          {(0.25 * 0.0625 + 0.25 * 2 + 0.25 * 0.0625 + 0.75 * 1) / 2}));
}

TEST(QLearning, FunctionsDoNotBroadcast) {
  const torch::Tensor rows = torch::ones({3, 2}), flat = torch::ones({3});
  EXPECT_TRUE(test::throws(
      [&] { categorical_projection(rows, flat.unsqueeze(-1), flat, hand::floats({0, 1})); },
      {"categorical_projection", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { quantile_huber_loss(rows, rows.unsqueeze(1)); },
                           {"quantile_huber_loss", "[3, 1]"}));
}

TEST(QLearning, RefusesOptionsThatMakeNoSense) {
  const auto network = hand::constant({0, 0, 0});
  for (const double v_max : {1.0, -1.0}) {
    const DistributionalQValueActorOptions head{.atoms = 3, .v_min = 1, .v_max = v_max};
    EXPECT_TRUE(test::throws([&] { distributional_q_actor(network, head); }, {"v_min", "v_max"}));
  }
  const DQNOptions lone{.double_dqn = true, .delay_value = false};
  EXPECT_TRUE(test::throws([&] { const DQNLoss loss(q_actor(network), lone); }, {"double_dqn"}));
  const DQNOptions growing{.gamma = 1.5};
  EXPECT_TRUE(test::throws([&] { const DQNLoss loss(q_actor(network), growing); }, {"gamma"}));
}

class QLearningGear : public testing::TestWithParam<Gear> {
 protected:
  static TensorDict run(LossModule& loss, const TensorDict& batch) {
    return test::run_in_gear(loss, batch, GetParam());
  }
};

std::string q_learning_gear_name(const testing::TestParamInfo<Gear>& gear) {
  return "Gear" + std::to_string(static_cast<int>(gear.param));
}
INSTANTIATE_TEST_SUITE_P(Each, QLearningGear, testing::ValuesIn(test::kGears),
                         q_learning_gear_name);

TEST_P(QLearningGear, TheLossAimsAtTheProjection) {
  const auto network = hand::constant({std::log(0.2F), std::log(0.3F), std::log(0.5F)});
  DistributionalDQNLoss loss(distributional_q_actor(network, {.atoms = 3, .v_min = -1, .v_max = 1}),
                             {.gamma = 1});
  const torch::Tensor probs = hand::floats({0.2F, 0.3F, 0.5F});
  const auto expect_target = [&](const TensorDict& batch, const torch::Tensor& target) {
    EXPECT_TRUE(test::close(run(loss, batch).at("loss"), -(target * probs.log()).sum()));
    // A cross-entropy's gradient by the logits is the probabilities less the target.
    EXPECT_TRUE(test::close(hand::bias_of(*network).grad(), probs - target));
  };
  expect_target(hand::transitions({1}), hand::floats({0, 0.2F, 0.8F}));
  expect_target(hand::transitions({0}).set("next.terminated", hand::flags({1})),
                hand::floats({0, 1, 0}));
  expect_target(hand::transitions({5}), hand::floats({0, 0, 1}));
}

TEST_P(QLearningGear, QuantilesAimAtTheBestMean) {
  // The actions have the quantiles [0, 1] and [-1, 4], so the targets are 1 + [-1, 4] / 2.
  const auto network = hand::constant({0, -1, 1, 4});
  QuantileDQNLoss loss(quantile_q_actor(network, {.quantiles = 2}), {.gamma = 0.5});
  EXPECT_TRUE(test::close(run(loss, hand::transitions({1})).at("loss"), {0.90625}));
  EXPECT_TRUE(test::close(hand::bias_of(*network).grad(), {-0.1875, 0, -0.3125, 0}));
}

TEST_P(QLearningGear, NothingAfterATerminalStepCounts) {
  const auto ending_with = [](float reward) {
    TensorDict batch = hand::transitions({reward});
    batch.set("next.terminated", hand::flags({1}));
    batch.set("next.observation", hand::column({std::nanf("")}));
    return batch;
  };
  const auto values = hand::constant({1, 5});
  DQNLoss plain(q_actor(values));
  EXPECT_TRUE(test::close(run(plain, ending_with(3)).at("loss"), {4.0}));
  EXPECT_TRUE(test::close(hand::bias_of(*values).grad(), {-4.0, 0.0}));

  // All the mass lands on the middle atom.
  const auto logits = hand::constant({std::log(0.2F), std::log(0.3F), std::log(0.5F)});
  DistributionalDQNLoss c51(distributional_q_actor(logits, {.atoms = 3, .v_min = -1, .v_max = 1}));
  EXPECT_TRUE(test::close(run(c51, ending_with(0)).at("loss"), {-std::log(0.3)}));
  EXPECT_TRUE(test::close(hand::bias_of(*logits).grad(), {0.2, -0.7, 0.5}));

  // τ is 1/4 and 3/4, and the errors are 3 and 2.
  const auto quantiles = hand::constant({0, 1});
  QuantileDQNLoss qr(quantile_q_actor(quantiles, {.quantiles = 2}));
  EXPECT_TRUE(test::close(run(qr, ending_with(3)).at("loss"), {0.25 * 2.5 + 0.75 * 1.5}));
  EXPECT_TRUE(test::close(hand::bias_of(*quantiles).grad(), {-0.25, -0.75}));
}

TEST_P(QLearningGear, TheNextMaskChangesTheTarget) {
  TensorDict batch = hand::transitions({0, 0, 4});
  batch.set("next.terminated", hand::flags({0, 0, 1}));
  // The last step has terminated, and allows nothing.
  batch.set("next.action_mask", hand::flags({1, 1, 1, 1, 0, 1, 0, 0, 0}).reshape({3, 3}));
  for (const bool double_dqn : {false, true}) {
    DQNLoss loss(q_actor(hand::constant({1, 5, 3})), {.gamma = 0.5, .double_dqn = double_dqn});
    // The value is 1, and the targets are 2.5, 1.5 and 4.
    const TensorDict terms = run(loss, batch);
    EXPECT_TRUE(test::close(terms.at("td_error"), {2.25, 0.25, 9}));
    EXPECT_TRUE(test::close(terms.at("loss"), {11.5 / 3}));
  }
}

TEST_P(QLearningGear, DoubleDQNValuesTheOnlineChoice) {
  for (const bool double_dqn : {false, true}) {
    const auto network = hand::constant({2, 6});
    DQNLoss loss(q_actor(network), {.gamma = 0.5, .double_dqn = double_dqn});
    hand::bias_of(*network).detach().copy_(hand::floats({7, 0}));
    EXPECT_TRUE(
        test::close(run(loss, hand::transitions({0})).at("loss"), {double_dqn ? 36.0 : 16.0}));
  }
}

TEST_P(QLearningGear, WeighsTheLossButNotTheError) {
  const auto network = hand::constant({0, 0});
  DQNLoss loss(q_actor(network)), normalized(q_actor(network), {.normalize_weights = true});
  TensorDict batch = hand::transitions({2, 4});
  for (const torch::Tensor& weights : {hand::floats({1, 0.25F}), hand::column({1, 0.25F})}) {
    batch.set("priority_weight", weights);
    const TensorDict terms = run(loss, batch);
    EXPECT_TRUE(test::close(terms.at("loss"), {4.0}));
    EXPECT_TRUE(test::close(terms.at("td_error"), {4.0, 16.0}));
    EXPECT_TRUE(test::close(hand::bias_of(*network).grad(), {-3.0, 0.0}));
    EXPECT_TRUE(test::close(run(normalized, batch).at("loss"), {8 / 1.25}));
  }
}

TEST_P(QLearningGear, DiscountsByTheStepsTaken) {
  DQNLoss loss(q_actor(hand::constant({0, 10})), {.gamma = 0.5});
  TensorDict batch = hand::transitions({2, 2, 2});
  batch.set("steps_to_next_obs", hand::column({1, 2, 2}).to(torch::kLong));
  batch.set("next.terminated", hand::flags({0, 0, 1}));
  batch.set("next.truncated", hand::flags({0, 1, 0}));
  batch.set("next.done", hand::flags({0, 1, 1}));
  EXPECT_TRUE(test::close(run(loss, batch).at("td_error"), {7.0 * 7, 4.5 * 4.5, 2.0 * 2}));
}

TEST_P(QLearningGear, TakesFlatOrColumnEntries) {
  DQNLoss loss(q_actor(hand::affine({1}, {0})));
  for (const size_t rows : {size_t{3}, size_t{1}}) {
    std::vector<float> values = {1, 2, 3};
    values.resize(rows);
    for (const char* key : {"action", "next.reward", "next.terminated"}) {
      TensorDict batch = hand::transitions(values).set("observation", hand::column(values));
      const torch::Tensor flat = batch.at(key).flatten();
      for (const torch::Tensor& entry : {flat, flat.unsqueeze(-1)}) {
        const TensorDict terms = run(loss, batch.set(key, entry));
        EXPECT_TRUE(test::close(terms.at("loss"), {0.0})) << key;
        EXPECT_TRUE(test::close(terms.at("td_error"), torch::zeros({batch.numel()}))) << key;
      }
    }
  }
  const TensorDict wide = hand::transitions({1, 2, 3}).set("next.reward", torch::ones({3, 3}));
  EXPECT_TRUE(test::throws([&] { run(loss, wide); }, {"next.reward", "[3, 3]"}));
}

TEST_P(QLearningGear, RefusesContinuousActions) {
  const auto network = hand::constant({0, 0, 0, 0});
  DQNLoss plain(q_actor(network));
  DistributionalDQNLoss categorical(distributional_q_actor(network, {.atoms = 2}));
  QuantileDQNLoss quantile(quantile_q_actor(network, {.quantiles = 2}));
  const TensorDict batch = hand::transitions({1, 2}).set("action", hand::column({0.5F, 1}));
  EXPECT_TRUE(test::throws([&] { run(plain, batch); }, {"action", "discrete"}));
  EXPECT_TRUE(test::throws([&] { run(categorical, batch); }, {"action", "discrete"}));
  EXPECT_TRUE(test::throws([&] { run(quantile, batch); }, {"action", "discrete"}));
}

}  // namespace
}  // namespace wick
