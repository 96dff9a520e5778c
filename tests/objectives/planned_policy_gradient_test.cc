// Plans of the policy-gradient losses agree with autograd, and stand aside where they cannot run.
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/modules/mlp.h>
#include <wick/modules/normalizer.h>
#include <wick/objectives/ppo.h>

namespace wick {
namespace {

bool chance(Rng& rng, double probability = 0.5) { return rng.uniform() < probability; }

/// Networks of random sizes and structure, and a batch that they might have collected.
class RandomAgent {
 public:
  RandomAgent(Rng& rng, const std::vector<int64_t>& batch_size)
      : batch({}, batch_size), rng_(rng), features_(1 + rng.index(20)) {
    batch.set("observation", 2 * draw(features_) + 1);
    if (chance(rng, 0.3)) add_normalizer();
    if (chance(rng, 0.3)) add_trunk();
    add_actor();
    critic = value_critic(head(1));
    add_steps();
  }

  TensorDict batch;
  std::shared_ptr<Actor> actor;
  std::shared_ptr<Critic> critic;

 private:
  torch::Tensor draw(int64_t width) {
    std::vector<int64_t> sizes = batch.batch_size().vec();
    sizes.push_back(width);
    return wick::normal(0.0, 1.0, sizes, rng_);
  }

  /// Multiples of 0.15 stay clear of the clipping thresholds, where rounding would pick the side.
  torch::Tensor drift() { return 0.15 * (2 * draw(1)).round().squeeze(-1); }

  std::shared_ptr<MLP> layers(int64_t out, bool activate_last) {
    constexpr std::array kActivations = {Activation::kTanh, Activation::kRelu, Activation::kElu};
    MLPOptions options{.in = features_, .out = out, .activate_last = activate_last};
    options.activation = kActivations[rng_.index(3)];
    options.hidden.resize(rng_.index(3));
    for (int64_t& width : options.hidden) width = 1 + rng_.index(90);
    return mlp(options, rng_);
  }

  void add_shared(const std::shared_ptr<Keyed>& stage) {
    shared_.push_back(stage);
    input_ = stage->out_keys().back();
  }

  void add_normalizer() {
    const auto normalizer = std::make_shared<Normalizer>(features_, 2.0);
    normalizer->update(wick::normal(1.0, 2.0, {16, features_}, rng_));
    add_shared(keyed(normalizer, Keys(1, input_), {"normalized"}));
  }

  void add_trunk() {
    const int64_t width = 1 + rng_.index(70);
    add_shared(keyed(layers(width, true), Keys(1, input_), {"hidden"}));
    features_ = width;
  }

  std::shared_ptr<Sequence> head(int64_t out) {
    Sequence::Stages stages = shared_;
    stages.push_back(keyed(layers(out, false), Keys(1, input_), {"output"}));
    return sequence(std::move(stages));
  }

  void add_actor() {
    const int64_t count = 1 + rng_.index(18);
    const auto network = head(count);
    if (chance(rng_, 0.4)) {
      actor =
          normal_actor(network, Spec::unbounded({count}), {.initial_std = rng_.uniform(0.5, 2)});
      return;
    }
    actor = categorical_actor(network, {.one_hot = chance(rng_)});
    if (chance(rng_)) {
      const torch::Tensor scores = draw(count);
      batch.set("action_mask", (scores > 0).logical_or(scores == scores.amax(-1, true)));
    }
  }

  void add_steps() {
    const torch::NoGradGuard no_grad;
    const FastPathScope reference(false);
    batch.update(actor->explore(batch, rng_));
    batch.set("action_log_prob", batch.at("action_log_prob") + drift());
    batch.set("state_value", critic->value(batch) + drift());
    batch.set("advantage", draw(1) + 0.5);
    batch.set("value_target", 2 * draw(1));
    batch = batch.apply([](const torch::Tensor& leaf) { return leaf.contiguous(); });
  }

  Rng& rng_;
  int64_t features_;
  Key input_ = "observation";
  Sequence::Stages shared_;
};

template <class Loss, class Options>
std::unique_ptr<LossModule> random_loss(const RandomAgent& agent, Reduction reduction, Rng& rng) {
  constexpr std::array kDistances = {Distance::kL1, Distance::kL2, Distance::kSmoothL1};
  Options options;
  options.entropy_bonus = chance(rng, 0.8);
  options.entropy_coeff = rng.uniform(0, 0.5);
  options.critic_coeff = rng.uniform(0.1, 2);
  options.loss_critic_type = kDistances[rng.index(3)];
  if (chance(rng)) options.clip_value = 0.25;
  options.normalize_advantage = chance(rng);
  options.reduction = reduction;
  return std::make_unique<Loss>(agent.actor, chance(rng, 0.85) ? agent.critic : nullptr, options);
}

std::vector<int64_t> random_batch_size(size_t trial, Rng& rng) {
  constexpr std::array<int64_t, 10> kEdges = {1, 2, 63, 64, 65, 128, 129, 256, 257, 700};
  if (trial < kEdges.size()) return std::vector<int64_t>(1, kEdges[trial]);
  if (chance(rng, 0.3)) return {1 + rng.index(8), 1 + rng.index(80)};
  return std::vector<int64_t>(1, 1 + rng.index(700));
}

NamedTensors twice(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = 2 * tensor;
  return tensors;
}

TEST(PlannedPolicyGradients, MatchAutogradOnRandomProblems) {
  for (size_t trial = 0; trial < 60; ++trial) {
    Rng rng(trial, "direct pass");
    const RandomAgent agent(rng, random_batch_size(trial, rng));
    const Reduction reduction = chance(rng, 0.2) ? Reduction::kSum : Reduction::kMean;
    const auto loss = chance(rng, 0.3)
                          ? random_loss<A2CLoss, A2COptions>(agent, reduction, rng)
                          : random_loss<ClipPPOLoss, ClipPPOOptions>(agent, reduction, rng);
    if (chance(rng, 0.3)) {
      const std::vector<torch::Tensor> weights = loss->trainable_parameters();
      for (size_t i = 0; i + 1 < weights.size(); ++i) weights[i].requires_grad_(chance(rng));
    }
    const ThreadScope threads(1 + static_cast<int>(trial % 3));
    SCOPED_TRACE(c10::str("trial ", trial, ", batch size ", agent.batch.batch_size()));

    const double tolerance = reduction == Reduction::kSum ? 1e-3 : 1e-4;
    EXPECT_TRUE(test::gears_agree(*loss, agent.batch, tolerance));
    EXPECT_EQ(loss->last_gear().gear, Gear::kDirect) << loss->last_gear().reason;

    const NamedTensors once = test::gradients(*loss);
    loss->backward(agent.batch);
    EXPECT_TRUE(test::all_close(test::gradients(*loss), twice(once), tolerance));
  }
}

class PlannedPPO : public testing::Test {
 protected:
  /// Gear 3 stands aside, says why, and still gives the right answer.
  void expect_fallback(LossModule& loss, std::string_view reason) {
    EXPECT_TRUE(test::gears_agree(loss, agent_.batch));
    EXPECT_EQ(loss.last_gear().gear, Gear::kFused);
    EXPECT_NE(loss.last_gear().reason.find(reason), std::string_view::npos)
        << loss.last_gear().reason;
  }

  Rng rng_{1};
  RandomAgent agent_{rng_, std::vector<int64_t>(1, 40)};
  ClipPPOLoss loss_{agent_.actor, agent_.critic};
};

TEST_F(PlannedPPO, LeavesAKeptGradientAlone) {
  const torch::Tensor bias = agent_.critic->parameters().back();
  for (const bool as_view : {false, true}) {
    test::run_in_gear(loss_, agent_.batch, Gear::kDirect);
    const torch::Tensor kept = as_view ? bias.grad().detach() : bias.grad();
    const torch::Tensor before = kept.clone();
    const TensorDict other =
        TensorDict(agent_.batch).set("value_target", agent_.batch.at("value_target") + 5);
    test::run_in_gear(loss_, other, Gear::kDirect);
    EXPECT_EQ(loss_.last_gear().gear, Gear::kDirect) << loss_.last_gear().reason;
    EXPECT_FALSE(bias.grad().equal(before));
    EXPECT_TRUE(kept.equal(before));
  }
}

TEST_F(PlannedPPO, AddsToGradientsFromAutograd) {
  test::run_in_gear(loss_, agent_.batch, Gear::kReference);
  const NamedTensors once = test::gradients(loss_);
  loss_.backward(agent_.batch);
  EXPECT_EQ(loss_.last_gear().gear, Gear::kDirect) << loss_.last_gear().reason;
  EXPECT_TRUE(test::all_close(test::gradients(loss_), twice(once), 1e-4));
}

TEST_F(PlannedPPO, ASubclassGetsItsOwnForward) {
  struct DoubledObjective : ClipPPOLoss {
    using ClipPPOLoss::ClipPPOLoss;
    torch::Tensor objective(const Scored& steps, TensorDict& terms) override {
      return 2 * ClipPPOLoss::objective(steps, terms);
    }
  };
  DoubledObjective doubled(agent_.actor, agent_.critic);
  expect_fallback(doubled, "DoubledObjective is not built in");
  EXPECT_TRUE(test::close(doubled.backward(agent_.batch).at("loss_objective"),
                          2 * loss_.forward(agent_.batch).at("loss_objective")));
}

TEST_F(PlannedPPO, AHookIsCalled) {
  const torch::Tensor bias = agent_.critic->parameters().back();
  bias.register_hook([](const torch::Tensor& gradient) { return torch::full_like(gradient, 7); });
  expect_fallback(loss_, "hook");
  EXPECT_TRUE(test::close(bias.grad(), {7.0}));
}

TEST_F(PlannedPPO, AnInputGetsItsGradient) {
  const torch::Tensor observation = agent_.batch.at("observation").requires_grad_();
  test::run_in_gear(loss_, agent_.batch, Gear::kReference);
  const torch::Tensor expected = observation.grad().clone();
  observation.mutable_grad().reset();
  loss_.backward(agent_.batch);
  EXPECT_TRUE(test::close(observation.grad(), expected));
  expect_fallback(loss_, "an entry of the batch needs a gradient");
}

TEST_F(PlannedPPO, OtherTypesAndTheSwitchTakeGearOne) {
  {
    const FastPathScope off(false);
    loss_.backward(agent_.batch);
    EXPECT_EQ(loss_.last_gear().gear, Gear::kReference);
  }
  loss_.to(torch::kDouble);
  loss_.backward(agent_.batch.to(torch::kDouble));
  EXPECT_EQ(loss_.last_gear().gear, Gear::kReference);
  EXPECT_NE(loss_.last_gear().reason.find("float32"), std::string_view::npos);
}

}  // namespace
}  // namespace wick
