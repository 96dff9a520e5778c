#include <wick/objectives/policy_gradient.h>

#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/modules/mlp.h>
#include <wick/objectives/ppo.h>

#include <numbers>

namespace wick {
namespace {

constexpr double kCoinEntropy = std::numbers::ln2;

/// One input and one layer, with every weight the same and no bias.
std::shared_ptr<MLP> even_layer(int64_t outputs, double weight) {
  std::vector<std::shared_ptr<Linear>> layers;
  layers.push_back(
      std::make_shared<Linear>(torch::full({outputs, 1}, weight), torch::zeros({outputs})));
  return std::make_shared<MLP>(std::move(layers), Activation::kTanh);
}

/// An actor that tosses a fair coin, and a critic whose value is the observation.
struct CoinAgent {
  std::shared_ptr<MLP> logits = even_layer(2, 0), values = even_layer(1, 1);
  std::shared_ptr<Actor> actor = categorical_actor(logits);
  std::shared_ptr<Critic> critic = value_critic(values);

  torch::Tensor actor_slope() const { return logits->layers()[0]->bias().grad(); }
  torch::Tensor critic_slope() const { return values->layers()[0]->bias().grad(); }
};

/// For a CoinAgent, values are 1, 2, ... and meet their targets. Actions alternate from 0.
TensorDict coin_steps(const std::vector<float>& advantages, const std::vector<float>& ratios) {
  const auto size = static_cast<int64_t>(advantages.size());
  const torch::Tensor values = (torch::arange(size) + 1).to(torch::kFloat).unsqueeze(-1);
  TensorDict batch;
  batch.set("observation", values).set("value_target", values.clone());
  batch.set("action", torch::arange(size).remainder(2));
  batch.set("action_log_prob", (0.5 / torch::tensor(ratios)).log());
  batch.set("advantage", torch::tensor(advantages).unsqueeze(-1));
  return batch.with_batch_size({size});
}

/// The values miss their targets by [0.5, -2, 3, 0].
TensorDict four_coin_steps() {
  return coin_steps({1, 2, 3, 4}, {1, 1.5, 0.5, 1})
      .set("value_target", torch::tensor({0.5, 4.0, 0.0, 4.0}).unsqueeze(-1));
}

class PolicyGradientGear : public testing::TestWithParam<Gear> {
 protected:
  TensorDict run(LossModule& loss, const TensorDict& batch) {
    TensorDict terms = test::run_in_gear(loss, batch, GetParam());
    if (GetParam() == Gear::kDirect) {
      EXPECT_EQ(loss.last_gear().gear, Gear::kDirect) << loss.last_gear().reason;
    }
    return terms;
  }

  CoinAgent agent_;
};

std::string policy_gradient_gear_name(const testing::TestParamInfo<Gear>& gear) {
  return "Gear" + std::to_string(static_cast<int>(gear.param));
}
INSTANTIATE_TEST_SUITE_P(Each, PolicyGradientGear, testing::ValuesIn(test::kGears),
                         policy_gradient_gear_name);

TEST_P(PolicyGradientGear, NormalizesLoneAndConstantAdvantages) {
  for (const bool lone : {true, false}) {
    const CoinAgent agent;
    ClipPPOLoss loss(agent.actor, agent.critic, {.normalize_advantage = true});
    const TensorDict terms =
        run(loss, lone ? coin_steps({3}, {1}) : coin_steps({2, 2, 2, 2}, {1, 1, 1, 1}));
    const double advantage = lone ? 3 : 0;
    EXPECT_TRUE(test::close(terms.at("loss_objective"), {-advantage}));
    EXPECT_TRUE(test::close(agent.actor_slope(), {-advantage / 2, advantage / 2}));
    for (const auto& [key, term] : terms) EXPECT_TRUE(term.isfinite().item<bool>()) << key;

    torch::optim::Adam optimizer(loss.trainable_parameters(), torch::optim::AdamOptions(0.1));
    optimizer.step();
    for (const torch::Tensor& weight : loss.parameters()) {
      EXPECT_TRUE(weight.isfinite().all().item<bool>());
    }
  }
}

TEST_P(PolicyGradientGear, TakesFlatOrColumnEntries) {
  ClipPPOLoss loss(agent_.actor, agent_.critic, {.loss_critic_type = Distance::kL2});
  const Keys keys = {"advantage", "value_target", "action_log_prob"};
  for (const bool lone : {false, true}) {
    for (int columns = 0; columns < 8; ++columns) {
      TensorDict batch = lone ? coin_steps({1}, {1}) : coin_steps({1, 2, 3}, {1, 1.1, 0.9});
      for (int i = 0; i < 3; ++i) {
        const torch::Tensor flat = batch.at(keys[i]).flatten();
        batch.set(keys[i], ((columns >> i) & 1) != 0 ? flat.unsqueeze(-1) : flat);
      }
      const TensorDict terms = run(loss, batch);
      EXPECT_TRUE(test::close(terms.at("loss_critic"), {0.0})) << columns;
      EXPECT_TRUE(test::close(terms.at("loss_objective"), {lone ? -1 : -5.9 / 3})) << columns;
    }
  }
  const TensorDict wide = four_coin_steps().set("advantage", torch::ones({4, 4}));
  EXPECT_TRUE(test::throws([&] { run(loss, wide); }, {"advantage", "[4, 4]"}));
}

TEST_P(PolicyGradientGear, CriticDistances) {
  struct Case {
    Distance kind;
    double value, slope;
  };
  const std::vector<Case> cases = {{Distance::kL1, 1.375, 0.25},
                                   {Distance::kL2, 3.3125, 0.75},
                                   {Distance::kSmoothL1, 1.03125, 0.125}};
  for (const Case& c : cases) {
    A2CLoss loss(agent_.actor, agent_.critic, {.critic_coeff = 2, .loss_critic_type = c.kind});
    EXPECT_TRUE(test::close(run(loss, four_coin_steps()).at("loss_critic"), {2 * c.value}));
    EXPECT_TRUE(test::close(agent_.critic_slope(), {2 * c.slope}));
  }
}

TEST_P(PolicyGradientGear, MeanAndSum) {
  for (const Reduction reduction : {Reduction::kMean, Reduction::kSum}) {
    const double scale = reduction == Reduction::kSum ? 4 : 1;
    A2CLoss loss(agent_.actor, agent_.critic, {.entropy_coeff = 0.1, .reduction = reduction});
    const TensorDict terms = run(loss, four_coin_steps());
    EXPECT_TRUE(test::close(terms.at("loss_objective"), {scale * 2.5 * kCoinEntropy}));
    EXPECT_TRUE(test::close(terms.at("loss_entropy"), {scale * -0.1 * kCoinEntropy}));
    EXPECT_TRUE(test::close(terms.at("loss_critic"), {scale * 1.03125}));
    EXPECT_TRUE(test::close(terms.at("entropy"), {kCoinEntropy}));
    EXPECT_TRUE(test::close(agent_.actor_slope(), {scale * 0.25, scale * -0.25}));
  }
}

TEST_P(PolicyGradientGear, UnreducedTermsHaveNoSingleGradient) {
  ClipPPOLoss loss(agent_.actor, agent_.critic, {.reduction = Reduction::kNone});
  const TensorDict terms = loss.forward(four_coin_steps());
  EXPECT_TRUE(test::close(terms.at("loss_objective"), {-1, -2.4, -1.5, -4}));
  EXPECT_TRUE(test::close(terms.at("loss_critic"), {0.125, 1.5, 2.5, 0}));
  EXPECT_TRUE(test::throws([&] { run(loss, four_coin_steps()); }, {"loss_objective", "Reduce"}));
}

TEST_P(PolicyGradientGear, SeparateLossesKeepTheCriticOutOfTheTrunk) {
  // At zero weights the actor's head passes no gradient down, so the trunk's is the critic's.
  for (const bool separate : {false, true}) {
    const CoinAgent heads;
    const auto trunk = even_layer(1, 1);
    const auto shared = keyed(trunk, {"observation"}, {"hidden"});
    A2CLoss loss(categorical_actor(sequence({shared, keyed(heads.logits, {"hidden"}, {"logits"})})),
                 value_critic(sequence({shared, keyed(heads.values, {"hidden"}, {"value"})})),
                 {.separate_losses = separate});
    run(loss, four_coin_steps());
    EXPECT_TRUE(test::close(trunk->layers()[0]->bias().grad(), {separate ? 0 : 0.125}));
    EXPECT_TRUE(test::close(heads.critic_slope(), {0.125}));
    EXPECT_TRUE(test::close(heads.actor_slope(), {0.25, -0.25}));
    EXPECT_EQ(loss.trainable_parameters().size(), 6U);
  }
}

TEST_P(PolicyGradientGear, SamplesTheEntropyOfATanhNormal) {
  const auto actor = tanh_normal_actor(even_layer(2, 0), Spec::bounded({1}, -1.0, 1.0));
  A2CLoss loss(actor, nullptr, {.samples_mc_entropy = 500});
  TensorDict batch = four_coin_steps().set("action", torch::zeros({4, 1}));
  // For a standard normal x, H(tanh x) = ½ ln 2πe - 2 E ln cosh x = 1.418939 - 2 · 0.374567.
  EXPECT_TRUE(test::close(run(loss, batch).at("entropy"), {0.669805}, 0.015));
  batch.set("noise.entropy", torch::zeros({4, 1}));
  EXPECT_TRUE(test::close(run(loss, batch).at("entropy"), {0.918939}));  // ½ ln 2π
}

TEST_P(PolicyGradientGear, NeedsNeitherCriticNorEntropy) {
  A2CLoss loss(agent_.actor, nullptr, {.entropy_bonus = false});
  const TensorDict terms = run(loss, four_coin_steps().erase("value_target"));
  EXPECT_EQ(terms.keys().size(), 1U);
  EXPECT_TRUE(test::close(terms.at("loss_objective"), {2.5 * kCoinEntropy}));
  EXPECT_TRUE(test::close(agent_.actor_slope(), {0.25, -0.25}));
}

TEST_P(PolicyGradientGear, ReadsRenamedKeys) {
  CategoricalActorOptions actor;
  actor.keys.inputs = {Key("my.observation")};
  actor.keys.action = "my.action";
  actor.keys.log_prob = "my.action_log_prob";
  ClipPPOOptions options;
  options.clip_value = 0.5;
  options.keys = {"my.advantage", "my.value_target", "my.old_value"};
  ClipPPOLoss loss(categorical_actor(agent_.logits, actor),
                   value_critic(agent_.values, actor.keys.inputs), options);

  TensorDict steps = four_coin_steps();
  steps.set("old_value", steps.at("observation").clone());
  TensorDict batch({}, steps.batch_size());
  batch.set(Key("my"), steps);
  const TensorDict terms = run(loss, batch);
  EXPECT_TRUE(test::close(terms.at("loss_objective"), {-2.225}));
  EXPECT_TRUE(test::close(terms.at("loss_critic"), {1.03125}));
}

TEST_P(PolicyGradientGear, SaysWhatWritesAMissingKey) {
  ClipPPOLoss loss(agent_.actor, agent_.critic, {.clip_value = 0.5});
  const TensorDict batch = four_coin_steps().set("state_value", torch::zeros({4, 1}));
  const std::map<std::string, std::string> writers = {{"advantage", "wick::GAE"},
                                                      {"value_target", "wick::GAE"},
                                                      {"state_value", "wick::GAE"},
                                                      {"action", "the collector"},
                                                      {"action_log_prob", "the collector"}};
  for (const auto& [key, writer] : writers) {
    const TensorDict lacking = TensorDict(batch).erase(key);
    const std::string quoted = "\"" + key + "\"";
    EXPECT_TRUE(test::throws([&] { run(loss, lacking); }, {quoted, writer, "observation"}));
    EXPECT_TRUE(test::gradients(loss).empty()) << key;
  }
}

TEST_P(PolicyGradientGear, ChangesNeitherBatchNorCoefficients) {
  ClipPPOLoss clipped(agent_.actor, agent_.critic, {.normalize_advantage = true});
  KLPENPPOLoss penalised(agent_.actor, agent_.critic, {.normalize_advantage = true});
  const TensorDict batch = four_coin_steps().set("logits", torch::zeros({4, 2}));
  const TensorDict before = batch.clone();
  run(clipped, batch);
  const TensorDict terms = run(penalised, batch);

  EXPECT_EQ(batch.keys(), before.keys());
  for (const auto& [key, value] : before) EXPECT_TRUE(batch.at(key).equal(value)) << key;
  EXPECT_TRUE(test::close(clipped.coefficient("clip_epsilon"), {0.2}));
  EXPECT_TRUE(test::close(penalised.coefficient("beta"), {1.0}));
  penalised.after_update(terms);  // The divergence is 0, so β halves.
  EXPECT_TRUE(test::close(penalised.coefficient("beta"), {0.5}));
}

TEST_P(PolicyGradientGear, ReadsCoefficientsAtEachCall) {
  ClipPPOLoss loss(agent_.actor, agent_.critic, {.clip_value = 10.0});
  const TensorDict batch = four_coin_steps().set("state_value", torch::zeros({4, 1}));
  EXPECT_TRUE(test::close(run(loss, batch).at("loss_objective"), {-2.225}));

  loss.set_coefficient("clip_epsilon", 0.6);
  loss.set_coefficient("entropy_coeff", 0.5);
  loss.set_coefficient("critic_coeff", 2);
  loss.set_coefficient("clip_value", 1.5);
  const TensorDict terms = run(loss, batch);
  EXPECT_TRUE(test::close(terms.at("loss_objective"), {-2.375}));
  EXPECT_TRUE(test::close(terms.at("loss_entropy"), {-0.5 * kCoinEntropy}));
  EXPECT_TRUE(test::close(terms.at("loss_critic"), {2 * (0.125 + 2 + 2.5 + 2) / 4}));
  EXPECT_TRUE(test::close(terms.at("value_clip_fraction"), {0.75}));
}

TEST_P(PolicyGradientGear, LibTorchAdamLowersTheLoss) {
  ClipPPOLoss loss(agent_.actor, agent_.critic);
  torch::optim::Adam optimizer(loss.trainable_parameters(), torch::optim::AdamOptions(0.01));
  const TensorDict batch = four_coin_steps(), first = run(loss, batch);
  TensorDict last;
  for (int step = 0; step < 30; ++step) {
    optimizer.step();
    last = run(loss, batch);
  }
  for (const char* key : {"loss_objective", "loss_critic"}) {
    EXPECT_LT(last.at(key).item<double>(), first.at(key).item<double>() - 1e-3) << key;
  }
}

}  // namespace
}  // namespace wick
