#include <wick/modules/actors.h>

#include <tests/support/testing.h>
#include <wick/modules/critic.h>
#include <wick/modules/mlp.h>

#include <cmath>

namespace wick {
namespace {

/// A network of one input that always gives `outputs`.
std::shared_ptr<Linear> constant_network(const std::vector<float>& outputs) {
  return std::make_shared<Linear>(torch::zeros({std::ssize(outputs), 1}), torch::tensor(outputs));
}

TensorDict blank_steps(int64_t count) {
  return TensorDict({{"observation", torch::zeros({count, 1})}}, {count});
}

TEST(CategoricalActor, ActsOnTheLargestLogit) {
  const auto network = constant_network({0, 2, 1});
  const TensorDict chosen = categorical_actor(network)->act(blank_steps(6).reshape({2, 3}));
  EXPECT_EQ(chosen.keys(), (Keys{"action"}));
  EXPECT_TRUE(test::close(chosen.at("action"), torch::ones({2, 3})));
  const auto vectors = categorical_actor(network, {.one_hot = true});
  EXPECT_TRUE(test::close(vectors->act(blank_steps(1)).at("action"), {0, 1, 0}));
}

TEST(CategoricalActor, RecordsWhatItExploredWith) {
  const auto actor = categorical_actor(constant_network({0, std::log(3.0F)}));
  Rng rng;
  const TensorDict chosen = actor->explore(blank_steps(2000), rng);
  const torch::Tensor action = chosen.at("action").to(torch::kFloat);
  EXPECT_NEAR(action.mean().item<double>(), 0.75, 0.04);
  EXPECT_TRUE(test::close(chosen.at("action_log_prob"), (0.25 + 0.5 * action).log()));
  EXPECT_TRUE(test::close(chosen.at("logits")[0], {0, std::log(3.0)}));
}

TEST(CategoricalActor, ObeysTheMask) {
  const auto actor = categorical_actor(constant_network({0, 9, 1}));
  TensorDict steps = blank_steps(500);
  steps.set("action_mask", (torch::arange(3) != 1).expand({500, 3}));
  EXPECT_TRUE(test::close(actor->act(steps).at("action"), torch::full({500}, 2)));
  Rng rng;
  steps.update(actor->explore(steps, rng));
  EXPECT_FALSE(steps.at("action").eq(1).any().item<bool>());
  EXPECT_TRUE(test::close(actor->recorded_distribution(steps)->log_prob(steps.at("action")),
                          steps.at("action_log_prob")));
}

TEST(CategoricalActor, UsesTheKeysInItsOptions) {
  const ActorKeys keys{.inputs = {"state"}, .action = "move", .log_prob = "odds", .mask = "legal"};
  const auto actor = categorical_actor(constant_network({9, 0}), {.keys = keys});
  const TensorDict step({{"state", torch::zeros({1})}, {"legal", torch::arange(2) == 1}});
  Rng rng;
  const TensorDict chosen = actor->explore(step, rng);
  EXPECT_TRUE(test::close(chosen.at("move"), {1}));
  EXPECT_TRUE(test::close(chosen.at("odds"), {0}));
  EXPECT_TRUE(test::throws([&] { actor->act(blank_steps(1)); }, {"\"state\"", "observation"}));
}

TEST(NormalActor, ClipsItsMeanToActButNotItsSamples) {
  const Spec bounds = Spec::bounded({3}, -1.0, 1.0);
  const auto actor = normal_actor(constant_network({-5, 0.5, 5}), bounds, {.initial_std = 0.5});
  EXPECT_TRUE(test::close(actor->act(blank_steps(1)).at("action"), {-1, 0.5, 1}));

  Rng rng;
  const TensorDict chosen = actor->explore(blank_steps(2000), rng);
  const torch::Tensor loc = torch::tensor({-5.0, 0.5, 5.0}).expand({2000, 3});
  const torch::Tensor noise = (chosen.at("action") - loc) / 0.5;
  EXPECT_TRUE(test::close(noise.square().mean(0), {1, 1, 1}, 0.06));
  EXPECT_TRUE(test::close(chosen.at("loc"), loc));
  EXPECT_TRUE(test::close(chosen.at("scale"), torch::full({2000, 3}, 0.5)));
  // ln(0.5 √2π) = 0.225791
  EXPECT_TRUE(test::close(chosen.at("action_log_prob"), (-noise.square() / 2 - 0.225791).sum(-1)));
}

TEST(NormalActor, GivesFlatActionsForAnyShapeOfSpec) {
  const auto actor = normal_actor(constant_network({1, 2, 3, 40}), Spec::unbounded({2, 2}));
  EXPECT_TRUE(test::close(actor->act(blank_steps(1)).at("action"),
                          torch::tensor({1, 2, 3, 40}).view({1, 4})));
}

TEST(TanhNormalActor, SquashesIntoEachDimensionsBounds) {
  const Spec bounds = Spec::bounded({2}, std::vector<float>{0, -10}, std::vector<float>{4, -8});
  const auto actor = tanh_normal_actor(constant_network({0.5, 0, 0, -50}), bounds,
                                       {.initial_std = 3, .min_std = 0.1});
  EXPECT_TRUE(test::close(actor->act(blank_steps(1)).at("action"), {2 + 2 * std::tanh(0.5), -9}));

  Rng rng;
  const TensorDict chosen = actor->explore(blank_steps(500), rng);
  EXPECT_TRUE(bounds.contains(chosen.at("action")));
  EXPECT_TRUE(test::close(chosen.at("loc")[0], {0.5, 0}));
  EXPECT_TRUE(test::close(chosen.at("scale")[0], {3, 0.1}));
  EXPECT_TRUE(test::close(actor->distribution(blank_steps(500))->log_prob(chosen.at("action")),
                          chosen.at("action_log_prob")));
}

TEST(Actors, RefuseANetworkOfTheWrongWidth) {
  const Spec pair = Spec::bounded({2}, -1.0, 1.0);
  const TensorDict steps = blank_steps(5);
  EXPECT_TRUE(test::throws([&] { normal_actor(constant_network({1}), pair)->act(steps); },
                           {"must give 2", "[5, 1]"}));
  EXPECT_TRUE(test::throws([&] { tanh_normal_actor(constant_network({1, 2}), pair)->act(steps); },
                           {"must give 4", "[5, 2]"}));
  EXPECT_TRUE(test::throws([&] { value_critic(constant_network({1, 2}))->value(steps); },
                           {"one value a step", "[5, 2]"}));
}

TEST(Actors, RefuseSpecsAndOptionsThatDoNotSuitThem) {
  const auto net = constant_network({1, 2});
  const Spec unit = Spec::bounded({1}, -1.0, 1.0), point = Spec::bounded({1}, 1.0, 1.0);
  EXPECT_TRUE(test::throws([&] { normal_actor(net, Spec::categorical(2)); }, {"continuous"}));
  EXPECT_TRUE(test::throws([&] { normal_actor(net, unit, {.initial_std = 0}); }, {"initial_std"}));
  EXPECT_TRUE(test::throws([&] { tanh_normal_actor(net, Spec::unbounded({1})); }, {"finite"}));
  EXPECT_TRUE(test::throws([&] { tanh_normal_actor(net, point); }, {"distinct"}));
  EXPECT_TRUE(test::throws([&] { tanh_normal_actor(net, unit, {.min_std = 2}); }, {"min_std"}));
}

}  // namespace
}  // namespace wick
