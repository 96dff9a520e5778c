// Which mode each part of a run gives to layers that have one.
#include <tests/support/testing.h>
#include <tests/support/thread_ranks.h>
#include <tests/support/toy_envs.h>
#include <wick/wick.h>

namespace wick {
namespace {

std::shared_ptr<MLP> moded_mlp(int64_t out, double dropout, Rng& rng) {
  return mlp({.in = 3, .out = out, .hidden = {8}, .norm = Norm::kBatch, .dropout = dropout}, rng);
}

int64_t batches_seen(const torch::nn::Module& network) {
  return network.named_buffers().back().value().item<int64_t>();
}

torch::Tensor as_deployed(MLP& network, const torch::Tensor& input) {
  const EvalScope scope(network);
  return network.forward(input);
}

TEST(Modes, CollectorsAndEstimatorsEvaluateAndOnlyTheLossTrains) {
  for (const bool fast : {true, false}) {
    const FastPathScope gear(fast);
    Rng rng(1);
    const auto logits = moded_mlp(3, 0.5, rng), values = moded_mlp(1, 0.5, rng);
    const auto actor = categorical_actor(logits);
    const auto critic = value_critic(values);
    TensorDict batch =
        Collector(make_envs<test::Wander>({.num_envs = 4}), actor, {.steps = 8}).collect();
    const torch::Tensor seen = batch.at("observation");
    const torch::Tensor log_probs = as_deployed(*logits, seen).log_softmax(-1);
    EXPECT_TRUE(test::close(batch.at("action_log_prob").flatten(),
                            log_probs.gather(-1, batch.at("action").view({4, 8, 1})).flatten()));

    // V-trace's ratios are 1 if it scores the actions as the collector did.
    const torch::Tensor corrected = VTrace(actor, critic)(batch).at("value_target");
    batch = GAE(critic, {.lambda = 1})(batch);
    EXPECT_TRUE(test::close(batch.at("state_value"), as_deployed(*values, seen)));
    EXPECT_TRUE(test::close(corrected, batch.at("value_target")));
    EXPECT_EQ(batches_seen(*logits) + batches_seen(*values), 0);

    ClipPPOLoss(actor, critic).backward(batch);
    EXPECT_EQ(batches_seen(*logits), 1);
    EXPECT_EQ(batches_seen(*values), 1);
  }
}

TensorDict wandered_steps(uint64_t seed) {
  return Collector(make_envs<test::Wander>({.num_envs = 4, .seed = seed}),
                   std::make_shared<RandomPolicy>(Spec::categorical(3)), {.steps = 8})
      .collect();
}

TEST(Modes, ATargetEvaluatesWithStatisticsThatFollowTheOnlineOnes) {
  Rng rng(1);
  DQNLoss loss(q_actor(moded_mlp(3, 0.5, rng)), {.target = {.tau = 0.25, .period = 1}});
  const TensorDict batch = wandered_steps(1);
  const torch::Tensor next = loss.q_target().bootstrap(batch).output;
  EXPECT_TRUE(loss.q_target().bootstrap(batch).output.equal(next));

  const TensorDict terms = loss.backward(batch);
  const NamedTensors state = state_dict(loss);
  const torch::Tensor online = state.at("value.network.2.running_mean");
  const torch::Tensor target = state.at("target_value.2.running_mean");
  EXPECT_GT(online.abs().max().item<float>(), 0);
  EXPECT_EQ(target.abs().max().item<float>(), 0);
  loss.after_update(terms);
  EXPECT_TRUE(test::close(target, online / 4));
}

TEST(Modes, RanksNormaliseByTheirOwnRowsAndAverageTheirStatistics) {
  const auto updated_mean = [](int rank) {
    Rng rng(1);
    const auto network = moded_mlp(3, 0, rng);
    Learner(std::make_shared<DQNLoss>(q_actor(network)), {}).update(wandered_steps(rank));
    return network->named_buffers()["1.running_mean"];
  };
  const torch::Tensor first = updated_mean(0), second = updated_mean(1);
  EXPECT_FALSE(test::close(first, second));
  EXPECT_TRUE(test::on_ranks(
      2, [&](int rank) { EXPECT_TRUE(test::close(updated_mean(rank), (first + second) / 2)); }));
}

}  // namespace
}  // namespace wick
