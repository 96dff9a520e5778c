// Plans of the temporal-difference losses agree with autograd on random networks and batches.
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/modules/mlp.h>
#include <wick/modules/normalizer.h>
#include <wick/objectives/dqn.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>

namespace wick {
namespace {

/// Replayed transitions, and networks and options of random sizes to go with them.
class RandomReplay {
 public:
  RandomReplay(uint64_t seed, int64_t rows)
      : batch({}, std::vector<int64_t>(1, rows)),
        rng(seed, "replay"),
        features_(1 + rng.index(20)) {
    batch.set("observation", draw(features_) + 0.5).set("next.observation", draw(features_) + 0.5);
    batch.set("next.reward", draw(1)).set("next.terminated", draw(1) > 0.8);
    if (maybe()) batch.set("steps_to_next_obs", (2 * draw(1)).abs().to(torch::kLong) + 1);
    if (maybe()) batch.set("priority_weight", draw(1).sigmoid().squeeze(-1));
    if (maybe(0.3)) {
      normalizer_ = std::make_shared<Normalizer>(features_, 2.0);
      normalizer_->update(wick::normal(0.5, 1.5, {16, features_}, rng));
    }
  }

  bool maybe(double probability = 0.5) { return rng.uniform() < probability; }
  torch::Tensor draw(int64_t width) { return wick::normal(0.0, 1.0, {batch.numel(), width}, rng); }

  Distance some_distance() {
    constexpr std::array kDistances = {Distance::kL1, Distance::kL2, Distance::kSmoothL1};
    return kDistances[rng.index(3)];
  }

  template <class Options>
  Options options() {
    Options chosen;
    chosen.gamma = rng.uniform(0.5, 1);
    chosen.normalize_weights = maybe();
    summed = maybe(0.2);
    chosen.reduction = summed ? Reduction::kSum : Reduction::kMean;
    return chosen;
  }

  /// It reads the observation, and the action too if that has a size.
  std::shared_ptr<TensorDictModule> network(int64_t out, int64_t action_size = 0) {
    constexpr std::array kActivations = {Activation::kTanh, Activation::kRelu, Activation::kElu};
    MLPOptions shape{.in = features_ + action_size, .out = out};
    shape.activation = kActivations[rng.index(3)];
    shape.hidden.resize(rng.index(3));
    for (int64_t& width : shape.hidden) width = 1 + rng.index(90);
    Keys inputs(1, Key(normalizer_ ? "normalized" : "observation"));
    if (action_size > 0) inputs.emplace_back("action");
    const auto head = keyed(mlp(shape, rng), inputs, {"output"});
    if (!normalizer_) return head;
    return sequence({keyed(normalizer_, {"observation"}, {"normalized"}), head});
  }

  /// Stores actions, and perhaps masks. Returns whether they are one-hot.
  bool add_discrete_actions(int64_t count) {
    const bool as_vectors = maybe();
    const torch::Tensor scores = draw(count), best = scores == scores.amax(-1, true);
    batch.set("action", as_vectors ? best.to(torch::kLong) : scores.argmax(-1));
    if (maybe()) {
      const torch::Tensor next = draw(count);
      const torch::Tensor legal = (next > 0).logical_or(next == next.amax(-1, true));
      batch.set("action_mask", best.logical_or(scores > 0));
      batch.set("next.action_mask", legal.logical_and(batch.at("next.terminated").logical_not()));
    }
    return as_vectors;
  }

  /// Stores actions, and perhaps the noise that the loss would otherwise draw.
  Spec add_continuous_actions() {
    const int64_t size = 1 + rng.index(9);
    std::vector<float> low(size), high(size);
    for (float& bound : low) bound = static_cast<float>(rng.uniform(-2, -0.2));
    for (float& bound : high) bound = static_cast<float>(rng.uniform(0.2, 3));
    Spec action = Spec::bounded({size}, low, high);
    batch.set("action", action.rand(batch.batch_size(), rng));
    if (maybe()) batch.set("noise.action", draw(size));
    if (maybe()) batch.set("noise.next_action", draw(size));
    return action;
  }

  Critics critics(int64_t count, const Spec& action) {
    Critics all(count);
    for (auto& critic : all) critic = q_critic(network(1, action.numel()));
    return all;
  }

  void maybe_freeze(const torch::nn::Module& actor) {
    if (!maybe(0.2)) return;
    for (const torch::Tensor& weight : actor.parameters()) weight.requires_grad_(false);
  }

  TensorDict batch;
  Rng rng;
  bool summed = false;

 private:
  int64_t features_;
  std::shared_ptr<Normalizer> normalizer_;
};

std::unique_ptr<LossModule> random_dqn(RandomReplay& replay) {
  const int64_t count = 1 + replay.rng.index(18);
  const QValueActorOptions head{.one_hot = replay.add_discrete_actions(count)};
  auto options = replay.options<DQNOptions>();
  options.loss_function = replay.some_distance();
  options.delay_value = replay.maybe(0.75);
  options.double_dqn = options.delay_value && replay.maybe();
  return std::make_unique<DQNLoss>(q_actor(replay.network(count), head), options);
}

std::unique_ptr<LossModule> random_distributional_dqn(RandomReplay& replay) {
  const int64_t count = 1 + replay.rng.index(6);
  DistributionalQValueActorOptions head;
  head.atoms = 2 + replay.rng.index(60);
  head.v_min = replay.rng.uniform(-5, 0);
  head.v_max = replay.rng.uniform(0.5, 5);
  head.one_hot = replay.add_discrete_actions(count);
  auto options = replay.options<DistributionalDQNOptions>();
  options.delay_value = replay.maybe(0.75);
  options.double_dqn = replay.maybe();
  return std::make_unique<DistributionalDQNLoss>(
      distributional_q_actor(replay.network(head.atoms * count), head), options);
}

std::unique_ptr<LossModule> random_quantile_dqn(RandomReplay& replay) {
  const int64_t count = 1 + replay.rng.index(6);
  QuantileQValueActorOptions head;
  head.quantiles = 2 + replay.rng.index(30);
  head.one_hot = replay.add_discrete_actions(count);
  auto options = replay.options<QuantileDQNOptions>();
  options.kappa = replay.rng.uniform(0.5, 2);
  options.double_dqn = replay.maybe();
  return std::make_unique<QuantileDQNLoss>(
      quantile_q_actor(replay.network(head.quantiles * count), head), options);
}

std::unique_ptr<LossModule> random_discrete_sac(RandomReplay& replay) {
  const int64_t count = 2 + replay.rng.index(17);
  const bool as_vectors = replay.add_discrete_actions(count);
  const auto actor = categorical_actor(replay.network(count), {.one_hot = as_vectors});
  std::vector<std::shared_ptr<QValueActor>> qvalues(1 + replay.rng.index(3));
  for (auto& qvalue : qvalues) qvalue = q_actor(replay.network(count), {.one_hot = as_vectors});
  auto options = replay.options<DiscreteSACOptions>();
  options.loss_function = replay.some_distance();
  options.fixed_alpha = replay.maybe(0.3);
  const Spec action = as_vectors ? Spec::one_hot(count) : Spec::categorical(count);
  return std::make_unique<DiscreteSACLoss>(actor, qvalues, action, options);
}

std::unique_ptr<LossModule> random_iql(RandomReplay& replay) {
  const Spec action = replay.add_continuous_actions();
  const auto actor = normal_actor(replay.network(action.numel()), action);
  const auto value = value_critic(replay.network(1));
  auto options = replay.options<IQLOptions>();
  options.loss_function = replay.some_distance();
  options.temperature = replay.rng.uniform(0.1, 1);
  options.expectile = replay.rng.uniform(0.5, 0.9);
  return std::make_unique<IQLLoss>(actor, replay.critics(1 + replay.rng.index(5), action), value,
                                   options);
}

std::unique_ptr<LossModule> random_sac(RandomReplay& replay) {
  const Spec action = replay.add_continuous_actions();
  const TanhNormalActorOptions head{.initial_std = replay.rng.uniform(0.3, 1)};
  const auto actor = tanh_normal_actor(replay.network(2 * action.numel()), action, head);
  replay.maybe_freeze(*actor);
  auto options = replay.options<SACOptions>();
  options.loss_function = replay.some_distance();
  options.alpha_init = replay.rng.uniform(0.05, 1);
  options.fixed_alpha = replay.maybe(0.3);
  options.delay_qvalue = replay.maybe(0.75);
  return std::make_unique<SACLoss>(actor, replay.critics(1 + replay.rng.index(5), action), options);
}

template <class Loss, class Options>
std::unique_ptr<LossModule> random_td3(RandomReplay& replay) {
  const Spec action = replay.add_continuous_actions();
  const auto actor = deterministic_actor(replay.network(action.numel()), action);
  replay.maybe_freeze(*actor);
  auto options = replay.options<Options>();
  options.loss_function = replay.some_distance();
  options.policy_noise = replay.maybe(0.8) ? replay.rng.uniform(0.1, 1) : 0.0;
  options.noise_clip = replay.rng.uniform(0.1, 1);
  options.delay_actor = replay.maybe(0.75);
  options.delay_qvalue = replay.maybe(0.75);
  return std::make_unique<Loss>(actor, replay.critics(1 + replay.rng.index(5), action), options);
}

std::unique_ptr<LossModule> random_ddpg(RandomReplay& replay) {
  const Spec action = replay.add_continuous_actions();
  const auto actor = deterministic_actor(replay.network(action.numel()), action);
  replay.maybe_freeze(*actor);
  auto options = replay.options<DDPGOptions>();
  options.loss_function = replay.some_distance();
  options.delay_actor = replay.maybe();
  options.delay_value = replay.maybe(0.75);
  return std::make_unique<DDPGLoss>(actor, replay.critics(1, action)[0], options);
}

/// A new target equals its network, which would hide a mix-up of the two.
void disturb_targets(const LossModule& loss, Rng& rng) {
  for (const auto& parameter : loss.named_parameters()) {
    if (!parameter.key().starts_with("target_")) continue;
    parameter.value().detach().add_(0.1 * normal_like(parameter.value(), rng));
  }
}

void expect_plan_on_random_replay(std::unique_ptr<LossModule> (*build)(RandomReplay&)) {
  constexpr std::array<int64_t, 8> kEdges = {1, 2, 63, 64, 65, 129, 257, 600};
  Rng sizes(0, "batch sizes");
  for (size_t trial = 0; trial < 25; ++trial) {
    RandomReplay replay(trial, trial < kEdges.size() ? kEdges[trial] : 1 + sizes.index(600));
    const std::unique_ptr<LossModule> loss = build(replay);
    disturb_targets(*loss, replay.rng);
    const ThreadScope threads(1 + static_cast<int>(trial % 3));
    SCOPED_TRACE(c10::str("trial ", trial, ", batch size ", replay.batch.numel()));

    const double tolerance = replay.summed ? 1e-3 : 1e-4;
    EXPECT_TRUE(test::gears_agree(*loss, replay.batch, tolerance));
    EXPECT_EQ(loss->last_gear().gear, Gear::kDirect) << loss->last_gear().reason;

    // A second pass adds to the gradients.
    NamedTensors doubled = test::gradients(*loss);
    for (auto& [name, gradient] : doubled) gradient = 2 * gradient;
    loss->seed(0);
    loss->backward(replay.batch);
    EXPECT_TRUE(test::all_close(test::gradients(*loss), doubled, tolerance));
  }
}

TEST(PlannedTD, DQNMatchesAutograd) { expect_plan_on_random_replay(random_dqn); }
TEST(PlannedTD, DistributionalDQNMatchesAutograd) {
  expect_plan_on_random_replay(random_distributional_dqn);
}
TEST(PlannedTD, QuantileDQNMatchesAutograd) { expect_plan_on_random_replay(random_quantile_dqn); }
TEST(PlannedTD, DiscreteSACMatchesAutograd) { expect_plan_on_random_replay(random_discrete_sac); }
TEST(PlannedTD, SACMatchesAutograd) { expect_plan_on_random_replay(random_sac); }
TEST(PlannedTD, TD3MatchesAutograd) {
  expect_plan_on_random_replay(random_td3<TD3Loss, TD3Options>);
}
TEST(PlannedTD, TD3BCMatchesAutograd) {
  expect_plan_on_random_replay(random_td3<TD3BCLoss, TD3BCOptions>);
}
TEST(PlannedTD, IQLMatchesAutograd) { expect_plan_on_random_replay(random_iql); }
TEST(PlannedTD, DDPGMatchesAutograd) { expect_plan_on_random_replay(random_ddpg); }

void expect_td_gear(Gear gear, LossModule& loss, const TensorDict& batch) {
  SCOPED_TRACE(loss.name());
  EXPECT_TRUE(test::gears_agree(loss, batch));
  EXPECT_EQ(loss.last_gear().gear, gear) << loss.last_gear().reason;
}

/// A user's subclass, which is not compiled unless it is asked to be.
template <class Loss>
class TripledLoss final : public Loss {
 public:
  using Loss::Loss;
  TensorDict forward(const TensorDict& batch) override {
    return Loss::forward(batch).apply([](const torch::Tensor& term) { return 3 * term; });
  }
};

class ContraryQActor final : public QValueActor {
 public:
  using QValueActor::QValueActor;
  torch::Tensor values_of(const torch::Tensor& output) const override { return -output; }
};

TEST(PlannedTD, SubclassesOfQLearningTakeGearTwo) {
  RandomReplay replay(1, 40);
  const bool as_vectors = replay.add_discrete_actions(3);
  const QValueActorOptions head{.one_hot = as_vectors};
  TripledLoss<DQNLoss> plain(q_actor(replay.network(3), head));
  expect_td_gear(Gear::kFused, plain, replay.batch);
  TripledLoss<DistributionalDQNLoss> categorical(
      distributional_q_actor(replay.network(15), {.atoms = 5, .one_hot = as_vectors}));
  expect_td_gear(Gear::kFused, categorical, replay.batch);
  DQNLoss contrary(std::make_shared<ContraryQActor>(replay.network(3), head));
  expect_td_gear(Gear::kFused, contrary, replay.batch);
}

TEST(PlannedTD, SubclassesOfActorCriticsTakeGearTwo) {
  RandomReplay replay(2, 40);
  const Spec action = replay.add_continuous_actions();
  TripledLoss<SACLoss> sac(tanh_normal_actor(replay.network(2 * action.numel()), action),
                           replay.critics(2, action));
  expect_td_gear(Gear::kFused, sac, replay.batch);
  const auto actor = deterministic_actor(replay.network(action.numel()), action);
  TripledLoss<TD3Loss> td3(actor, replay.critics(2, action));
  expect_td_gear(Gear::kFused, td3, replay.batch);
  TripledLoss<DDPGLoss> ddpg(actor, replay.critics(1, action)[0]);
  expect_td_gear(Gear::kFused, ddpg, replay.batch);
}

TEST(PlannedTD, NoisyAndDuelingNetworksMatchAutograd) {
  RandomReplay replay(3, 40);
  const QValueActorOptions head{.one_hot = replay.add_discrete_actions(3)};
  const int64_t features = replay.batch.at("observation").size(-1);
  const auto stream = [&](int64_t out, double sigma) {
    return mlp({.in = features, .out = out, .noisy_sigma = sigma}, replay.rng);
  };
  DQNLoss noisy(q_actor(stream(3, 0.5), head));
  noisy.after_update(TensorDict());
  expect_td_gear(Gear::kDirect, noisy, replay.batch);
  const auto value = stream(1, 0), advantage = stream(3, 0);
  DQNLoss two_streams(q_actor(dueling(value, advantage), head));
  expect_td_gear(Gear::kDirect, two_streams, replay.batch);
}

}  // namespace
}  // namespace wick
