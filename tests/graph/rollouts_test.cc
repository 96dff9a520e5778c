// Collectors, evaluation and estimators give the same results with plans as without.
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/graph/detail/compiler.h>
#include <wick/wick.h>

namespace wick {
namespace {

using detail::graph::recordings;

/// It observes a position and a lane under names of their own, and forbids staying in that lane.
class Lanes final : public Env {
 public:
  EnvSpec spec() const override {
    return {.observation = {{"position", Spec::unbounded({2})},
                            {"lane", Spec::categorical(3)},
                            {"action_mask", Spec::unbounded({3}, torch::kBool)}},
            .action = Spec::categorical(3)};
  }
  void reset(const ResetInput& in, EnvOutput& out) override { enter(in.rng.index(3), in.rng, out); }
  void step(const StepInput& in, EnvOutput& out) override {
    TORCH_CHECK(in.action.index() != lane_, "A masked action was taken.");
    enter(in.action.index(), in.rng, out);
    out.reward = static_cast<double>(lane_);
    out.terminated = in.rng.uniform() < 0.2;
  }

 private:
  void enter(int64_t lane, Rng& rng, EnvOutput& out) {
    rng.fill_normal(out.observation("position"));
    out.observation<int64_t>("lane")[0] = lane_ = lane;
    std::ranges::fill(out.action_mask(), true);
    out.action_mask()[lane] = false;
  }
  int64_t lane_ = 0;
};

constexpr int64_t kPlannedEnvs = 5;
using EnvsMaker = std::function<std::shared_ptr<BatchedEnv>()>;

EnvsMaker wanderers(const test::WanderOptions& options = {}) {
  return [=] { return make_envs<test::Wander>({.num_envs = kPlannedEnvs}, options); };
}

std::shared_ptr<MLP> acting_mlp(int64_t in, int64_t out, Activation activation = Activation::kTanh,
                                double noisy_sigma = 0) {
  Rng rng(1);
  return mlp(
      {.in = in, .out = out, .hidden = {9}, .activation = activation, .noisy_sigma = noisy_sigma},
      rng);
}

std::shared_ptr<Sequence> lanes_network() {
  return sequence({keyed(std::make_shared<Flatten>(Spec::categorical(3)), {"lane"}, {"one_hot"}),
                   keyed(std::make_shared<Join>(), {"position", "one_hot"}, {"joined"}),
                   keyed(acting_mlp(5, 3), {"joined"}, {"output"})});
}

std::shared_ptr<Sequence> stack_network(int64_t out) {
  return sequence(
      {keyed(std::make_shared<Flatten>(Spec::unbounded({2, 3})), {"observation"}, {"flat"}),
       keyed(acting_mlp(6, out), {"flat"}, {"output"})});
}

std::shared_ptr<Sequence> memory_network(Cell cell) {
  Rng rng(2);
  return sequence({recurrent({.cell = cell, .in = 3, .size = 7}, rng),
                   keyed(acting_mlp(7, 3), {"memory"}, {"output"})});
}

std::shared_ptr<Policy> users_policy() {
  torch::manual_seed(1);
  return categorical_actor(torch::nn::Sequential(
      torch::nn::Linear(3, 9), torch::nn::LayerNorm(std::vector<int64_t>(1, 9)),
      torch::nn::Dropout(0.5), torch::nn::Mish(), torch::nn::Linear(9, 3)));
}

struct ActingCase {
  const char* name;
  EnvsMaker envs;
  std::function<std::shared_ptr<Policy>()> policy;
};

std::vector<ActingCase> acting_cases() {
  const Spec box = Spec::bounded({3}, -0.5, 1.0), choice = Spec::categorical(3);
  const Schedule fading{.start = 0.9, .end = 0.1, .frames = 150};
  const EnvsMaker lanes = [] { return make_envs<Lanes>({.num_envs = kPlannedEnvs}); };
  const EnvsMaker stacked = [] { return std::make_shared<FrameStack>(wanderers()(), 2); };
  const EnvsMaker masked = wanderers({.masked = true}), pushed = wanderers({.action = box});
  const auto greedy = [=](const Network& network) {
    return std::make_shared<EpsilonGreedy>(q_actor(network), choice, EpsilonGreedyOptions{fading});
  };
  const auto pusher = [=] { return deterministic_actor(acting_mlp(3, 3), box); };
  return {
      {"named observations", lanes, [] { return categorical_actor(lanes_network()); }},
      {"named observations, ε-greedy", lanes, [=] { return greedy(lanes_network()); }},
      {"a frame stack", stacked, [] { return categorical_actor(stack_network(3)); }},
      {"GRU", masked, [] { return categorical_actor(memory_network(Cell::kGRU)); }},
      {"LSTM", pushed, [=] { return normal_actor(memory_network(Cell::kLSTM), box); }},
      {"GRU, ε-greedy", masked, [=] { return greedy(memory_network(Cell::kGRU)); }},
      {"SiLU", pushed, [=] { return tanh_normal_actor(acting_mlp(3, 6, Activation::kSilu), box); }},
      {"dueling", masked, [=] { return greedy(dueling(acting_mlp(3, 1), acting_mlp(3, 3))); }},
      {"C51", masked, [] { return distributional_q_actor(acting_mlp(3, 15), {.atoms = 5}); }},
      {"quantiles", masked, [] { return quantile_q_actor(acting_mlp(3, 12), {.quantiles = 4}); }},
      {"noisy layers", wanderers(),
       [] {
         return std::make_shared<NoisyExploration>(q_actor(acting_mlp(3, 3, Activation::kRelu, 2)));
       }},
      {"Gaussian noise", pushed,
       [=] {
         return std::make_shared<GaussianNoise>(pusher(), box, GaussianNoiseOptions{fading});
       }},
      {"drifting noise", pushed,
       [=] {
         const OrnsteinUhlenbeckOptions options{.sigma = fading, .num_envs = kPlannedEnvs};
         return std::make_shared<OrnsteinUhlenbeckNoise>(pusher(), box, options);
       }},
      {"a user's network", masked,
       [] {
         auto policy = users_policy();
         policy->compile();
         return policy;
       }},
  };
}

NamedTensors named_leaves(const TensorDict& batch) {
  NamedTensors all;
  for (const auto& [key, leaf] : batch) all[c10::str(key, ", of ", leaf.dtype())] = leaf;
  return all;
}

void shrink_weights(const torch::nn::Module& module) {
  for (const torch::Tensor& weight : unique_parameters(module)) weight.detach().mul_(-0.9);
}

TEST(PlannedRollouts, EqualPlainOnesAsWeightsAndSchedulesChange) {
  for (const ActingCase& c : acting_cases()) {
    for (const bool explore : {true, false}) {
      SCOPED_TRACE(c10::str(c.name, ", explore ", explore));
      const auto policy = c.policy(), twin = c.policy();
      const int64_t at_first = recordings();
      Collector planned(c.envs(), policy, {.explore = explore});
      Collector plain(c.envs(), twin, {.explore = explore});
      std::vector<int64_t> plans;
      for (const int64_t steps : {8, 8, 1, 20}) {
        const NamedTensors actual = named_leaves(planned.collect(steps));
        plans.push_back(recordings() - at_first);
        const FastPathScope off(false);
        EXPECT_TRUE(test::all_close(actual, named_leaves(plain.collect(steps)), 1e-4)) << steps;
        shrink_weights(*policy);
        shrink_weights(*twin);
      }
      EXPECT_GT(plans[0], 0);
      EXPECT_EQ(plans[1], plans[0]);
      // A rollout of under 4 steps has a plan of its own, which reads the weights as they lie.
      EXPECT_LE(plans[2], 2);
      EXPECT_EQ(plans[3], plans[2]);
    }
  }
}

TEST(PlannedRollouts, RandomActionsAreTheSameAsWithoutAPlan) {
  for (const test::WanderOptions& env :
       {test::WanderOptions{.masked = true}, {.action = Spec::bounded({3}, -0.5, 1.0)}}) {
    const auto collect = [&](bool fast) {
      const FastPathScope scope(fast);
      Collector collector(wanderers(env)(), std::make_shared<RandomPolicy>(env.action));
      return named_leaves(collector.collect(20));
    };
    EXPECT_TRUE(test::all_close(collect(true), collect(false)));
  }
}

TEST(PlannedRollouts, NothingIsRecordedForAPolicyThatIsNotToCompile) {
  const auto switched_off = categorical_actor(stack_network(3));
  switched_off->compile(false);
  const int64_t before = recordings();
  Collector(wanderers()(), users_policy()).collect(8);
  Collector(std::make_shared<FrameStack>(wanderers()(), 2), switched_off).collect(8);
  EXPECT_EQ(recordings(), before);
}

TEST(PlannedRollouts, EvaluationGivesTheSameScores) {
  for (const ActingCase& c : acting_cases()) {
    SCOPED_TRACE(c.name);
    const int64_t before = recordings();
    const EpisodeStats planned = evaluate(c.envs(), c.policy(), {.episodes = 15});
    EXPECT_GT(recordings(), before);
    const FastPathScope off(false);
    const EpisodeStats plain = evaluate(c.envs(), c.policy(), {.episodes = 15});
    EXPECT_NEAR(planned.return_mean, plain.return_mean, 1e-3);
    EXPECT_NEAR(planned.return_std, plain.return_std, 1e-3);
  }
}

TEST(PlannedRollouts, AdvantagesAreTheSameAsWithoutAPlan) {
  Collector collector(std::make_shared<FrameStack>(wanderers()(), 2),
                      categorical_actor(stack_network(3)));
  const auto critic = value_critic(stack_network(1));
  const GAE gae(critic);
  for (const int64_t steps : {16, 16, 3, 70}) {
    const TensorDict batch = collector.collect(steps);
    const NamedTensors actual = named_leaves(gae(batch));
    const FastPathScope off(false);
    EXPECT_TRUE(test::all_close(actual, named_leaves(gae(batch)), 1e-4)) << steps;
    shrink_weights(*critic);
  }
}

}  // namespace
}  // namespace wick
