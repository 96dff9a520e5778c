#include <wick/envs/transforms.h>

#include <tests/support/testing.h>
#include <tests/support/toy_envs.h>
#include <wick/collectors/collector.h>
#include <wick/core/safetensors.h>
#include <wick/modules/actors.h>
#include <wick/modules/mlp.h>

#include <cmath>

namespace wick {
namespace {

template <class... Parts>
std::shared_ptr<TransformedEnv> transformed(std::shared_ptr<BatchedEnv> inner, Parts... parts) {
  return std::make_shared<TransformedEnv>(
      std::move(inner), TransformedEnv::Transforms{std::make_shared<Parts>(std::move(parts))...});
}

/// Three environments that observe the action that they are given, whose bounds are [0, 4].
std::shared_ptr<EnvBatch> action_echoes() {
  const auto echo = [](int64_t, const StepInput& in, EnvOutput& out) {
    out.observe({in.action.values()[0]});
  };
  return test::counters(3, {.action = Spec::bounded({1}, 0.0, 4.0), .after_step = echo});
}

/// What `action_echoes` receive when the policy sends -1, 0.5 and 5.
torch::Tensor actions_received(BatchedEnv& envs) {
  envs.reset_all();
  return envs.step(torch::tensor({-1.0, 0.5, 5.0}).view({3, 1})).at("observation");
}

/// A counter whose every step observes `value`.
std::shared_ptr<EnvBatch> always_observing(double value) {
  const auto write = [value](int64_t, const StepInput&, EnvOutput& out) { out.observe({value}); };
  return test::counters(1, {.after_step = write});
}

/// Resets, and takes some steps: [envs, steps].
TensorDict play_steps(BatchedEnv& envs, int steps) {
  envs.reset_all();
  std::vector<TensorDict> all;
  for (int t = 0; t < steps; ++t) {
    const TensorDict next = envs.step(test::first_choices(envs));
    envs.reset(next.at("truncated").squeeze(-1));
    all.push_back(next);
  }
  return stack(all, 1);
}

TEST(Transforms, ClipActionKeepsToTheBounds) {
  const auto envs = transformed(action_echoes(), ClipAction());
  EXPECT_TRUE(test::close(actions_received(*envs), {0, 0.5, 4}));
}

TEST(Transforms, ScaleActionMapsOntoTheBounds) {
  const auto envs = transformed(action_echoes(), ScaleAction());
  EXPECT_EQ(envs->spec().action, Spec::bounded({1}, -1.0, 1.0));
  EXPECT_TRUE(test::close(actions_received(*envs), {0, 3, 12}));
  const auto tenths = transformed(action_echoes(), ScaleAction(0, 10));
  EXPECT_TRUE(test::close(actions_received(*tenths), {-0.4, 0.2, 2}));
}

TEST(Transforms, ActionsPassThroughTheLastTransformFirst) {
  // Clipping to [0, 4] before scaling would give 2, 3 and 10.
  const auto envs = transformed(action_echoes(), ClipAction(), ScaleAction());
  EXPECT_TRUE(test::close(actions_received(*envs), {0, 3, 4}));
}

/// Replaces each action with its row, plus 10 during evaluation.
class RowAsAction final : public Transform {
 public:
  void action(const TransformInput& in, std::span<float> values) override {
    values[0] = static_cast<float>(in.row + (in.evaluation ? 10 : 0));
  }
};

TEST(Transforms, AnActionComesWithItsRowAndTheEvaluationFlag) {
  const auto envs = transformed(action_echoes(), RowAsAction());
  EXPECT_TRUE(test::close(actions_received(*envs), {0, 1, 2}));
  envs->set_evaluation(true);
  EXPECT_TRUE(test::close(actions_received(*envs), {10, 11, 12}));
}

TEST(Transforms, ClipObservationClipsAllButInfinities) {
  const auto envs = transformed(test::counters(1), ClipObservation(2.5));
  EXPECT_EQ(envs->spec().observation.at("observation"), Spec::bounded({1}, -2.5, 2.5));
  EXPECT_TRUE(test::close(play_steps(*envs, 2).at("observation"), {2, 2.5}));
  const auto low = transformed(always_observing(-9), ClipObservation(0.5));
  EXPECT_TRUE(test::close(low->reset_all().at("observation"), {0.5}));
  EXPECT_TRUE(test::close(play_steps(*low, 1).at("observation"), {-0.5}));
  const auto broken = transformed(always_observing(HUGE_VAL), ClipObservation(1));
  EXPECT_TRUE(std::isinf(play_steps(*broken, 1).at("observation").item<float>()));
}

TEST(Transforms, NormalizeObservationUsesAllThatItHasSeen) {
  // [1, 2] has mean 1.5 and variance 1/4; [1, 2, 3] has mean 2 and variance 2/3.
  const auto envs = transformed(test::counters(1), NormalizeObservation());
  EXPECT_TRUE(test::close(play_steps(*envs, 2).at("observation"), {1, 1.224745}));
}

TEST(Transforms, ObservationsPassThroughTheFirstTransformFirst) {
  const auto stats = std::make_shared<RunningStats>(1);
  stats->update(std::vector<float>{1, 3});
  const auto before =
      transformed(test::counters(1), ClipObservation(2), NormalizeObservation(stats));
  const auto after =
      transformed(test::counters(1), NormalizeObservation(stats), ClipObservation(2));
  before->set_evaluation(true);
  after->set_evaluation(true);
  EXPECT_TRUE(test::close(play_steps(*before, 4).at("observation"), {0, 0, 0, 0}));
  EXPECT_TRUE(test::close(play_steps(*after, 4).at("observation"), {0, 1, 2, 2}));
}

TEST(Transforms, EvaluationLeavesTheStatisticsAndCheckpointsCarryThem) {
  const auto stats = std::make_shared<RunningStats>(1);
  const auto training = transformed(always_observing(3), NormalizeObservation(stats));
  play_steps(*training, 1);
  const auto scoring = transformed(always_observing(100), NormalizeObservation(stats));
  scoring->set_evaluation(true);
  EXPECT_TRUE(test::close(play_steps(*scoring, 8).at("observation"), torch::full({1, 8, 1}, 98)));
  EXPECT_EQ(stats->count(), 2);
  EXPECT_EQ(stats->mean(0), 2.0);

  const test::TempDir folder;
  save_safetensors(folder / "envs.safetensors", {.tensors = state_dict(*training)});
  const auto restored = std::make_shared<RunningStats>(1);
  const auto loaded = transformed(test::counters(1), NormalizeObservation(restored));
  load_state_dict(*loaded, load_safetensors(folder / "envs.safetensors").tensors);
  loaded->set_evaluation(true);
  EXPECT_TRUE(test::close(play_steps(*loaded, 2).at("observation"), {0, 1}));
  EXPECT_EQ(restored->count(), 2);
  EXPECT_EQ(restored->mean(0), 2.0);
}

TEST(Transforms, ClipRewardKeepsTheRawReward) {
  const TensorDict steps = play_steps(*transformed(test::counters(1), ClipReward(2.5)), 3);
  EXPECT_TRUE(test::close(steps.at("reward"), {2, 2.5, 2.5}));
  EXPECT_TRUE(test::close(steps.at("raw_reward"), {2, 3, 4}));
}

TEST(Transforms, NormalizeRewardDividesByTheDeviationOfReturns) {
  // Rewards 2, 3, 4 give the returns 2, 4, 6, whose variance is 8/3.
  const auto endless = transformed(test::counters(1), NormalizeReward(0.5));
  EXPECT_TRUE(test::close(play_steps(*endless, 3).at("reward"), {2, 3, 2.449490}));
  endless->set_evaluation(true);
  EXPECT_TRUE(test::close(play_steps(*endless, 2).at("reward"), {1.224745, 1.837117}));

  // A new episode starts a new return: 2, 4, 2, whose variance is 8/9.
  const auto episodic = transformed(test::counters(1, {.ends = {3}}), NormalizeReward(0.5));
  EXPECT_TRUE(test::close(play_steps(*episodic, 3).at("reward"), {2, 3, 2.121320}));
}

TEST(Transforms, NormalizeRewardLeavesEqualReturnsAlone) {
  const auto envs = transformed(test::counters(2), NormalizeReward());
  EXPECT_TRUE(test::close(play_steps(*envs, 1).at("reward"), {2, 2}));
}

TEST(Transforms, WrapATensorEnvironmentWithoutWritingToIt) {
  const auto envs =
      transformed(std::make_shared<test::TensorCounter>(1, 4), ClipObservation(2.5), ClipReward(1));
  const TensorDict steps = play_steps(*envs, 4);
  EXPECT_TRUE(test::close(steps.at("observation"), {2, 2.5, 2.5, 2}));
  EXPECT_TRUE(test::close(steps.at("reward"), {1, 1, 1, 1}));
  EXPECT_TRUE(test::close(steps.at("raw_reward"), {2, 3, 4, 2}));
  EXPECT_TRUE(test::close(steps.at("truncated"), {0, 0, 1, 0}));
}

TEST(Transforms, EpisodeReturnsAreReportedRaw) {
  for (const bool fast : {true, false}) {
    const FastPathScope scope(fast);
    Rng rng;
    const auto inner = transformed(test::counters(1, {.ends = {4}}), ClipReward(2.5));
    Collector collector(transformed(inner, ClipReward(1)),
                        categorical_actor(mlp({.in = 1, .out = 2}, rng)));
    EXPECT_TRUE(test::close(collector.collect(3).at("next.reward"), {1, 1, 1}));
    EXPECT_EQ(collector.take_episodes().at(0).total_reward, 2.0 + 3 + 4);
  }
}

TEST(Transforms, RefuseWhatTheyCannotHandle) {
  const auto inner = test::counters(1);
  const auto wide = std::make_shared<RunningStats>(2);
  EXPECT_TRUE(test::throws([&] { transformed(inner, ClipAction()); }, {"ClipAction", "bounded"}));
  EXPECT_TRUE(test::throws([&] { transformed(inner, ScaleAction()); }, {"finite bounds"}));
  EXPECT_TRUE(test::throws([&] { transformed(inner, ScaleAction(1, -1)); }, {"in order"}));
  EXPECT_TRUE(test::throws([&] { transformed(inner, ClipReward(0)); }, {"positive limit"}));
  EXPECT_TRUE(test::throws([&] { transformed(inner, NormalizeReward(1.5)); }, {"gamma", "1.5"}));
  EXPECT_TRUE(test::throws([&] { transformed(inner, ClipObservation(1, "speed")); }, {"speed"}));
  EXPECT_TRUE(test::throws([&] { transformed(inner, NormalizeObservation(wide)); }, {"2 columns"}));
}

}  // namespace
}  // namespace wick
