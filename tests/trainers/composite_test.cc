// An action of discrete and continuous parts, from a C++ environment to a saved policy.
#include <tests/support/devices.h>
#include <tests/support/testing.h>
#include <wick/wick.h>

#include <cmath>

namespace wick {
namespace {

/// Half the reward is for the gear that the sign asks for, and half for the right pressure. Neutral
/// is masked.
class Gearbox final : public Env {
 public:
  EnvSpec spec() const override {
    return {.observation = {{"observation", Spec::bounded({1}, -1, 1)},
                            {"action_mask", Spec::unbounded({3}, torch::kBool)}},
            .action = Spec::composite({{"pedal", Spec::bounded({1}, 0, 100).rounded()},
                                       {"gear", Spec::categorical(3, -1)}}),
            .max_episode_steps = 10};
  }
  void reset(const ResetInput& in, EnvOutput& out) override {
    wish_ = in.rng.uniform(-1, 1);
    out.observe({wish_});
    std::ranges::copy(std::array{true, false, true}, out.action_mask().begin());
  }
  void step(const StepInput& in, EnvOutput& out) override {
    const int64_t gear = in.action["gear"].index();
    const float pedal = in.action["pedal"].values()[0];
    TORCH_CHECK(std::abs(gear) == 1 && pedal == std::round(pedal) && pedal >= 0 && pedal <= 100);
    out.reward =
        ((gear > 0) == (wish_ > 0) ? 0.5 : 0) + (1 - std::abs(pedal - 50 - 40 * wish_) / 50) / 2;
    reset(in, out);
  }

 private:
  double wish_ = 0;
};

/// Gears have chances of 1/4 and 3/4, and the pedal is N(75.4, 50²).
std::shared_ptr<CompositeActor> fixed_driver() {
  const auto layer = std::make_shared<Linear>(torch::zeros({4, 1}),
                                              torch::tensor({0.0, 9.0, std::log(3.0), 0.508}));
  return composite_actor(std::make_shared<MLP>(std::vector{layer}, Activation::kTanh),
                         Gearbox().spec().action);
}

TensorDict gearbox_step() { return make_envs<Gearbox>()->reset_all(); }

TEST(CompositeAction, ItsPartsAreIndependent) {
  const auto policy = fixed_driver()->distribution(gearbox_step());
  // ln ¼, and -½ - ln 50 - ½ ln 2π.
  EXPECT_TRUE(test::close(policy->log_prob(torch::tensor({{25.4, -1.0}})), {-1.386294 - 5.330962}));
  // -¼ ln ¼ - ¾ ln ¾, and ½ + ln 50 + ½ ln 2π.
  EXPECT_TRUE(test::close(*policy->entropy(), {0.562335 + 5.330962}));
  EXPECT_TRUE(test::close(*policy->kl(*policy), {0}));
  Rng rng(1);
  const auto [action, log_prob] = policy->rsample(policy->noise(rng));
  EXPECT_TRUE(test::close(policy->log_prob(action), log_prob));
}

TEST(CompositeAction, ActsAlikeWhenLoadedClonedOrMoved) {
  const auto actor = fixed_driver();
  const test::TempDir temp;
  save_policy(temp / "policy", *actor, Gearbox().spec());
  EXPECT_EQ(load_policy_spec(temp / "policy").action, actor->spec());
  EXPECT_TRUE(test::close(clone(actor)->act(gearbox_step()).at("action"), {75, 1}));
  for (const torch::Device device : {torch::Device(torch::kCPU), test::devices()[1]}) {
    const auto loaded = Policy::load(temp / "policy", device);
    EXPECT_TRUE(test::close(loaded->act(gearbox_step().to(device)).at("action"), {75, 1}));
  }
}

TEST(CompositeAction, RandomPlayObeysEveryPart) {
  check_env<Gearbox>({.steps = 30});
  const Spec action = Gearbox().spec().action;
  Collector collector(make_envs<Gearbox>({.num_envs = 2}), std::make_shared<RandomPolicy>(action));
  EXPECT_TRUE(action.contains(collector.collect(30).at("action")));
}

TEST(CompositeAction, AnEmbeddedAgentGivesWhatTheSimulatorCanTake) {
  const auto actor = fixed_driver();
  const EnvSpec spec = Gearbox().spec();
  EmbeddedAgent agent(spec, {.loss = std::make_shared<A2CLoss>(actor, nullptr), .policy = actor},
                      OnPolicyOptions());
  for (int step = 0; step < 20; ++step)
    EXPECT_TRUE(spec.action.contains(agent.act({7}, gearbox_step())));
}

TEST(CompositeAction, AWrongWayToReadItSaysHow) {
  const Spec spec = Gearbox().spec().action;
  const std::array<float, 2> data{};
  const Action action(spec, data.data());
  EXPECT_TRUE(test::throws([&] { action.values(); }, {"name of a part"}));
  EXPECT_TRUE(test::throws([&] { action["brake"]; }, {"\"brake\"", "pedal"}));
}

template <class Loss>
double gearbox_return(int64_t epochs) {
  Rng rng(test::seed(1));
  const Spec action = Gearbox().spec().action;
  const auto actor = composite_actor(
      mlp({.in = 1, .out = CompositeActor::outputs(action), .hidden = {16}, .output_gain = 0.01},
          rng),
      action, {.initial_std = 0.5});
  const auto critic = value_critic(mlp({.in = 1, .out = 1, .hidden = {16}}, rng));
  const int64_t frames = 64'000 / epochs;
  OnPolicyTrainer trainer({.training = make_envs<Gearbox>({.num_envs = 32, .seed = test::seed(1)})},
                          {std::make_shared<Loss>(actor, critic), actor,
                           std::make_shared<GAE>(critic, GAEOptions{.gamma = 0})},
                          {.steps = 8, .epochs = epochs},
                          {.seed = test::seed(1),
                           .total_frames = frames,
                           .learner = {.update = {.lr_schedule = Schedule{1e-2, 0, frames}}}});
  return trainer.train().evaluation.return_mean;
}

// The best is 10. The right gear alone scores 8, and the right pedal alone 7.5.
TEST(CompositeAction, EachOnPolicyLossLearnsBothParts) {
  EXPECT_GT(gearbox_return<ClipPPOLoss>(2), 9.2);
  EXPECT_GT(gearbox_return<KLPENPPOLoss>(2), 9.2);
  EXPECT_GT(gearbox_return<PPOLoss>(2), 9.2);
  EXPECT_GT(gearbox_return<A2CLoss>(1), 9.2);
  EXPECT_GT(gearbox_return<ReinforceLoss>(1), 9.2);
}

}  // namespace
}  // namespace wick
