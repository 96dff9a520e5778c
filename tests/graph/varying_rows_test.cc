// Embedded agents and loaded policies, whose number of rows changes from call to call.
#include <tests/graph/formula_loss.h>
#include <wick/graph/detail/compiler.h>
#include <wick/wick.h>

#include <numeric>
#include <thread>

namespace wick {
namespace {

using detail::graph::recordings;

constexpr int64_t kMostRows = 64, kPowersOfTwo = 7;

/// Each number from 1 to kMostRows once.
std::vector<int64_t> shuffled_counts(Rng& rng) {
  std::vector<int64_t> counts(kMostRows);
  std::iota(counts.begin(), counts.end(), 1);
  rng.shuffle(counts);
  return counts;
}

EnvSpec crowd_spec() {
  CompositeSpec observation(Spec::unbounded({3}));
  observation.set("action_mask", Spec::unbounded({4}, torch::kBool));
  return {observation, Spec::categorical(4)};
}

TensorDict crowd_step(int64_t rows, Rng& rng) {
  const torch::Tensor forbidden = test::indices_below(4, {rows, 1}, rng);
  return TensorDict({{"observation", wick::normal(0.0, 2.0, {rows, 3}, rng)},
                     {"action_mask", torch::arange(4) != forbidden}},
                    {rows});
}

std::shared_ptr<CategoricalActor> crowd_actor(bool remembers) {
  Rng rng(1);
  const auto head = mlp({.in = 3, .out = 4, .hidden = {9}, .activation = Activation::kSilu}, rng);
  if (!remembers) return categorical_actor(head);
  return categorical_actor(
      sequence({recurrent({.in = 3, .size = 3}, rng), keyed(head, {"memory"}, {"output"})}));
}

EmbeddedAgent crowd_agent(bool remembers, bool fast) {
  Rng rng(2);
  const auto actor = crowd_actor(remembers);
  const auto critic = value_critic(mlp({.in = 3, .out = 1, .hidden = {9}}, rng));
  const Agent parts{.loss = std::make_shared<ClipPPOLoss>(actor, critic),
                    .policy = actor,
                    .estimator = std::make_shared<GAE>(critic)};
  return {crowd_spec(), parts, OnPolicyOptions{}, RunOptions{.fast_path = fast},
          EmbeddedOptions{.agents = kMostRows, .learning = Learning::kOnRequest}};
}

void expect_crowd_to_act_alike(bool remembers, bool frozen) {
  Rng rng(3);
  EmbeddedAgent planned = crowd_agent(remembers, true), plain = crowd_agent(remembers, false);
  planned.set_frozen(frozen);
  plain.set_frozen(frozen);
  const int64_t before = recordings();
  for (int round = 0; round < 2; ++round) {
    for (const int64_t rows : shuffled_counts(rng)) {
      std::vector<int64_t> ids = shuffled_counts(rng);
      ids.resize(rows);
      const TensorDict step = crowd_step(rows, rng);
      const torch::Tensor action = planned.act(ids, step);
      ASSERT_TRUE(test::close(action, plain.act(ids, step), 0)) << rows << " agents";
    }
  }
  EXPECT_GT(recordings(), before);
  EXPECT_LE(recordings(), before + kPowersOfTwo);
}

TEST(VaryingRows, AnEmbeddedAgentRecordsAtMostOnceForEachPowerOfTwo) {
  for (const bool remembers : {false, true}) {
    for (const bool frozen : {false, true}) {
      SCOPED_TRACE(c10::str("recurrent ", remembers, ", frozen ", frozen));
      expect_crowd_to_act_alike(remembers, frozen);
    }
  }
}

std::shared_ptr<Policy> loaded_crowd_actor() {
  const test::TempDir temp;
  save_policy(temp / "policy.safetensors", *crowd_actor(false), crowd_spec());
  return Policy::load(temp / "policy.safetensors");
}

/// Acts on each number of rows, and only then compares the actions, which must still be intact.
void expect_plain_actions(Policy& policy, uint64_t seed) {
  const torch::NoGradGuard no_grad;
  Rng rng(seed);
  std::vector<std::pair<TensorDict, torch::Tensor>> acted;
  for (const int64_t rows : shuffled_counts(rng)) {
    const TensorDict step = crowd_step(rows, rng);
    acted.emplace_back(step, policy.act(step).at("action"));
  }
  const FastPathScope off(false);
  for (const auto& [step, action] : acted) {
    EXPECT_TRUE(test::close(action, policy.act(step).at("action"), 0)) << step.numel() << " rows";
  }
}

TEST(VaryingRows, ALoadedPolicyRecordsAtMostOnceForEachPowerOfTwo) {
  const int64_t before = recordings();
  const auto policy = loaded_crowd_actor();
  for (const uint64_t seed : {1, 2}) expect_plain_actions(*policy, seed);
  EXPECT_GT(recordings(), before);
  EXPECT_LE(recordings(), before + kPowersOfTwo);
}

TEST(VaryingRows, ALoadedPolicyActsFromSeveralThreadsAtOnce) {
  const auto policy = loaded_crowd_actor();
  std::vector<std::thread> threads;
  for (uint64_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&policy, thread] {
      for (uint64_t round = 0; round < 4; ++round) {
        EXPECT_NO_THROW(expect_plain_actions(*policy, 4 * thread + round));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace wick
