// Networks with a recurrent layer of their own, burn-in, and n-step returns over sequences.
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/collectors/detail/workers.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Remembers the sum of the episode's observations under `key`, and gives that times a weight of 1.
class RunningSum final : public TensorDictModule {
 public:
  explicit RunningSum(const std::string& key)
      : TensorDictModule({"observation", key}, {Key("next") / Key(key), "sum"}),
        key_(key),
        weight_(register_parameter("weight", torch::ones(1))) {}

  TensorDict forward(TensorDict batch) override {
    torch::Tensor sums = batch.at(key_) + batch.at("observation");
    for (int64_t t = 1; batch.contains("continues") && t < sums.size(1); ++t) {
      const torch::Tensor carried = sums.select(1, t - 1) + batch.at("observation").select(1, t);
      sums.select(1, t).copy_(
          torch::where(batch.at("continues").select(1, t), carried, sums.select(1, t)));
    }
    return batch.set(Key("next") / Key(key_), sums).set("sum", sums * weight_);
  }
  CompositeSpec state_spec() const override { return {{key_, Spec::unbounded({1})}}; }

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<RunningSum>(key_);
  }
  std::string key_;
  torch::Tensor weight_;
};

torch::Tensor one_sequence(const std::vector<float>& numbers) {
  return torch::tensor(numbers).view({1, -1, 1});
}

/// Observes 1, 2, 3 and then 4. Every stored state after the first is stale.
TensorDict counted_sequence() {
  return TensorDict({{"observation", one_sequence({1, 2, 3})},
                     {"actor_sum", one_sequence({0, -99, -99})},
                     {"critic_sum", one_sequence({10, -99, -99})},
                     {"continues", one_sequence({0, 1, 1}) > 0},
                     {"action", one_sequence({0, 0, 0})},
                     {"next.observation", one_sequence({2, 3, 4})},
                     {"next.reward", one_sequence({0, 0, 0})},
                     {"next.terminated", one_sequence({0, 0, 0}) > 0}},
                    {1, 3});
}

TEST(MemoryKeeper, CollectsTheStateOfANetworkThatThePolicyDoesNotRun) {
  const auto random = std::make_shared<RandomPolicy>(Spec::categorical(2));
  const auto keeper = std::make_shared<MemoryKeeper>(
      random, Sequence::Stages{std::make_shared<RunningSum>("sum_so_far")});
  // The first environment sees 1, 2, 1, 2.
  const TensorDict batch =
      Collector(test::counters(1, {.ends = {3}}), keeper, {.steps = 4}).collect();
  EXPECT_TRUE(test::close(batch.at("sum_so_far"), {0, 1, 0, 1}));
  EXPECT_TRUE(test::close(batch.at("next.sum_so_far"), {1, 3, 1, 3}));
}

TEST(MemoryKeeper, RefusesTwoLayersWithOneKey) {
  const auto actor = q_actor(std::make_shared<RunningSum>("state"));
  EXPECT_TRUE(test::throws([&] { MemoryKeeper(actor, {std::make_shared<RunningSum>("state")}); },
                           {"Two recurrent layers", "state", "RecurrentKeys::state"}));
}

TEST(MemoryKeeper, GivesAWorkerItsWeightsButNotTheNoiseOfTheLearner) {
  const Spec action = Spec::bounded({1}, -1, 1);
  const auto actor = deterministic_actor(std::make_shared<RunningSum>("actor_sum"), action);
  const auto learner =
      std::make_shared<MemoryKeeper>(std::make_shared<OrnsteinUhlenbeckNoise>(actor, action),
                                     Sequence::Stages{std::make_shared<RunningSum>("critic_sum")});
  const auto worker = clone(learner);
  const torch::Tensor drift = worker->policy()->named_buffers(false)["drift"].fill_(0.5);
  for (const torch::Tensor& weight : learner->parameters()) weight.detach().fill_(2);
  detail::WeightSnapshot(*learner, std::nullopt).copy_into(*worker);
  EXPECT_TRUE(test::close(drift, {0.5}));
  EXPECT_TRUE(test::close(torch::cat(worker->parameters()), {2, 2}));
}

TEST(AgentMemory, LeavesOutWhatAnExplorerRemembersForItself) {
  struct Holding final : Policy {
    TensorDict act(const TensorDict& step) override { return step; }
    CompositeSpec state_spec() const override { return {{"held_action", Spec::unbounded({1})}}; }
  };
  const auto holding = std::make_shared<Holding>();
  Agent agent{.policy = std::make_shared<RandomPolicy>(Spec::categorical(2)), .explorer = holding};
  EXPECT_TRUE(agent.memory_spec().empty());
  agent.explorer = std::make_shared<MemoryKeeper>(
      holding, Sequence::Stages{std::make_shared<RunningSum>("sum_so_far")});
  EXPECT_EQ(agent.memory_spec().keys(), Keys{"sum_so_far"});
}

TEST(RecurrentTD3, TheCriticBootstrapsFromItsOwnStateAfterEachReturn) {
  const auto actor =
      deterministic_actor(std::make_shared<RunningSum>("actor_sum"), Spec::bounded({1}, -1, 1));
  TD3Loss loss(actor, {q_critic(std::make_shared<RunningSum>("critic_sum"))}, {.gamma = 1});
  TensorDict batch = counted_sequence();
  EXPECT_TRUE(test::close(loss.forward(batch).at("pred_value"), {11, 13, 16}));
  EXPECT_TRUE(test::close(loss.forward(batch).at("target_value"), {13, 16, 20}));

  batch.set("steps_to_next_obs", one_sequence({2, 2, 1}).to(torch::kLong));
  batch.set("next.observation", one_sequence({3, 4, 4}));
  EXPECT_TRUE(test::close(loss.forward(batch).at("target_value"), {16, 20, 20}));
}

TEST(BurnIn, ReplacesTheStoredStateOnlyWhereTheEpisodeGoesOn) {
  const Sequence::Stages networks = {std::make_shared<RunningSum>("critic_sum")};
  TensorDict batch = counted_sequence();
  const TensorDict rest = burn_in(batch, 2, networks);
  EXPECT_TRUE(test::close(rest.at("observation"), {3}));
  EXPECT_TRUE(test::close(rest.at("critic_sum"), {10 + 1 + 2}));
  EXPECT_TRUE(test::close(batch.at("critic_sum"), {10, -99, -99}));

  batch.set("continues", one_sequence({0, 1, 0}) > 0);
  EXPECT_TRUE(test::close(burn_in(batch, 2, networks).at("critic_sum"), {-99}));
  EXPECT_TRUE(test::throws([&] { burn_in(batch, 3, networks); }, {"burn-in of 3", "longer"}));
}

// With weights that do not move, and no warm-up, the stored states
// are the true ones. So a loss must give the same on sequences as on each of their steps alone.
TEST(RecurrentLosses, AgreeWithTheStatesThatWereCollected) {
  for (const std::string name : {"sac", "td3", "ddpg", "iql", "discrete_sac"}) {
    SCOPED_TRACE(name);
    const bool is_discrete = name == "discrete_sac";
    const auto envs = make_envs<test::Wander>(
        {.num_envs = 2}, test::WanderOptions{.action = is_discrete ? Spec::categorical(3)
                                                                   : Spec::bounded({1}, -1, 1)});
    const Config config = parse_config(
        "total_frames: 40\neval: {episodes: 0}\nenv: {num_envs: 2}\noptimizer: {lr: 0}\n"
        "network: {hidden: [8], recurrent: {size: 5}}\n"
        "trainer: {warmup_frames: 0, batch_size: 12, sequence_length: 4, burn_in: 2}",
        {"loss.name=" + name});
    AgentSetup setup = make_agent(config, envs->spec());
    TensorDict sample;
    setup.agent.hooks.after_update = [&](const TensorDict& batch, const TensorDict&) {
      sample = batch.clone();
    };
    const auto loss = setup.agent.loss;
    EXPECT_GE(setup.agent.acting()->state_spec().keys().size(), 2U);
    make_trainer({.training = envs}, std::move(setup))->train();
    EXPECT_TRUE(test::ran_on_kernels(*loss));

    ASSERT_EQ(sample.batch_size().vec(), (std::vector<int64_t>{3, 4}));
    ASSERT_TRUE(sample.at("continues").slice(1, 1).any().item<bool>());
    loss->seed(1);
    const torch::Tensor through_time = loss->forward(sample).at("td_error");
    loss->seed(1);
    EXPECT_TRUE(
        test::close(through_time, loss->forward(sample.exclude({"continues"})).at("td_error")));
    EXPECT_TRUE(test::gears_agree(*loss, sample));
  }
}

}  // namespace
}  // namespace wick
