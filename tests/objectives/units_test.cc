// Losses on actions that are not in a standard range.
#include <tests/support/devices.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

#include <cmath>

namespace wick {
namespace {

std::shared_ptr<MLP> units_net(int64_t in, int64_t out, uint64_t seed = 0) {
  Rng rng(seed + static_cast<uint64_t>(10 * in + out));
  return mlp({.in = in, .out = out, .hidden = {8}}, rng);
}

Critics standard_critics(const Spec& action) {
  return {q_critic(units_net(5, 1, 1), action), q_critic(units_net(5, 1, 2), action)};
}

/// The same steps for any bounds, with the actions stretched onto them.
TensorDict stretched_steps(const Spec& action) {
  Rng rng(3);
  const auto draw = [&](int64_t width) { return normal(0.0, 1.0, {16, width}, rng); };
  const StandardAction units(action);
  TensorDict batch({{"observation", draw(3)}, {"next.observation", draw(3)}}, {16});
  for (const char* key : {"next.reward", "advantage", "value_target"}) batch.set(key, draw(1));
  batch.set("next.terminated", draw(1) > 1);
  const torch::Tensor free = torch::tensor(action.low()) < torch::tensor(action.high());
  batch.set("action", units.inverse(0.9 * draw(2).tanh() * free.to(default_device())));
  return batch.set("action_log_prob", 0.1 * draw(1).squeeze(-1) - 2 - units.radius().log().sum());
}

using LossForBounds = std::function<std::shared_ptr<LossModule>(const Spec&)>;

std::map<std::string, LossForBounds> standard_losses() {
  constexpr Units kUnits = Units::kStandard;
  const auto normal = [](const Spec& a) {
    return normal_actor(units_net(3, 2), a, {.units = kUnits});
  };
  const auto squashed = [](const Spec& a) { return tanh_normal_actor(units_net(3, 4), a); };
  const auto steady = [](const Spec& a) { return deterministic_actor(units_net(3, 2), a); };
  const auto value = [] { return value_critic(units_net(3, 1)); };
  using std::make_shared;
  return {
      {"clip_ppo", [=](const Spec& a) { return make_shared<ClipPPOLoss>(normal(a), value()); }},
      {"a2c", [=](const Spec& a) { return make_shared<A2CLoss>(normal(a), value()); }},
      {"squashed_a2c", [=](const Spec& a) { return make_shared<A2CLoss>(squashed(a), value()); }},
      {"sac",
       [=](const Spec& a) {
         return make_shared<SACLoss>(squashed(a), standard_critics(a), SACOptions{.units = kUnits});
       }},
      {"td3", [=](const Spec& a) { return make_shared<TD3Loss>(steady(a), standard_critics(a)); }},
      {"ddpg",
       [=](const Spec& a) { return make_shared<DDPGLoss>(steady(a), standard_critics(a)[0]); }},
      {"td3_bc",
       [=](const Spec& a) {
         return make_shared<TD3BCLoss>(steady(a), standard_critics(a),
                                       TD3BCOptions{.units = kUnits});
       }},
      {"iql", [=](const Spec& a) {
         return make_shared<IQLLoss>(squashed(a), standard_critics(a), value());
       }}};
}

torch::Tensor joined_gradient(LossModule& loss, const Spec& action, Gear gear) {
  loss.seed(1);
  test::run_in_gear(loss, stretched_steps(action), gear);
  std::vector<torch::Tensor> parts;
  for (const torch::Tensor& weight : loss.trainable_parameters())
    parts.push_back(weight.grad().flatten());
  return torch::cat(parts);
}

TEST(LossUnits, GradientsDoNotDependOnTheBounds) {
  const Spec unit = Spec::bounded({2}, -1, 1);
  Rng rng(test::seed(1));
  for (int trial = 0; trial < 12; ++trial) {
    std::vector<float> low, high;
    for (int element = 0; element < 2; ++element) {
      const double width = 2 * std::pow(10, rng.uniform(-4, 4)),
                   centre = rng.uniform(-100, 100) * width;
      low.push_back(static_cast<float>(centre - width / 2));
      high.push_back(static_cast<float>(centre + width / 2));
    }
    const Spec action = Spec::bounded({2}, low, high);
    for (const auto& [name, make] : standard_losses()) {
      const torch::Tensor expected = joined_gradient(*make(unit), unit, Gear::kReference);
      for (const Gear gear : test::kGears) {
        SCOPED_TRACE(c10::str(name, " in ", test::gear_name(gear), " on ", action));
        EXPECT_TRUE(test::close(joined_gradient(*make(action), action, gear), expected, 1e-3));
      }
    }
  }
}

TEST(LossUnits, TheGearsAndDevicesAgree) {
  const Spec plain = Spec::bounded({2}, std::vector<float>{0, -0.5}, std::vector<float>{8, 0});
  const Spec locked = Spec::bounded({2}, std::vector<float>{0, 2}, std::vector<float>{8, 2});
  for (const auto& [name, make] : standard_losses()) {
    for (const Spec& action : {plain, locked}) {
      SCOPED_TRACE(c10::str(name, " on ", action));
      const auto loss = make(action);
      EXPECT_TRUE(test::gears_agree(*loss, stretched_steps(action)));
      EXPECT_EQ(loss->last_gear().gear, Gear::kDirect) << loss->last_gear().reason;

      const torch::Tensor expected = joined_gradient(*loss, action, Gear::kReference);
      const DeviceScope elsewhere(test::devices()[1]);
      EXPECT_TRUE(
          test::close(joined_gradient(*make(action), action, Gear::kDirect), expected, 1e-4));
    }
  }
}

TEST(LossUnits, TheTargetEntropyIsOfTheEnvironmentsValues) {
  const auto target = [](const Spec& action, std::optional<double> written) {
    return SACLoss(tanh_normal_actor(units_net(3, 4), action), standard_critics(action),
                   {.target_entropy = written, .units = Units::kStandard})
        .coefficient("target_entropy");
  };
  const Spec small = Spec::bounded({2}, -0.05, 0.05);
  EXPECT_TRUE(test::close(target(small, {}), {-2 + 2 * std::log(0.05)}));
  EXPECT_TRUE(test::close(target(small, -7), {-7}));
  EXPECT_TRUE(test::close(
      target(Spec::bounded({2}, std::vector<float>{-1, 2}, std::vector<float>{1, 2}), {}), {-1}));
}

// The policy is uniform over 1, 2 and 4 legal actions, so its entropy is ln(legal), and the
// gradient of log α is the mean of entropy - target.
TEST(LossUnits, TheDiscreteTargetEntropyFollowsTheMask) {
  const torch::Tensor mask = torch::arange(4) < torch::tensor({{1}, {2}, {4}});
  const TensorDict batch({{"observation", torch::zeros({3, 1})},
                          {"next.observation", torch::zeros({3, 1})},
                          {"action_mask", mask},
                          {"next.action_mask", mask},
                          {"action", torch::zeros({3}, torch::kLong)},
                          {"next.reward", torch::zeros({3})},
                          {"next.terminated", torch::zeros({3}, torch::kBool)}},
                         {3});
  const auto gradient = [&](const DiscreteSACOptions& options) {
    const auto zeros = [] {
      return std::make_shared<Linear>(torch::zeros({4, 1}), torch::zeros({4}));
    };
    DiscreteSACLoss loss(categorical_actor(zeros()), {q_actor(zeros())}, Spec::categorical(4),
                         options);
    loss.backward(batch);
    return loss.log_alpha().grad();
  };
  const double ln2 = std::log(2);
  EXPECT_TRUE(test::close(gradient({.target_entropy_weight = 0.5}), {(0 + 0.5 * ln2 + ln2) / 3}));
  EXPECT_TRUE(
      test::close(gradient({.target_entropy = 0.1}), {(0 + ln2 - 0.1 + 2 * ln2 - 0.1) / 3}));
  EXPECT_TRUE(
      test::close(gradient({.target_entropy_weight = 0.5, .target_follows_mask = false}), {0}));
}

}  // namespace
}  // namespace wick
