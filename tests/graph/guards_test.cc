// A plan is replayed only while it still describes the loss and its batch.
#include <tests/graph/formula_loss.h>
#include <wick/graph/detail/compiler.h>

namespace wick {
namespace {

using detail::graph::recordings;
using test::FormulaLoss;
using test::only_loss;
using test::plan_matches_autograd;

TensorDict guarded_terms(FormulaLoss& self, const TensorDict& batch) {
  torch::Tensor error = self.scaled(batch).tanh() - batch.at("y").to(torch::kFloat);
  if (batch.contains("bonus")) error = error + batch.at("bonus");
  if (!self.is_training()) error = 3 * error;
  return {{"loss", self.coefficient("scale") * error.square().mean()}, {"error", error.detach()}};
}

class PlanGuards : public testing::Test {
 protected:
  void SetUp() override {
    loss_.register_coefficient("scale", 0.5);
    loss_.compile();
    settle(loss_, batch_);
  }
  static void settle(LossModule& loss, const TensorDict& batch) {
    for (int call = 0; call < test::kCallsToSettle; ++call) loss.backward(batch);
    EXPECT_TRUE(test::ran_a_plan(loss));
  }
  TensorDict with(const Key& key, const torch::Tensor& leaf) const {
    return TensorDict(batch_).set(key, leaf);
  }

  Rng rng_{1};
  TensorDict batch_ = test::xy_batch(rng_);
  FormulaLoss loss_{guarded_terms};
};

TEST_F(PlanGuards, NewNumbersNeedNoNewPlan) {
  const int64_t before = recordings();
  for (int call = 0; call < 40; ++call) {
    loss_.weight.detach().add_(0.1);
    EXPECT_TRUE(plan_matches_autograd(loss_, test::xy_batch(rng_)));
  }
  EXPECT_EQ(recordings(), before);
}

TEST_F(PlanGuards, NoticeAnotherShape) {
  for (const int64_t rows : {9, 1, 3, 200, 8}) {
    EXPECT_TRUE(plan_matches_autograd(loss_, test::xy_batch(rng_, rows))) << rows << " rows";
  }
  EXPECT_TRUE(plan_matches_autograd(loss_, batch_.reshape({2, 4})));
  EXPECT_TRUE(plan_matches_autograd(loss_, with("y", torch::ones({8, 1}))));
}

TEST_F(PlanGuards, KeepAPlanForEachOfTwoShapes) {
  const TensorDict shorter = test::xy_batch(rng_, 5);
  loss_.backward(shorter);
  const int64_t before = recordings();
  for (int call = 0; call < 10; ++call) {
    EXPECT_TRUE(plan_matches_autograd(loss_, call % 2 == 0 ? batch_ : shorter));
  }
  EXPECT_EQ(recordings(), before);
}

TEST_F(PlanGuards, NoticeOtherKeys) {
  const torch::Tensor x = batch_.at("x"), y = batch_.at("y");
  EXPECT_TRUE(plan_matches_autograd(loss_, TensorDict({{"y", y}, {"x", x}}, {8})));
  EXPECT_TRUE(plan_matches_autograd(loss_, with("unread", torch::ones({8, 3}))));
  EXPECT_TRUE(plan_matches_autograd(loss_, with("bonus", torch::ones({8, 3}))));
  EXPECT_TRUE(plan_matches_autograd(loss_, batch_));
  EXPECT_TRUE(
      test::throws([&] { loss_.backward(TensorDict({{"x", x}, {"z", y}}, {8})); }, {"\"y\""}));
}

TEST_F(PlanGuards, NoticeAnotherType) {
  const torch::Tensor y = 3 * batch_.at("y");
  EXPECT_TRUE(plan_matches_autograd(loss_, with("y", y.to(torch::kLong))));
  EXPECT_TRUE(plan_matches_autograd(loss_, with("y", y > 0)));
  EXPECT_TRUE(test::matches_autograd(loss_, with("y", y.to(torch::kInt))));
  EXPECT_TRUE(test::matches_autograd(loss_, with("y", y.to(torch::kDouble))));
  loss_.to(torch::kDouble);
  EXPECT_TRUE(test::matches_autograd(loss_, batch_.to(torch::kDouble)));
  EXPECT_TRUE(test::ran_uncompiled(loss_));
}

TEST_F(PlanGuards, NoticeOtherStrides) {
  const torch::Tensor wide = wick::normal(0.0, 1.0, {16, 8}, rng_);
  for (const torch::Tensor& x :
       {wide.slice(0, 0, 3).t(), wide.slice(0, 0, 16, 2).slice(1, 1, 7, 2),
        wide.flatten().slice(0, 5, 29).view({8, 3}), wide[0].slice(0, 0, 3).expand({8, 3})}) {
    EXPECT_TRUE(plan_matches_autograd(loss_, with("x", x))) << x.strides();
  }
}

TEST_F(PlanGuards, NoticeInputsThatNoLongerShareMemory) {
  const torch::Tensor steps = wick::normal(0.0, 1.0, {10, 3}, rng_);
  const auto shifted = [&](int64_t by) {
    return with("x", steps.narrow(0, 0, 8)).set("y", steps.narrow(0, by, 8));
  };
  for (const int64_t recorded : {0, 1}) {
    FormulaLoss loss(guarded_terms);
    loss.register_coefficient("scale", 1);
    loss.compile();
    settle(loss, shifted(recorded));
    EXPECT_TRUE(plan_matches_autograd(loss, shifted(2)));
    EXPECT_TRUE(plan_matches_autograd(loss, batch_));
  }
  EXPECT_TRUE(plan_matches_autograd(loss_, with("y", batch_.at("x"))));
}

TEST_F(PlanGuards, ACoefficientIsReadAtEachCall) {
  const int64_t before = recordings();
  for (const double scale : {2.0, 0.0, 1.0, -0.25}) {
    loss_.set_coefficient("scale", scale);
    EXPECT_TRUE(plan_matches_autograd(loss_, batch_)) << scale;
  }
  EXPECT_EQ(recordings(), before);
}

TEST_F(PlanGuards, NoticeTheTrainingMode) {
  for (const bool training : {false, true}) {
    loss_.train(training);
    EXPECT_TRUE(plan_matches_autograd(loss_, batch_)) << training;
  }
}

TEST_F(PlanGuards, NoticeAHook) {
  const unsigned hook = loss_.weight.register_hook(
      [](const torch::Tensor& gradient) { return torch::full_like(gradient, 7); });
  test::backward_results(loss_, batch_);
  EXPECT_TRUE(test::ran_uncompiled(loss_, "hook"));
  EXPECT_TRUE(test::close(loss_.weight.grad(), {7, 7, 7}));
  loss_.weight.remove_hook(hook);
  EXPECT_TRUE(test::matches_autograd(loss_, batch_));
}

TEST_F(PlanGuards, NoticeAnInputThatNeedsAGradient) {
  const torch::Tensor x = batch_.at("x").requires_grad_();
  test::autograd_results(loss_, batch_);
  const torch::Tensor expected = x.grad().clone();
  x.mutable_grad().reset();
  loss_.backward(batch_);
  EXPECT_TRUE(test::ran_uncompiled(loss_));
  EXPECT_TRUE(test::close(x.grad(), expected));
}

TEST_F(PlanGuards, EitherSwitchTurnsPlansOff) {
  {
    const FastPathScope off(false);
    loss_.backward(batch_);
    EXPECT_EQ(loss_.last_gear().gear, Gear::kReference);
  }
  loss_.compile(false);
  EXPECT_TRUE(test::matches_autograd(loss_, batch_));
  EXPECT_TRUE(test::ran_uncompiled(loss_));
  loss_.compile();
  EXPECT_TRUE(plan_matches_autograd(loss_, batch_));
}

TEST_F(PlanGuards, GradientsAddToThoseThatAreThere) {
  test::autograd_results(loss_, batch_);
  const torch::Tensor once = loss_.weight.grad().clone();
  for (int calls = 2; calls < 20; ++calls) {
    loss_.backward(batch_);
    EXPECT_TRUE(test::close(loss_.weight.grad(), calls * once, 1e-4)) << calls;
  }
  loss_.zero_grad(/*set_to_none=*/false);
  loss_.backward(batch_);
  EXPECT_TRUE(test::close(loss_.weight.grad(), once, 1e-4));
  EXPECT_TRUE(test::ran_a_plan(loss_));
}

TEST_F(PlanGuards, ALaterCallLeavesKeptResultsAlone) {
  loss_.zero_grad();
  const TensorDict kept = loss_.backward(batch_), copy = kept.clone();
  const torch::Tensor gradient = loss_.weight.grad(), gradient_copy = gradient.clone();
  for (int call = 0; call < 3; ++call) {
    EXPECT_TRUE(plan_matches_autograd(loss_, test::xy_batch(rng_)));
  }
  for (const auto& [key, term] : kept) {
    EXPECT_TRUE(term.equal(copy.at(key))) << key;
    EXPECT_FALSE(term.requires_grad()) << key;
  }
  EXPECT_TRUE(gradient.equal(gradient_copy));
}

class PlanParameters : public PlanGuards {
 protected:
  void SetUp() override {
    layered_.register_module("layer", layer_);
    layered_.compile();
    settle(layered_, batch_);
  }

  torch::nn::Linear layer_{3, 2};
  FormulaLoss layered_{[this](FormulaLoss& self, const TensorDict& batch) {
    return only_loss(layer_(self.scaled(batch)).square().mean());
  }};
};

TEST_F(PlanParameters, MayBeFrozenAndThawed) {
  for (const torch::Tensor& parameter : layered_.parameters()) {
    parameter.requires_grad_(false);
    EXPECT_TRUE(plan_matches_autograd(layered_, batch_));
    EXPECT_FALSE(parameter.grad().defined());
    parameter.requires_grad_(true);
    EXPECT_TRUE(plan_matches_autograd(layered_, batch_));
  }
}

TEST_F(PlanParameters, MayBeGivenOtherData) {
  layer_->weight.set_data(wick::normal(0.0, 1.0, {2, 3}, rng_));
  EXPECT_TRUE(plan_matches_autograd(layered_, batch_));
  layer_->weight.set_data(wick::normal(0.0, 1.0, {3, 2}, rng_).t());
  EXPECT_TRUE(test::matches_autograd(layered_, batch_));
}

TEST_F(PlanParameters, MayBeReplacedByAssignment) {
  layer_->weight = wick::normal(0.0, 1.0, {2, 3}, rng_).requires_grad_();
  const NamedTensors expected = test::autograd_results(layered_, batch_);
  const torch::Tensor gradient = layer_->weight.grad().clone();
  layer_->weight.mutable_grad().reset();
  EXPECT_TRUE(test::all_close(test::backward_results(layered_, batch_), expected, 1e-4));
  EXPECT_TRUE(test::close(layer_->weight.grad(), gradient, 1e-4));
}

TEST_F(PlanParameters, MayBeReplacedWithTheirModule) {
  for (const int64_t outputs : {2, 5}) {
    layer_ = layered_.replace_module("layer", torch::nn::Linear(3, outputs));
    EXPECT_TRUE(test::matches_autograd(layered_, batch_)) << outputs;
    layered_.compile();
    settle(layered_, batch_);
  }
}

}  // namespace
}  // namespace wick
