#include <tests/objectives/hand_problems.h>
#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/modules/normalizer.h>
#include <wick/objectives/dqn.h>

namespace wick {
namespace {

/// Batch norm, a layer that gives 1 until its weight changes, and dropout.
struct RestlessLayers {
  void build(torch::nn::Module& owner) {
    norm = owner.register_module("norm", torch::nn::BatchNorm1d(1));
    linear = owner.register_module("linear", torch::nn::Linear(1, 1));
    dropout = owner.register_module("dropout", torch::nn::Dropout(0.5));
    hand::overwrite(linear->weight, 0);
    hand::overwrite(linear->bias, 1);
  }
  torch::Tensor forward(const torch::Tensor& x) {
    return dropout->forward(linear->forward(norm->forward(x)));
  }

  torch::nn::BatchNorm1d norm{nullptr};
  torch::nn::Linear linear{nullptr};
  torch::nn::Dropout dropout{nullptr};
};

struct CloneableRestlessNet : torch::nn::Cloneable<CloneableRestlessNet>, RestlessLayers {
  CloneableRestlessNet() { build(*this); }
  void reset() override { build(*this); }
};

struct PlainRestlessNet : torch::nn::Module, RestlessLayers {
  PlainRestlessNet() { build(*this); }
};

/// A user's own loss, with a target of any network.
template <class M>
class TargetOwner final : public LossModule {
 public:
  TargetOwner(std::shared_ptr<M> network, const TargetRule& rule)
      : online(register_module("q", std::move(network))), target(register_target(online, rule)) {}
  template <class Factory>
  TargetOwner(std::shared_ptr<M> network, const TargetRule& rule, Factory make)
      : online(register_module("q", std::move(network))),
        target(register_target(online, rule, make)) {}

  TensorDict forward(const TensorDict& batch) override {
    const torch::Tensor value = online->forward(batch.at("observation"));
    const torch::Tensor goal = target->forward(batch.at("observation"));
    return TensorDict().set("loss", (value - goal).square().sum()).set("target", goal);
  }

  std::shared_ptr<M> online, target;
};

template <class M>
void expect_a_still_target(TargetOwner<M>& loss) {
  EXPECT_TRUE(loss.named_children().contains("target_q"));
  hand::overwrite(loss.online->linear->weight, 1);
  hand::overwrite(loss.online->norm->running_mean, 5);
  loss.train();
  EXPECT_TRUE(loss.online->is_training());

  // The mean of these is 5, so the online running mean stays.
  TensorDict batch = hand::transitions({0, 0, 0, 0});
  batch.set("observation", hand::column({3, 4, 6, 7}));
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(loss.backward(batch).at("target").equal(torch::ones({4, 1})));
  }
  EXPECT_TRUE(test::close(loss.target->linear->weight, {0.0}, 0));
  EXPECT_TRUE(test::close(loss.target->norm->running_mean, {0.0}, 0));
  EXPECT_FALSE(loss.target->linear->weight.grad().defined());

  loss.after_update(TensorDict());
  EXPECT_TRUE(test::close(loss.target->linear->weight, {1.0}, 0));
  EXPECT_TRUE(test::close(loss.target->norm->running_mean, {5.0}));
  EXPECT_TRUE(test::close(loss.target->norm->num_batches_tracked, {2.0}, 0));
}

TEST(Targets, ACloneStaysStillUntilItIsUpdated) {
  TargetOwner<CloneableRestlessNet> loss(std::make_shared<CloneableRestlessNet>(), TargetRule());
  expect_a_still_target(loss);
}

TEST(Targets, AFactorysCopyStaysStillUntilItIsUpdated) {
  const auto make = [] { return std::make_shared<PlainRestlessNet>(); };
  TargetOwner<PlainRestlessNet> loss(make(), TargetRule(), make);
  expect_a_still_target(loss);
}

TEST(Targets, AFactoryMustBuildANewNetworkOfTheSameShape) {
  const auto network = hand::constant({0});
  const auto same = [&] { return std::shared_ptr<MLP>(network); };
  const auto wider = [] { return hand::constant({0, 0}); };
  EXPECT_TRUE(test::throws([&] { const TargetOwner<MLP> loss(network, TargetRule(), same); },
                           {"new module"}));
  EXPECT_TRUE(test::throws([&] { const TargetOwner<MLP> loss(network, TargetRule(), wider); },
                           {"other tensors"}));
}

/// The online value goes from 0 to 1. `expected` is the target's after each update.
void expect_target_path(const TargetRule& rule, const std::vector<double>& expected) {
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    const FastPathScope scope(gear != Gear::kReference);
    const auto network = hand::constant({0});
    DQNLoss loss(q_actor(network), {.gamma = 1, .target = rule});
    hand::overwrite(hand::bias_of(*network), 1);
    TensorDict terms = test::run_in_gear(loss, hand::transitions({0}), gear);
    for (const double value : expected) {
      loss.after_update(terms);
      EXPECT_TRUE(test::close(hand::child_parameters(loss, "target_value").back(), {value}));
      terms = test::run_in_gear(loss, hand::transitions({0}), gear);
      EXPECT_TRUE(test::close(terms.at("loss"), {(1 - value) * (1 - value)}));
    }
    loss.sync_targets();
    EXPECT_TRUE(test::close(hand::child_parameters(loss, "target_value").back(), {1.0}, 0));
  }
}

TEST(Targets, SoftUpdatesMoveAShareOfTheWay) {
  expect_target_path({.tau = 0.25, .period = 1}, {0.25, 0.4375, 0.578125});
  expect_target_path({.tau = 0.25, .period = 2}, {0, 0.25, 0.25, 0.4375});
}

TEST(Targets, HardUpdatesWaitForTheirPeriod) {
  expect_target_path({.tau = 1, .period = 3}, {0, 0, 1, 1});
}

TEST(Targets, RefuseImpossibleRules) {
  for (const TargetRule& rule : {TargetRule{0, 1}, TargetRule{1.5, 1}, TargetRule{1, 0}}) {
    EXPECT_TRUE(test::throws([&] { const TargetOwner<MLP> loss(hand::constant({0}), rule); },
                             {rule.period == 0 ? "target.period" : "target.tau"}));
  }
}

std::shared_ptr<MLP> two_tied_layers() {
  const torch::Tensor weight = torch::zeros({2, 2});
  std::vector<std::shared_ptr<Linear>> layers(2);
  for (auto& layer : layers) layer = std::make_shared<Linear>(weight, torch::zeros({2}));
  return std::make_shared<MLP>(std::move(layers), Activation::kTanh);
}

TEST(Targets, TiedWeightsStayTied) {
  const TargetRule rule{.tau = 0.25};
  for (const torch::Dtype dtype : {torch::kFloat, torch::kDouble}) {
    TargetOwner<MLP> cloned(two_tied_layers(), rule);
    TargetOwner<MLP> built(two_tied_layers(), rule, two_tied_layers);
    for (TargetOwner<MLP>* loss : {&cloned, &built}) {
      loss->to(dtype);
      hand::overwrite(hand::weight_of(*loss->online), 1);
      loss->after_update(TensorDict());
      const torch::Tensor first = loss->target->layers().front()->weight();
      EXPECT_EQ(first.scalar_type(), dtype);
      EXPECT_EQ(first.data_ptr(), hand::weight_of(*loss->target).data_ptr());
      // Moved once for each layer, it would be 0.4375.
      EXPECT_TRUE(test::close(first, {0.25, 0.25, 0.25, 0.25}));
    }
  }
}

TEST(Targets, ShareTheNormalizer) {
  const auto normalizer = std::make_shared<Normalizer>(1);
  const auto network = sequence({keyed(normalizer, {"observation"}, {"normalized"}),
                                 keyed(hand::affine({1}, {0}), {"normalized"}, {"output"})});
  DQNLoss loss(q_actor(network), {.gamma = 1});
  normalizer->update(hand::column({2, 6}));
  // At the mean both networks give 0. With the old statistics the target would give 4.
  TensorDict batch = hand::transitions({3});
  batch.set("observation", hand::column({4})).set("next.observation", hand::column({4}));
  for (const Gear gear : test::kGears) {
    EXPECT_TRUE(test::close(test::run_in_gear(loss, batch, gear).at("loss"), {9.0}, 1e-3))
        << test::gear_name(gear);
  }
}

TEST(Targets, AreSavedButNotTrained) {
  const DQNOptions options{.target = {.tau = 0.5, .period = 2}};
  const auto network = hand::constant({2});
  DQNLoss saved(q_actor(network), options), loaded(q_actor(hand::constant({0})), options);
  const std::vector<torch::Tensor> trained = saved.trainable_parameters();
  ASSERT_EQ(trained.size(), 2U);
  EXPECT_TRUE(trained[0].is_same(hand::weight_of(*network)));
  EXPECT_TRUE(trained[1].is_same(hand::bias_of(*network)));

  hand::overwrite(hand::bias_of(*network), 4);
  saved.after_update(TensorDict());
  load_state_dict(loaded, state_dict(saved));
  const torch::Tensor target = hand::child_parameters(loaded, "target_value").back();
  EXPECT_TRUE(test::close(target, {2.0}));
  EXPECT_FALSE(target.requires_grad());
  // The place in the period was saved too.
  loaded.after_update(TensorDict());
  EXPECT_TRUE(test::close(target, {3.0}));
}

}  // namespace
}  // namespace wick
