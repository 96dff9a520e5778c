#include <wick/collectors/collector.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/modules/actors.h>
#include <wick/modules/mlp.h>
#include <wick/modules/normalizer.h>

#include <c10/core/CPUAllocator.h>

#include <atomic>
#include <cmath>
#include <set>

namespace wick {
namespace {

std::shared_ptr<MLP> rollout_mlp(int64_t in, int64_t out) {
  Rng rng(1);
  return mlp({.in = in, .out = out, .hidden = {8}}, rng);
}

std::shared_ptr<Policy> counter_policy() { return categorical_actor(rollout_mlp(1, 2)); }

void expect_same_batch(const TensorDict& actual, const TensorDict& expected, double tolerance) {
  ASSERT_EQ(c10::str(actual.keys()), c10::str(expected.keys()));
  for (const auto& [key, leaf] : expected) {
    EXPECT_EQ(actual.at(key).scalar_type(), leaf.scalar_type()) << key;
    EXPECT_TRUE(test::close(actual.at(key), leaf, tolerance)) << key;
  }
}

/// Runs with the fast path on, where a plain MLP takes the row rollout, and with it off.
class Rollout : public testing::TestWithParam<bool> {
  FastPathScope scope_{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Collector, Rollout, testing::Bool(),
                         [](const testing::TestParamInfo<bool>& run) {
                           return std::string(run.param ? "Rows" : "Tensors");
                         });

TEST_P(Rollout, KeepsTheTrueLastObservation) {
  for (const int64_t steps : {4, 2, 1}) {
    Collector collector(test::counters(2, {.ends = {3}}), counter_policy(), {.steps = steps});
    std::vector<TensorDict> parts;
    while (collector.frames() < 8) parts.push_back(collector.collect());
    const TensorDict batch = cat(parts, 1);
    EXPECT_TRUE(test::close(batch.at("observation"), {1, 2, 1, 2, 1, 2, 3, 4}));
    EXPECT_TRUE(test::close(batch.at("next.observation"), {2, 3, 2, 3, 2, 3, 4, 5}));
    EXPECT_TRUE(test::close(batch.at("is_init"), {1, 0, 1, 0, 1, 0, 0, 0}));
    EXPECT_TRUE(test::close(batch.at("next.truncated"), {0, 1, 0, 1, 0, 0, 0, 0}));
    EXPECT_TRUE(test::close(batch.at("next.done"), {0, 1, 0, 1, 0, 0, 0, 0}));
    EXPECT_TRUE(test::close(batch.at("next.terminated"), torch::zeros({2, 4, 1})));
  }
}

TEST_P(Rollout, ResetsATensorEnvironmentAfterCopyingItsResults) {
  Collector collector(std::make_shared<test::TensorCounter>(1, 3), counter_policy());
  const TensorDict batch = collector.collect(4);
  EXPECT_TRUE(test::close(batch.at("observation"), {1, 2, 1, 2}));
  EXPECT_TRUE(test::close(batch.at("next.observation"), {2, 3, 2, 3}));
  EXPECT_TRUE(test::close(batch.at("next.reward"), {2, 3, 2, 3}));
}

class MisnamedCounter final : public test::TensorCounter {
 public:
  using TensorCounter::TensorCounter;
  const EnvSpec& spec() const override { return misnamed_; }

 private:
  EnvSpec misnamed_{CompositeSpec().set("logits", Spec::unbounded({1})), Spec::categorical(2)};
};

TEST_P(Rollout, RefusesAnObservationThatThePolicyWouldOverwrite) {
  const auto envs = std::make_shared<MisnamedCounter>(1);
  EXPECT_TRUE(test::throws([&] { const Collector collector(envs, counter_policy()); },
                           {"\"logits\"", "Rename"}));
}

TEST_P(Rollout, AKeptBatchIsNotOverwritten) {
  const std::vector<std::shared_ptr<BatchedEnv>> kinds = {test::counters(1),
                                                          std::make_shared<test::TensorCounter>(1)};
  for (const auto& envs : kinds) {
    Collector collector(envs, counter_policy(), {.steps = 3});
    const TensorDict kept = collector.collect(), fresh = collector.collect();
    EXPECT_TRUE(test::close(kept.at("observation"), {1, 2, 3}));
    EXPECT_TRUE(test::close(fresh.at("observation"), {4, 5, 6}));
  }
}

TEST_P(Rollout, ASeedRepeatsOnAnyNumberOfThreads) {
  const auto run = [](uint64_t seed, int threads) {
    const ThreadScope scope(threads);
    const test::WanderOptions heavy{.idle_draws = 20'000};
    Collector collector(make_envs<test::Wander>({.num_envs = 4, .seed = seed}, heavy),
                        categorical_actor(rollout_mlp(3, 3)), {.steps = 16, .seed = seed});
    return collector.collect();
  };
  const TensorDict first = run(0, 1), other = run(1, 1);
  expect_same_batch(run(0, 1), first, 0);
  expect_same_batch(run(0, 4), first, 0);
  const torch::Tensor both = torch::cat({first.at("observation"), other.at("observation")});
  std::set<float> starts;
  for (int64_t env = 0; env < 8; ++env) starts.insert(both[env][0][0].item<float>());
  EXPECT_EQ(starts.size(), 8U);
}

TEST_P(Rollout, AnExceptionNamesItsEnvironmentAndTheNextBatchStartsAfresh) {
  const auto fail = [](int64_t count, const StepInput& in, EnvOutput&) {
    for (int i = 0; i < 20'000; ++i) in.rng.bits();  // Heavy enough to go to other threads.
    if (in.index == 2 && count == 4) throw std::runtime_error("boom");
  };
  for (const int threads : {1, 4}) {
    const ThreadScope scope(threads);
    Collector collector(test::counters(4, {.after_step = fail}), counter_policy());
    EXPECT_TRUE(test::throws([&] { collector.collect(); }, {"Environment 2", "boom"}));
    EXPECT_TRUE(test::close(collector.collect(1).at("observation"), {1, 1, 1, 1}));
  }
}

TEST_P(Rollout, NothingCollectedNeedsAGradient) {
  const Spec action = Spec::bounded({1}, -1.0, 1.0);
  Collector collector(test::counters(2, {.action = action}),
                      normal_actor(rollout_mlp(1, 1), action));
  const TensorDict batch = collector.collect(4);
  ASSERT_TRUE(batch.contains("action_log_prob"));
  for (const auto& [key, leaf] : batch) EXPECT_FALSE(leaf.requires_grad()) << key;
  EXPECT_TRUE(torch::GradMode::is_enabled());
}

TEST_P(Rollout, ANonFiniteValueNamesItsKeyAndFrame) {
  for (const bool reward : {true, false}) {
    const auto spoil = [&](int64_t count, const StepInput& in, EnvOutput& out) {
      if (in.index != 1 || count != 4) return;
      if (reward) out.reward = HUGE_VAL;
      if (!reward) out.observe({std::nan("")});
    };
    Collector collector(test::counters(2, {.after_step = spoil}), counter_policy());
    collector.collect(1);
    const char* const key = reward ? "\"next.reward\"" : "\"next.observation\"";
    EXPECT_TRUE(test::throws([&] { collector.collect(); }, {key, "environment 1 at frame 6 "}));
  }
}

TEST_P(Rollout, MarksDiscardedEpisodesAndDoesNotReportThem) {
  const auto discard = [](int64_t count, const StepInput&, EnvOutput& out) {
    out.discard = count == 4;
  };
  Collector collector(test::counters(2, {.ends = {0, 3}, .after_step = discard}), counter_policy());
  TensorDict batch = collector.collect(4);
  EXPECT_TRUE(test::close(batch.at("discarded"), {1, 1, 1, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(test::close(batch.at("observation")[0], {1, 2, 3, 1}));
  collector.collect_into(batch, 2);
  EXPECT_TRUE(test::close(batch.at("discarded"), {1, 1, 0, 0}));
  collector.collect_into(batch, 2);
  EXPECT_FALSE(batch.contains("discarded"));
  const std::vector<Episode> episodes = collector.take_episodes();
  EXPECT_EQ(episodes.size(), 4U);
  for (const Episode& episode : episodes) EXPECT_EQ(episode.env, 1);
}

TEST_P(Rollout, CountsEpisodesAcrossBatches) {
  Collector collector(test::counters(2, {.ends = {4, 5}, .terminate = true}), counter_policy());
  collector.collect(2);
  EXPECT_TRUE(collector.take_episodes().empty());
  EXPECT_TRUE(test::close(collector.collect(2).at("next.terminated"), {1, 0, 0, 1}));
  const std::vector<Episode> episodes = collector.take_episodes();
  ASSERT_EQ(episodes.size(), 2U);
  EXPECT_EQ(episodes[0].total_reward, 2.0 + 3 + 4);
  EXPECT_EQ(episodes[0].length, 3);
  EXPECT_EQ(episodes[1].total_reward, 2.0 + 3 + 4 + 5);
  EXPECT_EQ(episodes[1].env, 1);
  EXPECT_TRUE(collector.take_episodes().empty());
  EXPECT_EQ(collector.frames(), 8);
}

class AlwaysSecond final : public CategoricalActor {
 public:
  using CategoricalActor::CategoricalActor;
  TensorDict explore(const TensorDict& step, Rng& /*rng*/) override {
    return TensorDict({{"action", torch::ones(step.batch_size(), torch::kLong)}},
                      step.batch_size());
  }
};

TEST_P(Rollout, ASubclassedActorGetsItsOwnMethods) {
  Collector collector(test::counters(2), std::make_shared<AlwaysSecond>(rollout_mlp(1, 2)));
  const TensorDict batch = collector.collect(16);
  EXPECT_TRUE(test::close(batch.at("action"), torch::ones({2, 16})));
  EXPECT_FALSE(batch.contains("logits"));
}

TEST_P(Rollout, ActsWithoutDropoutAndRestoresEachMode) {
  torch::nn::Linear layer(1, 2);
  const torch::nn::Dropout dropout(0.5);
  const auto actor = categorical_actor(torch::nn::Sequential(layer, dropout));
  layer->eval();
  const TensorDict batch = Collector(test::counters(2), actor).collect(8);
  EXPECT_TRUE(test::close(batch.at("logits"), layer->forward(batch.at("observation"))));
  EXPECT_TRUE(actor->is_training());
  EXPECT_TRUE(dropout->is_training());
  EXPECT_FALSE(layer->is_training());
}

struct RowCase {
  const char* name;
  test::WanderOptions env;
  std::shared_ptr<Policy> policy;

  Collector collector(bool explore = true) const {
    return Collector(make_envs<test::Wander>({.num_envs = 5}, env), policy, {.explore = explore});
  }
};

std::vector<RowCase> row_cases() {
  const Spec box = Spec::bounded({3}, -0.1, 0.3);
  const auto normalizer = std::make_shared<Normalizer>(3, 1.5);
  normalizer->update(torch::tensor({0.0, 0.1, 0.2, 1.0, 0.5, 0.9}).view({2, 3}));
  const auto normalized = sequence({keyed(normalizer, {"observation"}, {"standard"}),
                                    keyed(rollout_mlp(3, 3), {"standard"}, {"output"})});
  const auto net = rollout_mlp(3, 3);
  return {
      {"categorical", {}, categorical_actor(net)},
      {"masked", {.masked = true}, categorical_actor(net)},
      {"one-hot", {.action = Spec::one_hot(3)}, categorical_actor(net, {.one_hot = true})},
      {"normalized", {}, categorical_actor(normalized)},
      {"normal", {.action = box}, normal_actor(net, box, {.initial_std = 0.5})},
      {"tanh", {.action = box}, tanh_normal_actor(rollout_mlp(3, 6), box, {.initial_std = 0.5})},
  };
}

TEST(Collector, TheRowRolloutEqualsTheTensorRollout) {
  for (const RowCase& c : row_cases()) {
    for (const bool explore : {true, false}) {
      Collector rows = c.collector(explore), tensors = c.collector(explore);
      for (const int64_t steps : {2, 8}) {  // Only the longer one packs its weights.
        SCOPED_TRACE(c10::str(c.name, ", explore ", explore, ", ", steps, " steps"));
        const TensorDict fast = rows.collect(steps);
        const FastPathScope slow(false);
        expect_same_batch(fast, tensors.collect(steps), 1e-4);
      }
    }
  }
}

struct TensorTally final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    ++count;
    return inner->allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return inner->raw_deleter(); }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    inner->copy_data(to, from, bytes);
  }

  c10::Allocator* inner = c10::GetCPUAllocator();
  std::atomic<int64_t> count = 0;
};

int64_t tensors_made(Collector& collector, int64_t steps) {
  static TensorTally tally;  // Storages remember their allocator, so it must outlive them.
  tally.count = 0;
  c10::SetCPUAllocator(&tally, 1);
  collector.collect(steps);
  c10::SetCPUAllocator(tally.inner, 1);
  return tally.count;
}

TEST(Collector, TheRowRolloutMakesNoTensorForEachStep) {
  for (const RowCase& c : row_cases()) {
    Collector collector = c.collector();
    collector.collect(8);
    const int64_t few = tensors_made(collector, 8);
    EXPECT_EQ(tensors_made(collector, 64), few) << c.name;
    const FastPathScope slow(false);
    EXPECT_GT(tensors_made(collector, 8), few + 8) << c.name;
  }
}

TEST(Collector, CollectIntoReusesTheStorageThatFits) {
  Collector collector(test::counters(1), counter_policy(), {.steps = 3});
  TensorDict batch = collector.collect();
  const TensorDict old = batch;
  collector.collect_into(batch);
  for (const auto& [key, leaf] : old) EXPECT_EQ(batch.at(key).data_ptr(), leaf.data_ptr()) << key;
  EXPECT_TRUE(test::close(batch.at("observation"), {4, 5, 6}));

  batch.set("next.observation", batch.at("observation").alias());
  collector.collect_into(batch);
  EXPECT_TRUE(test::close(batch.at("observation"), {7, 8, 9}));
  EXPECT_TRUE(test::close(batch.at("next.observation"), {8, 9, 10}));
  collector.collect_into(batch, 2);
  EXPECT_TRUE(test::close(batch.at("observation"), {10, 11}));
}

}  // namespace
}  // namespace wick
