#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

#include <cmath>

namespace wick {
namespace {

// Observations have 3 numbers. An action is one of 3 choices, or 2 numbers in [-1, 1].
Spec two_levers() { return Spec::bounded({2}, -1.0, 1.0); }

std::shared_ptr<MLP> loss_net(int64_t in, int64_t out, double noisy_sigma = 0) {
  Rng rng(static_cast<uint64_t>(10 * in + out));
  return mlp({.in = in, .out = out, .hidden = {8}, .noisy_sigma = noisy_sigma}, rng);
}

std::shared_ptr<CategoricalActor> chooser() { return categorical_actor(loss_net(3, 3)); }
std::shared_ptr<NormalActor> bell_actor() { return normal_actor(loss_net(3, 2), two_levers()); }
std::shared_ptr<TanhNormalActor> squasher() {
  return tanh_normal_actor(loss_net(3, 4), two_levers());
}
std::shared_ptr<DeterministicActor> steady_actor() {
  return deterministic_actor(loss_net(3, 2), two_levers());
}
std::shared_ptr<Critic> state_critic() { return value_critic(loss_net(3, 1)); }
Critics critics_like(const MLPOptions& shape, int64_t count) {
  Rng rng(2);
  Critics all(count);
  for (auto& critic : all) critic = q_critic(mlp(shape, rng));
  return all;
}
Critics twin_critics(int64_t outputs = 1) {
  return critics_like({.in = 5, .out = outputs, .hidden = {8}}, 2);
}
std::vector<std::shared_ptr<QValueActor>> twin_choice_critics() {
  Rng rng(4);
  const MLPOptions shape{.in = 3, .out = 3, .hidden = {8}};
  return {q_actor(mlp(shape, rng)), q_actor(mlp(shape, rng))};
}

/// [2, 4] steps on the CPU, with every key that any loss or estimator reads.
TensorDict made_up_rollout(bool discrete) {
  Rng rng(3);
  const auto draw = [&](int64_t width) { return normal_like(torch::zeros({2, 4, width}), rng); };
  const torch::Tensor count = torch::arange(8, torch::kLong).view({2, 4, 1});
  TensorDict batch({{"observation", draw(3)}}, {2, 4});
  batch.set("next.observation", draw(3));
  for (const char* key : {"next.reward", "advantage", "value_target", "state_value"}) {
    batch.set(key, draw(1));
  }
  batch.set("next.terminated", count.eq(2)).set("next.done", count.eq(2) | count.eq(5));
  batch.set("steps_to_next_obs", count.remainder(2) + 1);
  batch.set("priority_weight", draw(1).sigmoid().squeeze(-1));
  batch.set("action_log_prob", 0.1 * draw(1).squeeze(-1) - 1);
  if (discrete) {
    const torch::Tensor choices = torch::arange(3, torch::kLong);
    batch.set("action", count.remainder(3).squeeze(-1)).set("logits", draw(3));
    batch.set("action_mask", (count + 1).remainder(3).ne(choices));
    batch.set("next.action_mask", count.remainder(3).ne(choices));
  } else {
    batch.set("action", 0.9 * draw(2).tanh());
    batch.set("loc", draw(2));
    batch.set("scale", draw(2).sigmoid() + 0.5);
  }
  batch.set("expert.observation", draw(3)).set("expert.action", batch.at("action").flip(1));
  return batch;
}

struct LossCase {
  std::string name;
  bool discrete;
  std::function<std::shared_ptr<LossModule>()> make;

  std::shared_ptr<LossModule> on(torch::Device device) const {
    const DeviceScope scope(device);
    return make();
  }
  TensorDict batch(torch::Device device) const {
    return made_up_rollout(discrete).flatten().to(device);
  }
};

LossCase masked_a2c() {
  return {"A2C, masked", true, [] { return std::make_shared<A2CLoss>(chooser(), state_critic()); }};
}

std::vector<LossCase> every_loss() {
  using std::make_shared;
  std::vector<LossCase> all = {masked_a2c()};
  const auto add = [&](const char* name, bool discrete, auto make) {
    all.push_back({name, discrete, make});
  };
  add("REINFORCE", false, [] { return make_shared<ReinforceLoss>(bell_actor(), state_critic()); });
  add("PPO, sampled entropy", false, [] {
    return make_shared<PPOLoss>(squasher(), state_critic(), PPOOptions{.samples_mc_entropy = 2});
  });
  add("clipped PPO, masked", true, [] {
    const ClipPPOOptions options{.clip_value = 0.2, .normalize_advantage = true};
    return make_shared<ClipPPOLoss>(chooser(), state_critic(), options);
  });
  add("KL PPO, masked", true, [] { return make_shared<KLPENPPOLoss>(chooser(), state_critic()); });
  add("KL PPO, tanh", false, [] { return make_shared<KLPENPPOLoss>(squasher(), state_critic()); });
  add("double DQN", true, [] {
    const DQNOptions options{.double_dqn = true, .target = {.tau = 1, .period = 2}};
    return make_shared<DQNLoss>(q_actor(loss_net(3, 3)), options);
  });
  add("noisy dueling C51", true, [] {
    const auto network = dueling(loss_net(3, 5, 0.5), loss_net(3, 15, 0.5));
    const DistributionalDQNOptions options{.target = {.tau = 0.5, .period = 1}};
    return make_shared<DistributionalDQNLoss>(
        distributional_q_actor(network, {.atoms = 5, .v_min = -2, .v_max = 2}), options);
  });
  add("QR-DQN", true, [] {
    const QuantileDQNOptions options{.target = {.tau = 1, .period = 2}, .normalize_weights = true};
    return make_shared<QuantileDQNLoss>(quantile_q_actor(loss_net(3, 12), {.quantiles = 4}),
                                        options);
  });
  add("DDPG", false, [] { return make_shared<DDPGLoss>(steady_actor(), twin_critics()[0]); });
  add("TD3", false, [] { return make_shared<TD3Loss>(steady_actor(), twin_critics()); });
  add("TD3+BC", false, [] { return make_shared<TD3BCLoss>(steady_actor(), twin_critics()); });
  add("SAC", false, [] { return make_shared<SACLoss>(squasher(), twin_critics()); });
  add("discrete SAC", true, [] {
    return make_shared<DiscreteSACLoss>(chooser(), twin_choice_critics(), Spec::categorical(3));
  });
  add("IQL", false,
      [] { return make_shared<IQLLoss>(squasher(), twin_critics(), state_critic()); });
  add("discrete IQL", true, [] {
    return make_shared<DiscreteIQLLoss>(chooser(), twin_choice_critics(), state_critic());
  });
  add("TQC", false, [] { return make_shared<TQCLoss>(squasher(), twin_critics(5)); });
  add("CrossQ", false, [] {
    Rng rng(5);
    const RenormMLPOptions shape{.in = 5, .out = 1, .hidden = {8}, .warmup_steps = 1};
    const Critics critics = {q_critic(make_shared<RenormMLP>(shape, rng)),
                             q_critic(make_shared<RenormMLP>(shape, rng))};
    return make_shared<CrossQLoss>(squasher(), critics, CrossQOptions{.policy_delay = 2});
  });
  add("REDQ, with layer norm", false, [] {
    return make_shared<REDQLoss>(
        squasher(), critics_like({.in = 5, .out = 1, .hidden = {8, 6}, .norm = Norm::kLayer}, 5));
  });
  add("CQL", false, [] { return make_shared<CQLLoss>(squasher(), twin_critics()); });
  add("discrete CQL", true, [] { return make_shared<DiscreteCQLLoss>(q_actor(loss_net(3, 3))); });
  add("AWAC", false, [] { return make_shared<AWACLoss>(squasher(), twin_critics()); });
  add("BC, masked", true, [] { return make_shared<BCLoss>(chooser()); });
  add("BC, l2", false, [] { return make_shared<BCLoss>(steady_actor(), Distance::kL2); });
  add("GAIL", false, [] { return make_shared<GAILLoss>(loss_net(5, 1), two_levers()); });
  add("GAIL, discrete", true,
      [] { return make_shared<GAILLoss>(loss_net(3, 3), Spec::categorical(3)); });
  add("RND", false, [] {
    Rng rng(6);
    return make_shared<RNDLoss>(loss_net(3, 4), mlp({.in = 3, .out = 4}, rng),
                                Spec::unbounded({3}));
  });
  return all;
}

TEST(EveryLoss, PassesCheckLoss) {
  for (const LossCase& each : every_loss()) {
    // CrossQ's statistics span both steps, and RND learns of nothing but the next one.
    const CheckLossOptions options{.allow_learning_from_next =
                                       each.name == "CrossQ" || each.name == "RND"};
    EXPECT_NO_THROW(check_loss(*each.make(), each.batch(torch::kCPU), options)) << each.name;
  }
}

TEST(EveryLoss, RunsOnKernels) {
  for (const LossCase& each : every_loss()) {
    const auto loss = each.make();
    loss->backward(each.batch(torch::kCPU));
    EXPECT_TRUE(test::ran_on_kernels(*loss)) << each.name;
  }
}

NamedTensors loss_results(LossModule& loss, const TensorDict& batch, Gear gear) {
  const TensorDict terms = test::run_in_gear(loss, batch, gear);
  NamedTensors all = test::gradients(loss);
  for (const auto& [key, term] : terms) all["the term " + key.str()] = term;
  return all;
}

TEST(LossesOnDevices, GiveTheTermsAndGradientsOfTheCpu) {
  for (const LossCase& each : every_loss()) {
    const NamedTensors expected =
        loss_results(*each.make(), each.batch(torch::kCPU), Gear::kReference);
    for (const torch::Device device : test::devices()) {
      for (const bool moved : {false, true}) {
        SCOPED_TRACE(each.name + (moved ? ", moved to " : ", built on ") + device.str());
        const auto loss = moved ? each.make() : each.on(device);
        if (moved) loss->to(device);
        for (const torch::Tensor& own : parameters_and_buffers(*loss)) {
          EXPECT_EQ(own.device(), device);
        }
        const NamedTensors actual = loss_results(*loss, each.batch(device), Gear::kDirect);
        EXPECT_TRUE(test::all_close(actual, expected, 1e-4));
        for (const auto& [name, tensor] : actual) EXPECT_EQ(tensor.device(), device) << name;
      }
    }
  }
}

TEST(LossesOnDevices, FourUpdatesGiveTheWeightsAndTargetsOfTheCpu) {
  LearnerOptions options;
  options.update.optimizer = SGDOptions{.lr = 0.1};
  options.update.max_grad_norm = 0.5;
  for (const LossCase& each : every_loss()) {
    NamedTensors expected;
    for (const torch::Device device : test::devices()) {
      SCOPED_TRACE(each.name + " on " + device.str());
      Learner learner(each.on(device), options);
      for (int i = 0; i < 4; ++i) learner.update(each.batch(device));
      if (device.is_cpu()) expected = state_dict(learner);
      EXPECT_TRUE(test::all_close(state_dict(learner), expected, 1e-4));
    }
  }
}

TEST(LossesOnDevices, RunAsPlansThatGiveTheResultsOfAutograd) {
  const torch::Device device = test::devices().at(1);
  for (const LossCase& each : every_loss()) {
    SCOPED_TRACE(each.name);
    const auto planned = each.on(device), plain = each.on(device);
    for (int call = 0; call < 4; ++call) {
      TensorDict batch = each.batch(device);
      batch.set("observation", batch.at("observation") + 0.25 * call);
      EXPECT_TRUE(test::all_close(loss_results(*planned, batch, Gear::kDirect),
                                  loss_results(*plain, batch, Gear::kReference), 1e-4));
    }
    EXPECT_TRUE(test::all_close(state_dict(*planned), state_dict(*plain), 1e-4));
    EXPECT_TRUE(test::ran_as_device_plan(*planned));
  }
}

TEST(LossesOnDevices, AnUpdateNeverWaits) {
  const torch::Device sim = test::devices().at(1);
  LearnerOptions options;
  options.update.max_grad_norm = 0.5;
  for (const LossCase& each : every_loss()) {
    SCOPED_TRACE(each.name);
    Learner learner(each.on(sim), options);
    const TensorDict batch = each.batch(sim);
    // These record and capture. A loss with a delayed actor has two plans.
    for (int i = 0; i < 4; ++i) learner.update(batch);
    EXPECT_EQ(test::traffic_of([&] { learner.update(batch); }).waits, 0);
    EXPECT_GT(test::traffic_of([&] { learner.take_metrics(); }).waits, 0);
    const FastPathScope reference(false);
    EXPECT_EQ(test::traffic_of([&] { learner.update(batch); }).waits, 0);
  }
}

TEST(LossesOnDevices, NameAKeyThatIsOnTheWrongDevice) {
  for (const LossCase& each : every_loss()) {
    for (const torch::Device own : test::devices()) {
      const torch::Device other = test::devices().at(own.is_cpu() ? 1 : 0);
      SCOPED_TRACE(each.name + " on " + own.str());
      const auto loss = each.on(own);
      TensorDict batch = each.batch(own);
      batch.set("observation", batch.at("observation").to(other));
      const std::string found = "\"observation\" is on " + other.str();
      const std::string needed = "weights are on " + own.str();
      EXPECT_TRUE(test::throws([&] { loss->forward(batch); }, {found, needed}));
      EXPECT_TRUE(test::throws([&] { loss->backward(batch); }, {found, needed}));
    }
  }
}

std::vector<std::shared_ptr<ValueEstimator>> every_estimator(const std::shared_ptr<Actor>& actor,
                                                             const std::shared_ptr<Critic>& v) {
  return {std::make_shared<GAE>(v),
          std::make_shared<GAE>(v, GAEOptions{.average_gae = true}),
          std::make_shared<TD0Estimator>(v),
          std::make_shared<TD1Estimator>(v),
          std::make_shared<TDLambdaEstimator>(v),
          std::make_shared<VTrace>(actor, v)};
}

TEST(EstimatorsOnDevices, GiveTheEstimatesOfTheCpuAndReadNothingBack) {
  const TensorDict rollout = made_up_rollout(true).exclude({"advantage", "value_target"});
  const auto on_cpu = every_estimator(chooser(), state_critic());
  for (const torch::Device device : test::devices()) {
    for (const bool moved : {false, true}) {
      const DeviceScope scope(moved ? torch::Device(torch::kCPU) : device);
      const auto actor = chooser();
      const auto critic = state_critic();
      const auto estimators = every_estimator(actor, critic);
      if (moved) {
        actor->to(device);
        critic->to(device);
      }
      for (size_t i = 0; i < estimators.size(); ++i) {
        SCOPED_TRACE(c10::str("estimator ", i, moved ? ", moved to " : ", built on ", device));
        TensorDict actual;
        const auto estimate = [&] { actual = (*estimators[i])(rollout.to(device)); };
        for (int warm_up = 0; warm_up < 2; ++warm_up) estimate();
        EXPECT_EQ(test::traffic_of(estimate).waits, 0);
        const TensorDict expected = (*on_cpu[i])(rollout);
        for (const char* key : {"advantage", "value_target", "state_value", "next.state_value"}) {
          EXPECT_EQ(actual.at(key).device(), device) << key;
          EXPECT_TRUE(test::close(actual.at(key), expected.at(key), 1e-4)) << key;
        }
      }
    }
  }
}

TEST(EstimatorsOnDevices, NameAKeyThatIsOnTheWrongDevice) {
  const torch::Device sim = test::devices().at(1);
  TensorDict rollout = made_up_rollout(true).to(sim);
  rollout.set("next.reward", rollout.at("next.reward").cpu());
  const DeviceScope scope(sim);
  for (const auto& estimator : every_estimator(chooser(), state_critic())) {
    EXPECT_TRUE(test::throws([&] { (*estimator)(rollout); }, {"next.reward", "cpu", sim.str()}));
  }
}

/// Registers one coefficient before its weights, and one after.
class SandwichLoss final : public LossModule {
 public:
  SandwichLoss(torch::Device device, bool in_a_child) {
    early_ = register_coefficient("early", 2.0);
    const torch::Tensor weight = torch::ones({1, 1}, torch::device(device));
    if (in_a_child) {
      const torch::Tensor bias = torch::zeros({1}, torch::device(device));
      weight_ = register_module("layer", std::make_shared<Linear>(weight, bias))->weight();
    } else {
      weight_ = register_parameter("weight", weight);
    }
    late_ = register_coefficient("late", 3.0);
  }
  TensorDict forward(const TensorDict& /*batch*/) override {
    TensorDict terms;
    terms.set("loss", early_ * late_ * weight_.sum());
    return terms;
  }

 private:
  torch::Tensor early_, weight_, late_;
};

TEST(LossesOnDevices, CoefficientsFollowTheParametersWhateverTheOrder) {
  for (const torch::Device device : test::devices()) {
    for (const bool in_a_child : {false, true}) {
      SCOPED_TRACE(device.str() + (in_a_child ? ", a module" : ", a parameter"));
      SandwichLoss loss(device, in_a_child);
      EXPECT_EQ(loss.coefficient("early").device(), device);
      EXPECT_EQ(loss.coefficient("late").device(), device);
      EXPECT_TRUE(test::close(loss.forward(TensorDict()).at("loss"), {6.0}));
      loss.to(torch::kCPU);
      loss.set_coefficient("early", 5);
      EXPECT_TRUE(loss.coefficient("early").is_cpu() && loss.coefficient("late").is_cpu());
      EXPECT_TRUE(test::close(loss.forward(TensorDict()).at("loss"), {15.0}));
    }
  }
}

TEST(LossesOnDevices, D1EverythingFollowsAMoveOfTheParent) {
  for (const torch::Device device : test::devices()) {
    SCOPED_TRACE(device.str());
    const torch::Dtype dtype = torch::kDouble;
    const auto q = std::make_shared<Linear>(torch::zeros({1, 5}), torch::zeros({1}));
    const SACOptions options{.gamma = 1, .alpha_init = 1e-12, .target = {.tau = 0.25}};
    const auto loss = std::make_shared<SACLoss>(squasher(), Critics{q_critic(q)}, options);
    const auto parent = std::make_shared<torch::nn::Module>();
    parent->register_module("loss", loss);
    parent->to(device, dtype);

    q->bias().detach().fill_(1);
    loss->after_update(TensorDict());
    q->bias().detach().fill_(0);
    // With Q = 0, no reward, γ = 1 and α ≈ 0, the error is the target network's value.
    TensorDict batch = made_up_rollout(false).flatten();
    batch.set("next.reward", torch::zeros({8, 1}));
    batch.set("next.terminated", torch::zeros({8, 1}, torch::kBool));
    const TensorDict terms = loss->forward(batch.to(dtype).to(device));
    EXPECT_TRUE(test::close(terms.at("td_error"), torch::full({8}, 0.25)));

    std::vector<torch::Tensor> all = parameters_and_buffers(*loss);
    all.push_back(loss->log_alpha());
    for (const auto& entry : terms) all.push_back(entry.value);
    for (const torch::Tensor& tensor : all) {
      EXPECT_EQ(tensor.device(), device);
      EXPECT_EQ(tensor.scalar_type(), dtype);
    }
    for (const auto& weight : loss->named_parameters()) {
      EXPECT_NE(weight.value().requires_grad(), weight.key().starts_with("target_"));
    }
  }
}

TEST(FaultsOnDevices, AnAllMaskedRowThrowsOnlyWhenFaultsAreRaised) {
  const LossCase a2c = masked_a2c();
  TensorDict bad = a2c.batch(torch::kCPU);
  bad.at("action_mask")[3].fill_(false);
  EXPECT_TRUE(test::throws([&] { a2c.make()->forward(bad); }, {"no legal action"}));

  const torch::Device sim = test::devices().at(1);
  const auto loss = a2c.on(sim);
  EXPECT_NO_THROW(loss->forward(bad.to(sim)));
  EXPECT_NO_THROW(loss->forward(a2c.batch(sim)));  // A good batch does not clear the flag.
  EXPECT_TRUE(test::throws([] { raise_faults(); }, {"no legal action"}));
  EXPECT_NO_THROW(raise_faults());
}

TEST(FaultsOnDevices, APlanKeepsItsFlagUntilFaultsAreRaised) {
  const LossCase a2c = masked_a2c();
  const torch::Device device = test::devices().at(1);
  TensorDict bad = a2c.batch(torch::kCPU);
  bad.at("action_mask")[3].fill_(false);
  const auto loss = a2c.on(device);
  for (int round = 0; round < 3; ++round) {
    loss->backward(a2c.batch(device));
    EXPECT_NO_THROW(raise_faults());
    loss->backward(bad.to(device));
    loss->backward(a2c.batch(device));
    EXPECT_TRUE(test::throws([] { raise_faults(); }, {"no legal action"}));
  }
  EXPECT_TRUE(test::ran_as_device_plan(*loss));
}

TEST(FaultsOnDevices, ANonFiniteLossThrowsOnlyWhenMetricsAreTaken) {
  const LossCase a2c = masked_a2c();
  const torch::Device sim = test::devices().at(1);
  TensorDict bad = a2c.batch(torch::kCPU);
  bad.at("advantage")[3].fill_(std::nan(""));
  Learner learner(a2c.on(sim), LearnerOptions());
  EXPECT_NO_THROW(learner.update(bad.to(sim)));
  EXPECT_TRUE(test::throws([&] { learner.take_metrics(); }, {"loss_objective", "not finite"}));
}

}  // namespace
}  // namespace wick
