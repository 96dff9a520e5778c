#include <wick/modules/q_actors.h>

#include <tests/support/testing.h>
#include <wick/modules/mlp.h>
#include <wick/modules/noisy_linear.h>

#include <cmath>
#include <numbers>

namespace wick {
namespace {

/// A network of one input that always gives `outputs`.
std::shared_ptr<Linear> fixed_q_network(const torch::Tensor& outputs) {
  return std::make_shared<Linear>(torch::zeros({outputs.numel(), 1}), outputs.to(torch::kFloat));
}

TensorDict one_q_step() { return TensorDict({{"observation", torch::zeros({1, 1})}}, {1}); }

TensorDict one_q_step_allowing(const torch::Tensor& mask) {
  TensorDict step = one_q_step();
  step.set("action_mask", mask.to(torch::kBool).unsqueeze(0));
  return step;
}

TEST(QValueActor, TakesTheBestLegalAction) {
  const auto actor = q_actor(fixed_q_network(torch::tensor({-3, -1, -2})));
  EXPECT_TRUE(test::close(actor->values(one_q_step()), {-3, -1, -2}));
  EXPECT_TRUE(test::close(actor->act(one_q_step()).at("action"), {1}));
  const TensorDict masked = one_q_step_allowing(torch::tensor({1, 0, 1}));
  EXPECT_TRUE(test::close(actor->act(masked).at("action"), {2}));
}

TEST(QValueActor, WritesAndReadsOneHotActions) {
  const auto actor = q_actor(fixed_q_network(torch::tensor({1, 2, 3})), {.one_hot = true});
  const TensorDict chosen = actor->act(one_q_step());
  EXPECT_EQ(chosen.at("action").scalar_type(), torch::kLong);
  EXPECT_TRUE(test::close(chosen.at("action"), {0, 0, 1}));
  EXPECT_TRUE(test::close(actor->stored_index(chosen, 3), {2}));
  EXPECT_TRUE(test::throws([&] { actor->stored_index(chosen, 4); }, {"one-hot"}));
}

TEST(DistributionalQValueActor, ValuesAreTheMeansOfTheDistributions) {
  // Over the atoms -2, 0, 2, the actions have the chances (0.5, 0.25, 0.25) and (0.1, 0.2, 0.7).
  const auto network = fixed_q_network(torch::tensor({0.5, 0.1, 0.25, 0.2, 0.25, 0.7}).log() + 3);
  const auto actor = distributional_q_actor(network, {.atoms = 3, .v_min = -2, .v_max = 2});
  EXPECT_TRUE(test::close(actor->support(), {-2, 0, 2}));
  EXPECT_TRUE(test::close(actor->values(one_q_step()), {-0.5, 1.2}));
  EXPECT_TRUE(test::close(wick::clone(actor)->values(one_q_step()), {-0.5, 1.2}));
  EXPECT_TRUE(test::close(actor->act(one_q_step()).at("action"), {1}));
  const TensorDict masked = one_q_step_allowing(torch::tensor({1, 0}));
  EXPECT_TRUE(test::close(actor->act(masked).at("action"), torch::zeros({1})));
}

TEST(DistributionalQValueActor, RefusesAtomsThatDoNotFit) {
  const auto network = fixed_q_network(torch::zeros({6}));
  const DistributionalQValueActorOptions flat{.atoms = 3, .v_min = 1, .v_max = 1};
  EXPECT_TRUE(test::throws([&] { distributional_q_actor(network, flat); }, {"v_min", "v_max"}));
  const auto actor = distributional_q_actor(network, {.atoms = 4});
  EXPECT_TRUE(test::throws([&] { actor->act(one_q_step()); }, {"4 atoms"}));
}

TEST(QuantileQValueActor, ValuesAreTheMeansOfTheQuantiles) {
  const auto network = fixed_q_network(torch::tensor({0, 3, 10, 5}));  // (0, 10) and (3, 5)
  const auto actor = quantile_q_actor(network, {.quantiles = 2, .one_hot = true});
  EXPECT_TRUE(test::close(actor->values(one_q_step()), {5, 4}));
  EXPECT_TRUE(test::close(actor->act(one_q_step()).at("action"), {1, 0}));
  const TensorDict masked = one_q_step_allowing(torch::tensor({0, 1}));
  EXPECT_TRUE(test::close(wick::clone(actor)->act(masked).at("action"), {0, 1}));
}

TEST(DuelingHead, AddsTheValueToTheCentredAdvantages) {
  const auto actor = q_actor(
      dueling(fixed_q_network(torch::full({1}, 10.0)), fixed_q_network(torch::tensor({1, 2, 6}))));
  EXPECT_TRUE(test::close(actor->values(one_q_step()), {8, 9, 13}));
  EXPECT_TRUE(test::close(wick::clone(actor)->values(one_q_step()), {8, 9, 13}));
}

TEST(DuelingHead, CentresEachAtomOnItsOwn) {
  const torch::Tensor value = torch::tensor({10.0F, 20.0F}).view({1, 2});
  const torch::Tensor advantage = torch::tensor({1.0F, 3.0F, 0.0F, 8.0F}).view({1, 4});
  EXPECT_TRUE(test::close(DuelingHead().forward(value, advantage), {9, 11, 16, 24}));
}

torch::Tensor one_to_four() { return torch::tensor({1.0F, 2.0F, 3.0F, 4.0F}).view({1, 4}); }

/// Weights 1 to 4, bias 1 and deviations 1 / √4, with f(ε_in) = (1, -1, 2, 0) and f(ε_out) = 2.
/// That makes the weights (2, 1, 5, 4) and the bias 2.
std::shared_ptr<NoisyLinear> known_noisy_layer() {
  Rng rng;
  const Linear mean(one_to_four(), torch::ones({1}));
  auto layer = std::make_shared<NoisyLinear>(mean, 1.0, rng);
  layer->named_buffers()["noise"].copy_(torch::tensor({1, -1, 2, 0, 2}));
  return layer;
}

TEST(NoisyLinear, AddsFactorisedNoiseInTrainingModeOnly) {
  const auto layer = known_noisy_layer();
  EXPECT_TRUE(test::close(layer->forward(one_to_four()), {37}));
  EXPECT_TRUE(test::close(layer->forward(one_to_four()), {37}));
  layer->eval();
  EXPECT_TRUE(test::close(layer->forward(one_to_four()), {31}));
}

TEST(NoisyLinear, TheDeviationsGetTheGradientOfTheNoiseThatWasUsed) {
  const auto layer = known_noisy_layer();
  const torch::Tensor output = layer->forward(one_to_four());
  Rng rng(1);
  layer->resample(rng);
  output.sum().backward();
  const auto parameters = layer->named_parameters();
  EXPECT_TRUE(test::close(parameters["weight"].grad(), {1, 2, 3, 4}));
  EXPECT_TRUE(test::close(parameters["weight_sigma"].grad(), {2, -4, 12, 0}));
  EXPECT_TRUE(test::close(parameters["bias_sigma"].grad(), {2}));
}

TEST(NoisyLinear, TheNoiseIsTheSignedRootOfANormal) {
  Rng rng(1);
  const Linear mean(torch::zeros({1, 20'000}), torch::zeros({1}));
  const NoisyLinear layer(mean, 0.5, rng);
  const torch::Tensor noise = layer.named_buffers()["noise"];
  EXPECT_NEAR(noise.mean().item<double>(), 0, 0.03);
  EXPECT_NEAR(noise.square().mean().item<double>(), std::sqrt(2 / std::numbers::pi), 0.02);
}

TEST(NoisyLinear, ACloneIsEqualAndIndependent) {
  const auto layer = known_noisy_layer();
  const auto copy = wick::clone(layer);
  Rng rng(1);
  layer->resample(rng);
  layer->named_parameters()["weight_sigma"].detach().zero_();
  EXPECT_FALSE(test::close(layer->forward(one_to_four()), {37}));
  EXPECT_TRUE(test::close(copy->forward(one_to_four()), {37}));
}

TEST(NoisyLinear, AFusedMLPEqualsTheReference) {
  Rng rng(1);
  const auto network = mlp({.in = 3, .out = 2, .hidden = {9, 7}, .noisy_sigma = 0.5}, rng);
  ASSERT_EQ(find_modules(*network, &Module::has_weight_noise).size(), 3U);
  const torch::Tensor input = normal_like(torch::empty({5, 3}), rng);
  const auto results = [&](bool fast) {
    const FastPathScope scope(fast);
    const torch::Tensor output = network->forward(input);
    std::vector<torch::Tensor> all =
        torch::autograd::grad({output.square().sum()}, network->parameters());
    all.push_back(output.detach());
    return all;
  };
  const std::vector<torch::Tensor> fused = results(true), reference = results(false);
  ASSERT_EQ(fused.size(), 13U);
  for (size_t i = 0; i < fused.size(); ++i) EXPECT_TRUE(test::close(fused[i], reference[i])) << i;
}

}  // namespace
}  // namespace wick
