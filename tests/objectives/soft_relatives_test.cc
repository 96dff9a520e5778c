// What the reference cases cannot show of SAC's relatives, and AWAC, which has none.
#include <tests/objectives/hand_problems.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

namespace wick {
namespace {

const Spec& unit_lever() {
  static const Spec lever = Spec::bounded({1}, -1, 1);
  return lever;
}

/// With noise 0, it acts at the middle of its range.
std::shared_ptr<Actor> midway_actor(const Spec& action = unit_lever()) {
  return tanh_normal_actor(hand::constant({0, 0}), action);
}

TensorDict lever_steps(const std::vector<float>& rewards, const std::vector<float>& actions) {
  TensorDict batch = hand::transitions(rewards);
  batch.set("action", hand::column(actions));
  for (const char* key : {"noise.action", "noise.next_action"})
    batch.set(key, torch::zeros({batch.numel(), 1}));
  return batch;
}

constexpr double kNoAlpha = 1e-12;

TEST(AWAC, WeighsEachActionByItsAdvantageOverThePolicys) {
  // Q₀ = 2a + 1 and Q₁ = 2a + 3, and the policy is a standard normal, sampled at 0.
  const Critics critics = {q_critic(hand::affine({0, 2}, {1})),
                           q_critic(hand::affine({0, 2}, {3}))};
  const auto actor = normal_actor(hand::constant({0}), unit_lever());
  AWACLoss loss(actor, critics, {.gamma = 0.5, .temperature = 3});
  const TensorDict batch = lever_steps({1, 0}, {-0.5, 1});
  // The advantages are -1 and 2, so the weights are e⁻³, and 100 in place of e⁶.
  const double small = std::exp(-3), half_log_two_pi = 0.9189385;
  for (const Gear gear : test::kGears) {
    const TensorDict terms = test::run_in_gear(loss, batch, gear);
    EXPECT_TRUE(
        test::close(terms.at("loss_actor"),
                    {(small * (0.125 + half_log_two_pi) + 100 * (0.5 + half_log_two_pi)) / 2}));
    // The targets are 1.5 and 0.5, and the values (0, 2) and (3, 5).
    EXPECT_TRUE(test::close(terms.at("loss_qvalue"), {(2.25 + 0.25 + 6.25 + 20.25) / 2}));
    EXPECT_TRUE(test::close(terms.at("td_error"), {2.25, 20.25}));
    // The slope of -log π in the mean is -a.
    EXPECT_TRUE(test::close(actor->network()->parameters()[1].grad(), {(0.5 * small - 100) / 2}));
  }
}

TEST(TQC, DropsTheHighestOfThePooledQuantiles) {
  const Critics critics = {q_critic(hand::affine({0, 0, 0, 0}, {0, 1})),
                           q_critic(hand::affine({0, 0, 0, 0}, {9, 8}))};
  TQCLoss loss(midway_actor(), critics,
               {.gamma = 1, .top_quantiles_to_drop_per_net = 1, .alpha_init = kNoAlpha});
  // The target is (0, 1), all of the first critic's. The second's are 9, 8, 8 and 7 away.
  for (const Gear gear : test::kGears) {
    const TensorDict terms = test::run_in_gear(loss, lever_steps({0}, {0}), gear);
    EXPECT_TRUE(test::close(terms.at("td_error"), {8}));
    EXPECT_TRUE(test::close(terms.at("loss_actor"), {-4.5}));
  }
  TQCLoss greedy(midway_actor(), {q_critic(hand::affine({0, 0}, {0}))});
  EXPECT_TRUE(test::throws([&] { greedy.forward(lever_steps({0}, {0})); }, {"more outputs"}));
}

TEST(CrossQ, NormalizesBothStepsTogetherAndJudgesTheActorByRunningStatistics) {
  Rng rng(1);
  const auto network = std::make_shared<RenormMLP>(
      RenormMLPOptions{.in = 2, .out = 1, .hidden = {}, .momentum = 0.5}, rng);
  network->named_parameters()["linear0.weight"].detach().copy_(torch::tensor({{1.0F, 0.0F}}));
  hand::overwrite(network->named_parameters()["linear0.bias"], 0);
  TensorDict batch = lever_steps({0, 0}, {0, 0});
  batch.set("observation", hand::column({0, 0})).set("next.observation", hand::column({4, 4}));
  for (const Gear gear : test::kGears) {
    CrossQLoss loss(midway_actor(), {q_critic(clone(network))},
                    {.gamma = 0.5, .alpha_init = kNoAlpha});
    const TensorDict terms = test::run_in_gear(loss, batch, gear);
    // The four have a mean of 2 and a deviation of 2, so Q is -1 now and 1 next.
    EXPECT_TRUE(test::close(terms.at("td_error"), {1.5, 1.5}));
    // The running mean moves from 0 to 1, and the variance from 1 halfway to 16/3.
    EXPECT_TRUE(test::close(terms.at("loss_actor"), {1 / std::sqrt(19.0 / 6)}));
    EXPECT_TRUE(loss.q_ensemble().networks()[0]->is_training());
  }
}

TEST(REDQ, DrawsEveryPairOfMembersAlike) {
  Critics critics;
  for (const float value : {0.0F, 1.0F, 2.0F, 3.0F})
    critics.push_back(q_critic(hand::affine({0, 0}, {value})));
  REDQLoss loss(midway_actor(), critics, {.gamma = 1, .alpha_init = kNoAlpha});
  loss.seed(test::seed(1));
  // With a reward of -10, the largest error is 13 - the least of the pair.
  const TensorDict batch = lever_steps({-10}, {0});
  constexpr int kDraws = 3000;
  std::array<double, 3> shares{};
  for (int i = 0; i < kDraws; ++i) {
    const double error = std::sqrt(loss.backward(batch).at("td_error").item<double>());
    shares.at(std::lround(13 - error)) += 1.0 / kDraws;
  }
  EXPECT_NEAR(shares[0], 3.0 / 6, 0.05);
  EXPECT_NEAR(shares[1], 2.0 / 6, 0.05);
  EXPECT_NEAR(shares[2], 1.0 / 6, 0.05);
}

TEST(CQL, DrawsItsUniformActionsFromTheBounds) {
  const Spec wide = Spec::bounded({1}, 1, 5);
  CQLLoss loss(midway_actor(wide), {q_critic(hand::affine({0, 1}, {0}), wide)},
               {.min_q_weight = 2, .num_random = 1});
  TensorDict batch = lever_steps({0}, {3});
  batch.set("noise.uniform", torch::full({1, 1, 1}, 0.6744898));  // The upper quartile: a = 4.
  for (const char* key : {"noise.actions", "noise.next_actions"})
    batch.set(key, torch::zeros({1, 1, 1}));
  // Q = (a - 3) / 2. The uniform density is 1/4, and the policy's at its centre 1 / (2 √(2π)).
  const double total = 4 * std::exp(0.5) + 2 * 2 * std::sqrt(2 * std::numbers::pi);
  for (const Gear gear : test::kGears)
    EXPECT_TRUE(
        test::close(test::run_in_gear(loss, batch, gear).at("loss_cql"), {2 * std::log(total)}));
}

TEST(PolicyDelay, SkipsTheActorsTermsBetweenItsSteps) {
  const auto actor = midway_actor();
  const auto loss = std::make_shared<SACLoss>(actor, Critics{q_critic(hand::affine({0, 1}, {0}))},
                                              SACOptions{.policy_delay = 3});
  Learner learner(loss, {});
  for (int update = 1; update <= 6; ++update) {
    const torch::Tensor bias = actor->parameters()[1].clone(), alpha = loss->log_alpha().clone();
    const TensorDict terms = learner.update(lever_steps({1}, {0}));
    const bool is_due = update % 3 == 0;
    EXPECT_EQ(terms.contains("loss_actor"), is_due);
    EXPECT_NE(bias.equal(actor->parameters()[1]), is_due);
    EXPECT_NE(alpha.equal(loss->log_alpha()), is_due);
  }
}

TEST(TargetDropout, AppliesOnlyWhenAskedAndInTraining) {
  for (const bool asked : {false, true}) {
    Rng rng(1);
    SACLoss loss(midway_actor(), {q_critic(mlp({.in = 2, .out = 1, .dropout = 0.5}, rng))},
                 {.target_dropout = asked});
    const TensorDict batch = lever_steps({0}, {0.5});
    const auto repeats = [&] {
      const auto value = [&] { return loss.q_ensemble().target_values(batch, batch.at("action")); };
      return value().equal(value());
    };
    EXPECT_NE(repeats(), asked);
    loss.eval();
    EXPECT_TRUE(repeats());
  }
}

TEST(Dropout, DropsItsShareEverywhereAndKeepsTheMean) {
  for (const double share : {0.01, 0.3}) {
    torch::manual_seed(test::seed(1));
    const std::vector layers = {std::make_shared<Linear>(torch::zeros({50, 1}), torch::ones({50}))};
    const MLP ones(layers, Activation::kRelu, /*activate_last=*/true, Norm::kNone, share);
    const torch::Tensor output = ones.forward(torch::zeros({20'000, 1})).detach();
    const double error = 5 * std::sqrt(share / 20'000);
    EXPECT_TRUE(
        test::close((output == 0).to(torch::kFloat).mean(0), torch::full({50}, share), error));
    EXPECT_TRUE(test::close(output.max(), {1 / (1 - share)}));
  }
}

TEST(GAIL, PaysMinusTheLogOfBeingToldApartForTheClippedAction) {
  const GAILLoss loss(hand::affine({0, 1}, {0}), unit_lever());
  // D = σ(a), and 7 counts as 1.
  EXPECT_TRUE(test::close(loss.reward(lever_steps({0, 0}, {0, 7})),
                          {std::numbers::ln2, std::log(1 + std::numbers::e)}));
}

TEST(GAIL, JudgesAWholeActionAfterItIsRounded) {
  const GAILLoss loss(hand::affine({0, 1}, {0}), unit_lever().rounded());
  EXPECT_TRUE(test::close(loss.reward(lever_steps({0, 0}, {0.3, 0.8})),
                          {std::numbers::ln2, std::log(1 + std::numbers::e)}));
}

}  // namespace
}  // namespace wick
