#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Reports each of the given divergences in turn.
class DivergingLoss final : public LossModule {
 public:
  explicit DivergingLoss(std::vector<double> divergences)
      : divergences_(std::move(divergences)),
        actor_(register_parameter("actor", torch::zeros({1}))),
        critic_(register_parameter("critic", torch::zeros({1}))) {}

  TensorDict forward(const TensorDict& /*batch*/) override {
    return {{"loss", (actor_ + critic_).sum()},
            {"kl_approx", torch::tensor(divergences_.at(calls_++))}};
  }
  std::vector<ParameterGroup> parameter_groups() const override { return groups_by_child(*this); }

 private:
  std::vector<double> divergences_;
  size_t calls_ = 0;
  torch::Tensor actor_, critic_;
};

/// After one batch of as many epochs as there are divergences.
std::unique_ptr<OnPolicyTrainer> after_divergences(const std::vector<double>& divergences,
                                                   OnPolicyOptions options, double lr = 1e-3) {
  options.steps = 4;
  options.epochs = std::ssize(divergences);
  auto trainer =
      std::make_unique<OnPolicyTrainer>(Environments{.training = test::counters(1)},
                                        Agent{std::make_shared<DivergingLoss>(divergences),
                                              std::make_shared<RandomPolicy>(Spec::categorical(2))},
                                        options,
                                        RunOptions{.total_frames = 4,
                                                   .learner = {.update = {AdamOptions{.lr = lr}}},
                                                   .eval = {.episodes = 0}});
  trainer->train();
  return trainer;
}

TEST(PolicyDivergence, PrefersTheExactOneAndThenTheEstimateThatIsNeverNegative) {
  // Ratios of ½ and 2 have a mean of 1.25, and a mean logarithm of 0.
  TensorDict terms{{"kl_approx", torch::tensor(0.0)}};
  EXPECT_EQ(policy_divergence(terms), 0);
  EXPECT_EQ(policy_divergence(terms.set("mean_ratio", torch::tensor(1.25))), 0.25);
  EXPECT_EQ(policy_divergence(terms.set("kl", torch::tensor({0.5, 1.0}))), 0.75);
  EXPECT_TRUE(test::throws([] { policy_divergence({{"loss", torch::tensor(0.0)}}); },
                           {"target_kl", "clip_ppo"}));
}

TEST(TargetKL, EndsTheEpochsAboveOneAndAHalfTimesIt) {
  EXPECT_EQ(after_divergences({0, 0.029, 0.031, 0, 0}, {.target_kl = 0.02})->learner().updates(),
            3);
  EXPECT_EQ(after_divergences({0, 0.029, 0.031, 0, 0}, {})->learner().updates(), 5);
}

TEST(DesiredKL, MovesTheRateOfAllButTheCriticWithinLimits) {
  struct Case {
    const char* name;
    double start;
    std::vector<double> divergences;
    double end;
  };
  const std::vector<Case> cases = {
      {"the first update, and then within a factor of two", 1e-3, {0, 0.006, 0.019}, 1e-3},
      {"twice too low", 1e-3, {0, 0.004, 0}, 2.25e-3},
      {"too high", 3e-3, {0, 0.021}, 2e-3},
      {"at the ceiling", 9e-3, {0, 0, 0}, 1e-2},
      {"at the floor", 1.2e-5, {0, 1, 1}, 1e-5},
      {"started under the floor", 1e-6, {0, 1}, 1e-6},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(c.name);
    const auto trainer = after_divergences(c.divergences, {.desired_kl = 0.01}, c.start);
    EXPECT_DOUBLE_EQ(trainer->learner().lr("actor"), c.end);
    EXPECT_DOUBLE_EQ(trainer->learner().lr("critic"), c.start);
  }
}

TEST(NormalizedValues, TheEstimatorGetsReturnsAndTheLossStandardUnits) {
  Rng rng(1);
  const auto actor = categorical_actor(mlp({.in = 1, .out = 2}, rng));
  const auto critic =
      normalized_value_critic(std::make_shared<Linear>(torch::zeros({1, 1}), torch::ones(1)));
  A2CLoss loss(actor, critic, {.loss_critic_type = Distance::kL2});
  const TensorDict batch({{"observation", torch::zeros({2, 1})},
                          {"action", torch::zeros(2, torch::kLong)},
                          {"advantage", torch::zeros(2)},
                          {"value_target", torch::tensor({80.0F, 120.0F})}},
                         {2});
  const TensorDict first = loss.backward(batch);
  // Without statistics so far, both targets are clipped to 10.
  EXPECT_TRUE(test::close(first.at("loss_critic"), {9.0 * 9.0}));
  loss.after_update(first);
  // The network gives 1, and the targets are now 100 ± 20, or ∓1.
  EXPECT_TRUE(test::close(critic->value(batch), {120, 120}));
  EXPECT_TRUE(test::close(loss.backward(batch).at("loss_critic"), {(4 + 0) / 2.0}));
}

TEST(NormalizedValues, AreNotClippedBecauseTheNormHasMoved) {
  Rng rng(1);
  const auto actor = categorical_actor(mlp({.in = 1, .out = 2}, rng));
  const auto critic = normalized_value_critic(mlp({.in = 1, .out = 1}, rng));
  ClipPPOLoss loss(actor, critic, {.clip_value = 0.01});
  const TensorDict batch =
      GAE(critic)(Collector(test::counters(2), actor, {.steps = 20}).collect());
  loss.after_update(loss.backward(batch));
  EXPECT_FALSE(test::close(critic->value(batch), batch.at("state_value").squeeze(-1), 1));
  EXPECT_TRUE(test::close(loss.backward(batch).at("value_clip_fraction"), {0.0}));
}

}  // namespace
}  // namespace wick
