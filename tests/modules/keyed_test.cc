#include <wick/modules/keyed.h>

#include <tests/support/testing.h>
#include <wick/core/safetensors.h>
#include <wick/modules/actors.h>
#include <wick/modules/critic.h>
#include <wick/modules/mlp.h>
#include <wick/modules/normalizer.h>

namespace wick {
namespace {

TensorDict keyed_batch() {
  return TensorDict({{"a", torch::tensor({1.0, 2.0, 3.0, 4.0}).view({2, 2})},
                     {"in.b", torch::tensor({5.0, 6.0, 7.0, 8.0}).view({2, 2})},
                     {"c", torch::tensor({9.0, 10.0})}},
                    {2});
}

struct SumAndDifference : torch::nn::Module {
  std::tuple<torch::Tensor, torch::Tensor> forward(const torch::Tensor& a, const torch::Tensor& b) {
    return {a + b, a - b};
  }
};

TEST(Keyed, WrapsLibTorchModules) {
  const TensorDict batch = keyed_batch();
  torch::nn::Linear layer(2, 3);
  const TensorDict result = keyed(layer, {"in.b"}, {"out.y"})->forward(batch);
  EXPECT_TRUE(test::close(result.at("out.y"), layer->forward(batch.at("in.b"))));
  EXPECT_TRUE(result.contains("a"));
  EXPECT_FALSE(batch.contains("out"));

  const torch::nn::Sequential layers(layer, torch::nn::Tanh());
  EXPECT_TRUE(test::close(keyed(layers, {"a"}, {"y"})->output(batch),
                          layer->forward(batch.at("a")).tanh()));
}

TEST(Keyed, GivesEachKeyAnArgumentWhereItCan) {
  const TensorDict batch = keyed_batch();
  torch::nn::Bilinear both(2, 2, 3);
  EXPECT_TRUE(test::close(keyed(both, {"a", "in.b"}, {"y"})->output(batch),
                          both->forward(batch.at("a"), batch.at("in.b"))));
}

TEST(Keyed, OtherwiseJoinsTheInputs) {
  const auto joined = keyed(torch::nn::Identity(), {"in.b", "c", "a"}, {"y"});
  EXPECT_TRUE(test::close(joined->output(keyed_batch()), {5, 6, 9, 1, 2, 7, 8, 10, 3, 4}));
}

TEST(Keyed, WritesATupleToSeveralKeys) {
  const auto both = keyed(std::make_shared<SumAndDifference>(), {"a", "in.b"}, {"sum", "gap"});
  const TensorDict result = both->forward(keyed_batch());
  EXPECT_TRUE(test::close(result.at("sum"), {6, 8, 10, 12}));
  EXPECT_TRUE(test::close(result.at("gap"), {-4, -4, -4, -4}));
}

TEST(Keyed, ErrorsSayWhichKeysDoNotFit) {
  const auto run = [](const Keys& in, const Keys& out) {
    keyed(std::make_shared<SumAndDifference>(), in, out)->forward(keyed_batch());
  };
  EXPECT_TRUE(test::throws([&] { run({"a", "speed"}, {"x", "y"}); }, {"\"speed\"", "in.b"}));
  EXPECT_TRUE(test::throws([&] { run({"a", "in.b"}, {"x"}); }, {"returned 2 tensors", "[x]"}));
  EXPECT_TRUE(test::throws([&] { run({"a"}, {"x", "y"}); }, {"no forward for 1"}));
  EXPECT_TRUE(test::throws([&] { run({"a"}, Keys()); }, {"at least one key"}));
}

TEST(Keyed, AddsNoLevelToSavedNames) {
  const NamedTensors saved = state_dict(*keyed(torch::nn::Linear(2, 3), {"a"}, {"y"}));
  EXPECT_EQ(saved.size(), 2U);
  EXPECT_TRUE(saved.contains("weight") && saved.contains("bias"));
}

TEST(Sequence, ReadsOnlyWhatNoEarlierStageWrites) {
  const auto step = std::make_shared<SumAndDifference>();
  const auto chain = sequence({keyed(step, {"a", "a"}, {"twice", "zero"}),
                               keyed(step, {"in.b", "twice"}, {"sum", "twice"})});
  EXPECT_EQ(chain->in_keys(), (Keys{"a", "in.b"}));
  EXPECT_EQ(chain->out_keys(), (Keys{"zero", "sum", "twice"}));
  EXPECT_TRUE(test::close(chain->forward(keyed_batch()).at("sum"), {7, 10, 13, 16}));
  EXPECT_TRUE(test::close(chain->output(keyed_batch()), {3, 2, 1, 0}));
}

TEST(Sequence, ASharedTrunkIsStillSharedInAClone) {
  Rng rng;
  const auto trunk = keyed(mlp({.in = 2, .out = 4, .hidden = {}}, rng), {"a"}, {"features"});
  const auto head = [&](int64_t width) {
    return sequence({trunk, keyed(torch::nn::Linear(4, width), {"features"}, {"output"})});
  };
  const auto actor = categorical_actor(head(3));
  const auto critic = value_critic(head(1));
  Cloner cloner;
  const auto actor_copy = cloner(actor);
  const auto critic_copy = cloner(critic);
  const torch::Tensor before = critic->value(keyed_batch());
  EXPECT_TRUE(test::close(critic_copy->value(keyed_batch()), before, 0));

  const torch::Tensor weight = actor_copy->parameters()[0];
  EXPECT_TRUE(weight.is_same(critic_copy->parameters()[0]));
  weight.detach().add_(1);
  EXPECT_FALSE(test::close(critic_copy->value(keyed_batch()), before));
  EXPECT_TRUE(test::close(critic->value(keyed_batch()), before, 0));
}

TEST(Normalizer, StandardisesAndClipsEachFeature) {
  Normalizer normalizer(2, 3);
  const torch::Tensor x = torch::tensor({3.0, 15.0, -9.0, 100.0}).view({2, 2});
  EXPECT_TRUE(test::close(normalizer.forward(x / 100), x / 100));
  // The means become 2 and 20, and the deviations 1 and 10.
  normalizer.update(torch::tensor({1.0, 10.0}));
  normalizer.update(torch::tensor({3.0, 30.0}).view({1, 1, 2}));
  EXPECT_TRUE(test::close(normalizer.forward(x), {1, -0.5, -3, 3}));
  EXPECT_TRUE(test::throws([&] { normalizer.forward(torch::ones({2, 1})); }, {"2 feat", "[2, 1]"}));
  EXPECT_TRUE(test::throws([&] { normalizer.update(torch::ones({4})); }, {"2 feat", "[4]"}));
}

TEST(Normalizer, OnlyUpdateChangesTheStatisticsAndCopiesCarryThem) {
  const auto trained = std::make_shared<Normalizer>(1);
  trained->update(torch::tensor({1.0, 3.0}).view({2, 1}));
  trained->forward(torch::full({8, 1}, 100.0));

  const test::TempDir folder;
  const auto path = folder / "normalizer.safetensors";
  save_safetensors(path, {.tensors = state_dict(*keyed(trained, {"a"}, {"y"}))});
  const auto loaded = std::make_shared<Normalizer>(1);
  load_state_dict(*keyed(loaded, {"a"}, {"y"}), load_safetensors(path).tensors);

  for (const auto& normalizer : {trained, loaded, clone(trained)}) {
    EXPECT_EQ(normalizer->stats().count(), 2);
    EXPECT_EQ(normalizer->stats().mean(0), 2.0);
    EXPECT_TRUE(test::close(normalizer->forward(torch::full({1}, 2.0)), {0}));
    normalizer->update(torch::full({1}, 5.0));
    EXPECT_TRUE(test::close(normalizer->mean(), {3}));
  }
}

}  // namespace
}  // namespace wick
