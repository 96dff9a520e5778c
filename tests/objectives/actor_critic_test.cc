#include <tests/objectives/hand_problems.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>

#include <cmath>

namespace wick {
namespace {

/// ln √(2π): minus the log-density of a standard normal at its mean.
constexpr double kPeakSurprise = 0.9189385332046727;

Spec unit_action() { return Spec::bounded({1}, -1.0, 1.0); }

/// With no noise it takes the action 0, whose log-probability is -kPeakSurprise.
std::shared_ptr<TanhNormalActor> centred_soft_actor() {
  return tanh_normal_actor(hand::constant({0, 0}), unit_action());
}

std::shared_ptr<DeterministicActor> centred_actor() {
  return deterministic_actor(hand::constant({0}), unit_action());
}

/// Critics whose values are always `count`, ..., 2, 1.
Critics descending_critics(int count) {
  Critics critics;
  for (int value = count; value > 0; --value) {
    critics.push_back(q_critic(hand::affine({0, 0}, {static_cast<float>(value)})));
  }
  return critics;
}

Critics lone_critic(const std::shared_ptr<MLP>& network) { return Critics(1, q_critic(network)); }

/// Steps with the stored action [2], on which nothing is left to chance.
TensorDict noiseless_steps(const std::vector<float>& rewards) {
  TensorDict batch = hand::transitions(rewards);
  const torch::Tensor zeros = torch::zeros({batch.numel(), 1});
  return batch.set("action", zeros + 2).set("noise.action", zeros).set("noise.next_action", zeros);
}

class UnsquashedActor final : public DeterministicActor {
 public:
  using DeterministicActor::DeterministicActor;
  torch::Tensor action(const TensorDict& batch) const override { return network()->output(batch); }
};

/// For Q = 2a and a = θ = 3. Each term reaches its own network alone, in either order.
void expect_separate_gradients(LossModule& loss, const MLP& actor, const MLP& critic,
                               double actor_loss, double target) {
  for (const bool fast : {false, true}) {
    for (const bool actor_first : {false, true}) {
      const FastPathScope scope(fast);
      const TensorDict terms = loss.forward(noiseless_steps({0}));
      EXPECT_TRUE(test::close(terms.at("loss_actor"), {actor_loss}));
      for (const bool actors_turn : {actor_first, !actor_first}) {
        loss.zero_grad();
        terms.at(actors_turn ? "loss_actor" : "loss_qvalue").backward();
        for (const auto& [name, gradient] : test::gradients(loss)) {
          EXPECT_TRUE(name.starts_with(actors_turn ? "actor." : "qvalue0.")) << name;
        }
        if (actors_turn) {
          EXPECT_TRUE(test::close(hand::bias_of(actor).grad(), {-2.0}));
        } else {
          EXPECT_TRUE(test::close(hand::weight_of(critic).grad(), {0.0, 2 * (4 - target) * 2}));
        }
      }
    }
  }
}

TEST(TD3, EachTermReachesItsOwnNetwork) {
  const auto actor = hand::constant({3}), critic = hand::affine({0, 2}, {0});
  TD3Loss loss(std::make_shared<UnsquashedActor>(actor, Spec::bounded({1}, -10.0, 10.0)),
               lone_critic(critic), {.gamma = 0.5, .delay_actor = false});
  expect_separate_gradients(loss, *actor, *critic, -6, 3);
}

TEST(SAC, EachTermReachesItsOwnNetwork) {
  const auto actor = hand::constant({3}), critic = hand::affine({0, 2}, {0});
  SACLoss loss(normal_actor(actor, Spec::unbounded({1})), lone_critic(critic), {.gamma = 0.5});
  expect_separate_gradients(loss, *actor, *critic, -6 - kPeakSurprise, (6 + kPeakSurprise) / 2);
}

std::unique_ptr<SACLoss> sac_for_action(const Spec& action, const SACOptions& options) {
  Rng rng(1);
  return std::make_unique<SACLoss>(
      tanh_normal_actor(mlp({.in = 1, .out = 2 * action.numel()}, rng), action),
      lone_critic(mlp({.in = 1 + action.numel(), .out = 1}, rng)), options);
}

TEST(SAC, TargetEntropyIsMinusTheActionsSize) {
  const Spec pair = Spec::bounded({2}, -1.0, 1.0), table = Spec::bounded({2, 3}, -1.0, 1.0);
  const SACOptions automatic, zero{.target_entropy = 0.0};
  EXPECT_TRUE(test::close(sac_for_action(pair, automatic)->coefficient("target_entropy"), {-2.0}));
  EXPECT_TRUE(test::close(sac_for_action(table, automatic)->coefficient("target_entropy"), {-6.0}));
  EXPECT_TRUE(test::close(sac_for_action(pair, zero)->coefficient("target_entropy"), {0.0}));

  // Eight environments change nothing: the gradient of log α is the entropy less its target.
  const TensorDict batch = hand::transitions(std::vector<float>(40, 1.0F))
                               .set("action", torch::zeros({40, 2}))
                               .reshape({8, 5});
  const auto loss = sac_for_action(pair, automatic);
  for (const Gear gear : test::kGears) {
    const TensorDict terms = test::run_in_gear(*loss, batch, gear);
    EXPECT_TRUE(test::close(terms.at("entropy") - loss->log_alpha().grad(), {-2.0}))
        << test::gear_name(gear);
  }
}

TEST(SAC, RefusesDiscreteActions) {
  const auto actor = categorical_actor(hand::constant({0, 0}));
  EXPECT_TRUE(test::throws([&] { const SACLoss loss(actor, descending_critics(2)); },
                           {"continuous", "DiscreteSACLoss"}));
}

TEST(SAC, FollowsItsParentToFloat64) {
  const auto critic = hand::affine({0, 0}, {0});
  const SACOptions options{.gamma = 1, .target = {.tau = 0.25}};
  const auto loss = std::make_shared<SACLoss>(centred_soft_actor(), lone_critic(critic), options);
  Module parent;
  parent.register_module("loss", loss);
  parent.to(torch::kDouble);
  for (const torch::Tensor& tensor : parameters_and_buffers(parent)) {
    EXPECT_EQ(tensor.scalar_type(), torch::kDouble);
  }
  EXPECT_EQ(loss->log_alpha().scalar_type(), torch::kDouble);

  hand::overwrite(hand::bias_of(*critic), 1);
  loss->after_update(TensorDict());
  const torch::Tensor target = hand::child_parameters(*loss, "target_qvalue0").back();
  EXPECT_TRUE(test::close(target, {0.25}));
  EXPECT_FALSE(target.requires_grad());

  const TensorDict terms = loss->backward(noiseless_steps({0}).to(torch::kDouble));
  for (const auto& [key, term] : terms) EXPECT_EQ(term.scalar_type(), torch::kDouble) << key.str();
  EXPECT_TRUE(test::close(terms.at("td_error"), {0.25 + kPeakSurprise - 1}));
}

/// Smoothed from 3.5 within [0, 4], where the noise is clipped to ±1.
void expect_smoothed_near_the_top(const torch::Tensor& actions) {
  EXPECT_NEAR(actions.min().item<double>(), 2.5, 0.2);
  EXPECT_GE(actions.min().item<double>(), 2.5 - 1e-5);
  EXPECT_NEAR(actions.max().item<double>(), 4, 1e-5);
  // Noise under -0.5 is 1.25 deviations out, which has a chance of 0.106.
  EXPECT_NEAR((actions < 3).to(torch::kDouble).mean().item<double>(), 0.106, 0.04);
}

TEST(TD3, SmoothingIsInHalfRanges) {
  const torch::Tensor low = hand::floats({0}), high = hand::floats({4});
  EXPECT_TRUE(test::close(
      smooth_action(torch::full({4, 1}, 3.5), hand::column({-9, -1, 1, 2}), 0.2, 0.5, low, high),
      {2.5, 3.1, 3.9, 4}));
  Rng rng(8);
  const torch::Tensor actions = torch::full({1000, 1}, 3.5);
  expect_smoothed_near_the_top(
      smooth_action(actions, normal_like(actions, rng), 0.2, 0.5, low, high));
}

TEST(TD3, EachRowDrawsItsOwnNoise) {
  const TensorDict batch = noiseless_steps(std::vector<float>(1000, 0.0F)).erase("noise");
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    // Q = a, so the next value is the smoothed action.
    const auto smoothed = [&](float action, double noise_clip) {
      const auto network = hand::constant({std::atanh(action / 2 - 1)});
      TD3Loss loss(deterministic_actor(network, Spec::bounded({1}, 0.0, 4.0)),
                   lone_critic(hand::affine({0, 1}, {0})), {.noise_clip = noise_clip});
      return test::run_in_gear(loss, batch, gear).at("next_state_value").clone();
    };
    expect_smoothed_near_the_top(smoothed(3.5F, 0.5));
    EXPECT_NEAR(smoothed(2.0F, 10).std().item<double>(), 0.4, 0.04);
  }
}

TEST(TD3, TargetsFollowThePolicyDelayUnlessGivenAPeriod) {
  const auto first_move = [](const TD3Options& options) {
    const auto network = hand::constant({0});
    TD3Loss loss(deterministic_actor(network, unit_action()), descending_critics(1), options);
    hand::overwrite(hand::bias_of(*network), 1);
    const torch::Tensor target_bias = hand::child_parameters(loss, "target_actor").back();
    int updates = 0;
    for (; updates < 10 && target_bias.item<float>() == 0; ++updates) {
      loss.after_update(TensorDict());
    }
    return updates;
  };
  EXPECT_EQ(first_move({}), 2);
  EXPECT_EQ(first_move({.policy_delay = 3}), 3);
  EXPECT_EQ(first_move({.policy_delay = 3, .target = {.tau = 0.5}}), 3);
  EXPECT_EQ(first_move({.policy_delay = 3, .target = {.period = 5}}), 5);
}

TEST(Ensembles, HaveAnySize) {
  for (const Gear gear : test::kGears) {
    for (const int count : {1, 5}) {
      SCOPED_TRACE(c10::str(test::gear_name(gear), ", ", count, " critics"));
      // The lowest value is 1, so every target is 0.5.
      const double squares = count == 1 ? 0.25 : 0.25 + 2.25 + 6.25 + 12.25 + 20.25;
      const double worst = count - 0.5;

      TD3Loss td3(centred_actor(), descending_critics(count), {.gamma = 0.5});
      TensorDict terms = test::run_in_gear(td3, noiseless_steps({0}), gear);
      EXPECT_TRUE(test::close(terms.at("loss_qvalue"), {squares}));
      EXPECT_TRUE(test::close(terms.at("td_error"), {worst * worst}));
      EXPECT_TRUE(test::close(terms.at("loss_actor"), {-1.0 * count}));

      // This reward cancels the entropy bonus.
      const auto reward = static_cast<float>(-kPeakSurprise / 2);
      SACLoss sac(centred_soft_actor(), descending_critics(count), {.gamma = 0.5});
      terms = test::run_in_gear(sac, noiseless_steps({reward}), gear);
      EXPECT_TRUE(test::close(terms.at("loss_qvalue"), {squares}));
      EXPECT_TRUE(test::close(terms.at("td_error"), {worst}));
      EXPECT_TRUE(test::close(terms.at("loss_actor"), {-kPeakSurprise - 1}));
    }
  }
}

TEST(Ensembles, NeedDistinctMembers) {
  const Critics none, twins(2, descending_critics(1)[0]);
  EXPECT_TRUE(test::throws([&] { const TD3Loss loss(centred_actor(), none); }, {"at least one"}));
  EXPECT_TRUE(test::throws([&] { const TD3Loss loss(centred_actor(), twins); }, {"twice"}));
}

/// "name:tensors/period " for each group.
std::string describe_groups(const LossModule& loss) {
  std::string text;
  for (const ParameterGroup& group : loss.parameter_groups()) {
    text += c10::str(group.name, ":", group.parameters.size(), "/", group.period, " ");
  }
  return text;
}

TEST(Ensembles, GroupTheirParameters) {
  const TD3Loss td3(centred_actor(), descending_critics(3), {.policy_delay = 4});
  EXPECT_EQ(describe_groups(td3), "qvalue:6/1 actor:2/4 ");
  const DDPGLoss ddpg(centred_actor(), descending_critics(1)[0]);
  EXPECT_EQ(describe_groups(ddpg), "qvalue:2/1 actor:2/1 ");
  const SACLoss sac(centred_soft_actor(), descending_critics(2));
  EXPECT_EQ(describe_groups(sac), "qvalue:4/1 actor:2/1 log_alpha:1/1 ");
  const SACLoss fixed(centred_soft_actor(), descending_critics(2), {.fixed_alpha = true});
  EXPECT_EQ(describe_groups(fixed), "qvalue:4/1 actor:2/1 ");
  const IQLLoss iql(centred_soft_actor(), descending_critics(2), value_critic(hand::constant({0})));
  EXPECT_EQ(describe_groups(iql), "qvalue:4/1 actor:2/1 value:2/1 ");
}

TEST(Ensembles, LeaveTheBatchAlone) {
  TD3Loss td3(centred_actor(), descending_critics(2));
  TD3BCLoss td3_bc(centred_actor(), descending_critics(2));
  DDPGLoss ddpg(centred_actor(), descending_critics(1)[0]);
  SACLoss sac(centred_soft_actor(), descending_critics(2));
  IQLLoss iql(centred_soft_actor(), descending_critics(2), value_critic(hand::constant({0})));
  TensorDict batch = hand::transitions({1, 2});
  batch.set("action", hand::column({0.5F, -0.5F})).set("noise.next_action", hand::column({9, -1}));
  const TensorDict before = batch.clone();
  const std::vector<LossModule*> losses = {&td3, &td3_bc, &ddpg, &sac, &iql};
  for (LossModule* loss : losses) {
    for (const Gear gear : test::kGears) {
      SCOPED_TRACE(c10::str(loss->name(), ", ", test::gear_name(gear)));
      test::run_in_gear(*loss, batch, gear);
      ASSERT_TRUE(batch.keys() == before.keys());
      for (const auto& [key, value] : batch) {
        EXPECT_TRUE(value.equal(before.at(key)) && !value.requires_grad()) << key.str();
      }
    }
  }
}

TEST(IQL, ExpectileLossMatchesHandCalculation) {
  const torch::Tensor difference = hand::floats({-2, 0, 3}).requires_grad_();
  const torch::Tensor loss = expectile_loss(difference, 0.7);
  EXPECT_TRUE(test::close(loss, {0.3 * 4, 0, 0.7 * 9}));
  loss.sum().backward();
  EXPECT_TRUE(test::close(difference.grad(), {0.3 * -4, 0, 0.7 * 6}));
}

}  // namespace
}  // namespace wick
