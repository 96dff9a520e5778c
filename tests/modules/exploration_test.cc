#include <wick/envs/classic_control.h>
#include <wick/modules/exploration.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/collectors/collector.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/mlp.h>
#include <wick/modules/q_actors.h>

#include <cmath>

namespace wick {
namespace {

constexpr int64_t kCrowd = 10'000;

Schedule held_at(double value) { return {.start = value, .end = value}; }

/// One step of each of kCrowd environments.
TensorDict crowd_step(bool is_init = false) {
  return TensorDict({{"observation", torch::zeros({kCrowd, 1})},
                     {"is_init", torch::full({kCrowd, 1}, is_init, torch::kBool)}},
                    {kCrowd});
}

TensorDict crowd_step_without_the_second_action() {
  TensorDict step = crowd_step();
  step.set("action_mask", torch::arange(4).ne(1).repeat({kCrowd, 1}));
  return step;
}

torch::Tensor shares_of_four(const TensorDict& chosen) {
  return chosen.at("action").bincount({}, 4) / static_cast<double>(kCrowd);
}

std::shared_ptr<Policy> prefers_the_last_of_four() {
  return q_actor(std::make_shared<Linear>(torch::zeros({4, 1}), torch::arange(4.0)));
}

std::shared_ptr<Policy> takes_the_middle_of(const Spec& action) {
  const int64_t size = action.numel();
  const auto zero = std::make_shared<Linear>(torch::zeros({size, 1}), torch::zeros({size}));
  return deterministic_actor(zero, action);
}

double root_mean_square(const torch::Tensor& x) { return x.square().mean().sqrt().item<double>(); }

/// Of two samples whose means are 0.
double centred_correlation(const torch::Tensor& x, const torch::Tensor& y) {
  return (x * y).mean().item<double>() / (root_mean_square(x) * root_mean_square(y));
}

TEST(EpsilonGreedy, WandersAsOftenAsItsScheduleSays) {
  EpsilonGreedy policy(prefers_the_last_of_four(), Spec::categorical(4),
                       {.epsilon = {.start = 1, .end = 0.2, .frames = 100}});
  Rng rng(1);
  const auto shares_at = [&](int64_t frames) {
    policy.set_frames(frames);
    return shares_of_four(policy.explore(crowd_step(), rng));
  };
  EXPECT_TRUE(test::close(shares_at(0), {0.25, 0.25, 0.25, 0.25}, 0.015));
  EXPECT_TRUE(test::close(shares_at(50), {0.15, 0.15, 0.15, 0.55}, 0.015));
  EXPECT_TRUE(test::close(shares_at(1000), {0.05, 0.05, 0.05, 0.85}, 0.015));
  EXPECT_TRUE(test::close(shares_of_four(policy.act(crowd_step())), {0, 0, 0, 1}));
}

TEST(EpsilonGreedy, FollowsTheCollectorsFrames) {
  const EpsilonGreedyOptions options{.epsilon = {.start = 1, .end = 0, .frames = 100}};
  const auto policy =
      std::make_shared<EpsilonGreedy>(prefers_the_last_of_four(), Spec::categorical(4), options);
  Collector collector(test::counters(4, {.action = Spec::categorical(4)}), policy, {.steps = 25});
  EXPECT_TRUE(collector.collect().at("action").ne(3).any().item<bool>());
  EXPECT_TRUE(collector.collect().at("action").eq(3).all().item<bool>());
}

TEST(EpsilonGreedy, NeverTakesAMaskedAction) {
  EpsilonGreedy policy(prefers_the_last_of_four(), Spec::categorical(4), {.epsilon = held_at(0.6)});
  Rng rng(1);
  const TensorDict chosen = policy.explore(crowd_step_without_the_second_action(), rng);
  EXPECT_FALSE(chosen.at("action").eq(1).any().item<bool>());
  EXPECT_TRUE(test::close(shares_of_four(chosen), {0.2, 0, 0.2, 0.6}, 0.015));
}

TEST(EpsilonGreedy, HonoursThePolicysRenamedMask) {
  Rng rng(1);
  const auto actor = q_actor(mlp({.in = 1, .out = 4}, rng), {.keys = {.mask = "legal"}});
  EpsilonGreedy policy(actor, Spec::categorical(4), {.epsilon = held_at(1)});
  TensorDict step = crowd_step();
  step.set("legal", torch::arange(4).lt(2).repeat({kCrowd, 1}));
  EXPECT_TRUE(test::close(shares_of_four(policy.explore(step, rng)), {0.5, 0.5, 0, 0}, 0.015));
}

TEST(GaussianNoise, SigmaIsInUnitsOfTheHalfRange) {
  const Spec action = Spec::bounded({2}, std::vector<float>{-1, 0}, std::vector<float>{1, 10});
  GaussianNoise policy(takes_the_middle_of(action), action, {.sigma = held_at(0.1)});
  Rng rng(1);
  const torch::Tensor actions = policy.explore(crowd_step(), rng).at("action");
  EXPECT_NEAR(root_mean_square(actions.select(1, 0)), 0.1, 0.004);
  EXPECT_NEAR(root_mean_square(actions.select(1, 1) - 5), 0.5, 0.02);
  EXPECT_TRUE(test::close(policy.act(crowd_step()).at("action")[0], {0, 5}));
}

TEST(GaussianNoise, ClipsToTheBounds) {
  const Spec action = Spec::bounded({1}, 2.0, 6.0);
  GaussianNoise policy(takes_the_middle_of(action), action, {.sigma = held_at(1)});
  Rng rng(1);
  const torch::Tensor actions = policy.explore(crowd_step(), rng).at("action");
  EXPECT_EQ(actions.min().item<double>(), 2);
  EXPECT_EQ(actions.max().item<double>(), 6);
  EXPECT_NEAR(actions.eq(6).to(torch::kFloat).mean().item<double>(), 0.1587, 0.015);  // 1 - Φ(1)
}

TEST(OrnsteinUhlenbeckNoise, DriftsAndRestartsWithEachEpisode) {
  const Spec action = Spec::bounded({1}, -1.0, 1.0);
  OrnsteinUhlenbeckNoise policy(takes_the_middle_of(action), action,
                                {.sigma = held_at(0.06), .theta = 0.2, .num_envs = kCrowd});
  Rng rng(1);
  const auto next = [&](const TensorDict& step) -> torch::Tensor {
    return policy.explore(step, rng).at("action");
  };
  torch::Tensor before = next(crowd_step(true));
  for (int step = 0; step < 25; ++step) before = next(crowd_step());
  EXPECT_NEAR(root_mean_square(before), 0.1, 0.004);  // σ / √(1 - (1 - θ)²)

  TensorDict half_restart = crowd_step();
  half_restart.set("is_init", torch::arange(kCrowd).lt(kCrowd / 2).unsqueeze(-1));
  const std::vector<torch::Tensor> was = before.chunk(2), now = next(half_restart).chunk(2);
  EXPECT_NEAR(root_mean_square(now[0]), 0.06, 0.003);
  EXPECT_NEAR(centred_correlation(was[0], now[0]), 0, 0.06);
  EXPECT_NEAR(centred_correlation(was[1], now[1]), 0.8, 0.03);
}

TEST(NoisyExploration, VariesWhileActDoesNot) {
  Rng rng(1);
  const Spec action = Spec::bounded({2}, -1.0, 1.0);
  const auto network = mlp({.in = 1, .out = 2, .hidden = {8}, .noisy_sigma = 0.5}, rng);
  NoisyExploration policy(deterministic_actor(network, action));
  policy.eval();
  const TensorDict step({{"observation", torch::ones({1, 1})}}, {1});
  const torch::Tensor calm = policy.act(step).at("action");
  const torch::Tensor first = policy.explore(step, rng).at("action");
  EXPECT_FALSE(test::close(first, calm));
  EXPECT_FALSE(test::close(policy.explore(step, rng).at("action"), first));
  EXPECT_TRUE(test::close(policy.act(step).at("action"), calm, 0));
  EXPECT_TRUE(test::throws([&] { NoisyExploration plain(takes_the_middle_of(action)); },
                           {"no noisy layer"}));
}

TEST(RandomPolicy, IsUniformOverTheLegalActions) {
  Rng rng(1);
  RandomPolicy discrete(Spec::categorical(4));
  const TensorDict any = discrete.explore(crowd_step(), rng);
  EXPECT_TRUE(test::close(shares_of_four(any), {0.25, 0.25, 0.25, 0.25}, 0.015));
  const TensorDict legal = discrete.explore(crowd_step_without_the_second_action(), rng);
  EXPECT_FALSE(legal.at("action").eq(1).any().item<bool>());
  EXPECT_TRUE(test::close(shares_of_four(legal), {1.0 / 3, 0, 1.0 / 3, 1.0 / 3}, 0.015));
  EXPECT_TRUE(test::throws([&] { discrete.act(crowd_step()); }, {"only explore"}));

  RandomPolicy continuous(Spec::bounded({2, 3}, 2.0, 6.0));
  const torch::Tensor actions = continuous.explore(crowd_step(), rng).at("action");
  EXPECT_EQ(actions.sizes().vec(), (std::vector<int64_t>{kCrowd, 6}));
  EXPECT_LE((actions - 4).abs().max().item<double>(), 2);
  EXPECT_NEAR(root_mean_square(actions - 4), 4 / std::sqrt(12.0), 0.02);
}

struct ExplorerCase {
  std::string name;
  test::WanderOptions env;
  std::shared_ptr<Policy> policy;
};

/// The same policies each time, but new ones, since some keep state.
std::vector<ExplorerCase> explorer_cases(int64_t envs) {
  Rng rng(1);
  const auto net = [&](int64_t out, double sigma = 0) {
    return mlp({.in = 3, .out = out, .hidden = {8}, .noisy_sigma = sigma}, rng);
  };
  std::vector<ExplorerCase> cases;
  for (const bool vectors : {false, true}) {
    const Spec action = vectors ? Spec::one_hot(3) : Spec::categorical(3);
    const test::WanderOptions env{.action = action, .masked = !vectors};
    const std::string kind = vectors ? ", one-hot" : ", masked";
    const auto add = [&](const std::string& name, const std::shared_ptr<Policy>& actor) {
      const EpsilonGreedyOptions half{.epsilon = held_at(0.5)};
      cases.push_back({name + kind, env, actor});
      const auto wrapped = std::make_shared<EpsilonGreedy>(actor, action, half);
      cases.push_back({name + kind + ", ε", env, wrapped});
    };
    add("plain", q_actor(net(3), {.one_hot = vectors}));
    add("distributional", distributional_q_actor(net(15), {.atoms = 5, .one_hot = vectors}));
    add("quantile", quantile_q_actor(net(12), {.quantiles = 4, .one_hot = vectors}));
    const auto value = net(1), advantage = net(3);
    add("dueling", q_actor(dueling(value, advantage), {.one_hot = vectors}));
    const auto noisy = q_actor(net(3, 0.5), {.one_hot = vectors});
    cases.push_back({"noisy" + kind, env, std::make_shared<NoisyExploration>(noisy)});
  }
  const Spec box = Spec::bounded({3}, -0.1, 0.3);
  const test::WanderOptions env{.action = box};
  const auto actor = deterministic_actor(net(3), box);
  const GaussianNoiseOptions wide{.sigma = held_at(0.8)};
  const OrnsteinUhlenbeckOptions drifting{.num_envs = envs};
  cases.push_back({"deterministic", env, actor});
  cases.push_back({"Gaussian", env, std::make_shared<GaussianNoise>(actor, box, wide)});
  cases.push_back({"OU", env, std::make_shared<OrnsteinUhlenbeckNoise>(actor, box, drifting)});
  return cases;
}

TEST(RandomPolicy, DrawsTheSameActionsWithAndWithoutTensors) {
  const auto actions = [](bool fast, bool discrete) {
    const FastPathScope gears(fast);
    const auto envs =
        discrete ? make_envs<Acrobot>({.num_envs = 3}) : make_envs<Pendulum>({.num_envs = 3});
    return Collector(envs, std::make_shared<RandomPolicy>(envs->spec().action))
        .collect(10)
        .at("action");
  };
  for (const bool discrete : {true, false})
    EXPECT_TRUE(actions(true, discrete).equal(actions(false, discrete)));
}

TEST(Exploration, TheRowRolloutEqualsTheTensorRollout) {
  for (const bool explore : {true, false}) {
    const std::vector<ExplorerCase> fast = explorer_cases(5), slow = explorer_cases(5);
    const auto collector_of = [&](const ExplorerCase& c) {
      return Collector(make_envs<test::Wander>({.num_envs = 5}, c.env), c.policy,
                       {.explore = explore});
    };
    for (size_t i = 0; i < fast.size(); ++i) {
      Collector rows = collector_of(fast[i]), tensors = collector_of(slow[i]);
      for (const int64_t steps : {2, 8}) {
        SCOPED_TRACE(c10::str(fast[i].name, ", explore ", explore, ", ", steps, " steps"));
        const TensorDict actual = rows.collect(steps);
        const FastPathScope reference(false);
        const TensorDict expected = tensors.collect(steps);
        ASSERT_EQ(c10::str(actual.keys()), c10::str(expected.keys()));
        for (const auto& [key, leaf] : expected) {
          EXPECT_EQ(actual.at(key).scalar_type(), leaf.scalar_type()) << key;
          EXPECT_TRUE(test::close(actual.at(key), leaf, 1e-4)) << key;
        }
      }
    }
  }
}

}  // namespace
}  // namespace wick
