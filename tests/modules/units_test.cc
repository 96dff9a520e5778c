#include <wick/modules/units.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

#include <cmath>

namespace wick {
namespace {

/// Gives `outputs` whatever it observes.
std::shared_ptr<MLP> giving(const std::vector<float>& outputs) {
  const auto layer =
      std::make_shared<Linear>(torch::zeros({std::ssize(outputs), 1}), torch::tensor(outputs));
  return std::make_shared<MLP>(std::vector{layer}, Activation::kTanh);
}

TensorDict zero_steps(int64_t count = 1) {
  return {{{"observation", torch::zeros({count, 1})}}, {count}};
}

std::string version_when_saved(Policy& policy, const Spec& action) {
  const test::TempDir temp;
  save_policy(temp / "policy", policy, {Spec::unbounded({1}), action});
  EXPECT_EQ(load_policy_spec(temp / "policy").action, action);
  EXPECT_TRUE(Policy::load(temp / "policy")
                  ->act(zero_steps())
                  .at("action")
                  .equal(policy.act(zero_steps()).at("action")));
  return load_safetensors(temp / "policy").metadata.at("wick.version");
}

TEST(Units, EachElementHasItsOwnMap) {
  constexpr float kOpen = INFINITY;
  // Closed, locked, half open, open, and two ways to say "no limit".
  const StandardAction units(
      Spec::bounded({6}, {16, 3, 5, -kOpen, -3e38F, -1e20F}, {28, 3, kOpen, kOpen, 3e38F, 1e20F}));
  EXPECT_TRUE(test::close(units.centre(), {22, 3, 5, 0, 0, 0}));
  EXPECT_TRUE(test::close(units.radius(), {6, 1, 1, 1, 1, 1}));
  const torch::Tensor action = torch::tensor({25.0, 3.0, 7.0, 1.0, 2.0, 3.0});
  EXPECT_TRUE(test::close(units.forward(action), {0.5, 0, 2, 1, 2, 3}));
  EXPECT_TRUE(test::close(units.inverse(units.forward(action)), action));
  EXPECT_FALSE(StandardAction::changes(Spec::bounded({2}, -1, 1)));
}

TEST(Units, ANormalActorStartsAcrossTheRange) {
  const Spec action = Spec::bounded({1}, 16, 28);
  const auto actor =
      normal_actor(giving({0.5}), action, {.initial_std = 0.5, .units = Units::kStandard});
  const auto policy = actor->distribution(zero_steps());
  EXPECT_TRUE(test::close(policy->parameters().at("loc"), {25}));
  EXPECT_TRUE(test::close(policy->parameters().at("scale"), {3}));
  // The density is of the environment's values: -½ - ln 3 - ½ ln 2π.
  EXPECT_TRUE(test::close(policy->log_prob(torch::tensor({{28.0}})), {-2.517551}));
  EXPECT_TRUE(test::close(clone(actor)->act(zero_steps()).at("action"), {25}));
  EXPECT_EQ(version_when_saved(*actor, action), "2");
}

TEST(Units, APolicyThatTheFirstReleaseCanReadKeepsItsVersion) {
  const Spec unit = Spec::bounded({1}, -1, 1), wide = Spec::bounded({1}, -2, 2);
  EXPECT_EQ(
      version_when_saved(*normal_actor(giving({0.5}), unit, {.units = Units::kStandard}), unit),
      "1");
  EXPECT_EQ(version_when_saved(*tanh_normal_actor(giving({0.5, 0}), wide), wide), "1");
  EXPECT_EQ(version_when_saved(*q_actor(giving({0, 1})), Spec::categorical(2)), "1");
}

TEST(Units, ActingRoundsAndExploringDoesNot) {
  const Spec action = Spec::bounded({1}, 0, 10).rounded();
  const float half = std::atanh(0.48F);  // 5 + 5 · 0.48 = 7.4
  const std::shared_ptr<Policy> actors[] = {normal_actor(giving({7.4F}), action),
                                            tanh_normal_actor(giving({half, 0}), action),
                                            deterministic_actor(giving({half}), action)};
  for (const auto& actor : actors) {
    EXPECT_TRUE(test::close(actor->act(zero_steps()).at("action"), {7}, 0));
    Rng rng(1);
    EXPECT_FALSE(action.contains(actor->explore(zero_steps(8), rng).at("action")));
    EXPECT_EQ(version_when_saved(*actor, action), "2");
  }
}

TEST(Units, ASquashedActionNeverRoundsPastItsBound) {
  for (int tenths = 2; tenths < 40; ++tenths) {
    const Spec action = Spec::bounded({2}, 0.1, 0.1 * tenths);
    EXPECT_TRUE(action.contains(
        deterministic_actor(giving({-50, 50}), action)->act(zero_steps()).at("action")));
    EXPECT_TRUE(action.contains(
        tanh_normal_actor(giving({-50, 50, 0, 0}), action)->act(zero_steps()).at("action")));
  }
}

TEST(Units, ALockedElementIsAConstantWithNoDensity) {
  const Spec action = Spec::bounded({2}, std::vector<float>{0, 3}, std::vector<float>{4, 3});
  const auto actor = tanh_normal_actor(giving({0, 7, 0, 7}), action);
  const auto policy = actor->distribution(zero_steps());
  const auto [sample, log_prob] = policy->rsample(torch::tensor({{0.0, 1.5}}));
  EXPECT_TRUE(test::close(sample, {2, 3}));
  EXPECT_TRUE(test::close(log_prob, {-1.612086}));  // -½ ln 2π - ln 2
  EXPECT_TRUE(test::close(policy->log_prob(sample), {-1.612086}));
  EXPECT_EQ(version_when_saved(*actor, action), "2");
}

TEST(Units, DiscreteActorsCountFromTheStart) {
  const Spec action = Spec::categorical(3, -1);
  const std::shared_ptr<Policy> actors[] = {
      categorical_actor(giving({1, 0, 0}), {.start = -1}),
      q_actor(giving({1, 0, 0}), {.start = -1}),
      quantile_q_actor(giving({1, 0, 0}), {.quantiles = 1, .start = -1}),
      distributional_q_actor(giving({0, 0, 0, 1, 0, 0}), {.atoms = 2, .start = -1})};
  for (const auto& actor : actors) {
    EXPECT_TRUE(test::close(clone(actor)->act(zero_steps()).at("action"), {-1}));
    Rng rng(1);
    EXPECT_TRUE(
        action.contains(EpsilonGreedy(actor, action).explore(zero_steps(100), rng).at("action")));
    EXPECT_EQ(version_when_saved(*actor, action), "2");
  }
  EXPECT_TRUE(test::close(Flatten(action).forward(torch::tensor({-1}, torch::kLong)), {1, 0, 0}));
}

// With a scale of 1, moving the mean by 0.1 changes a sample's log-density by 0.1 z - 0.005.
TEST(Units, ASaturatedActionHasTheRatioOfItsOwnSample) {
  const Spec action = Spec::bounded({1}, -2, 2);
  for (const bool fast : {false, true}) {
    const FastPathScope gears(fast);
    const auto envs = test::counters(1, {.action = action});
    const TensorDict batch =
        Collector(envs, tanh_normal_actor(giving({20, 0}), action, {.record_unsquashed = true}))
            .collect(32);
    ASSERT_TRUE(batch.at("action").eq(2).all().item<bool>());
    const torch::Tensor z = batch.at("action_unsquashed").squeeze(-1) - 20;
    const auto moved = tanh_normal_actor(giving({20.1F, 0}), action)->distribution(batch);
    EXPECT_TRUE(test::close(moved->log_prob(batch.at("action")) - batch.at("action_log_prob"),
                            0.1 * z - 0.005, 1e-4));
    // Any other action is scored as it is.
    EXPECT_LT(moved->log_prob(torch::zeros_like(batch.at("action"))).max().item<double>(), -200);
  }
}

}  // namespace
}  // namespace wick
