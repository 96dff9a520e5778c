#include <wick/objectives/loss_module.h>

#include <tests/support/gears.h>
#include <tests/support/testing.h>
#include <wick/modules/linear.h>

namespace wick {
namespace {

/// y = 2 x.
std::shared_ptr<Linear> doubling_layer(torch::Dtype dtype = torch::kFloat) {
  return std::make_shared<Linear>(torch::full({1, 1}, 2.0).to(dtype), torch::zeros({1}).to(dtype));
}

TensorDict one_and_three() {
  return TensorDict().set("x", torch::tensor({1.0, 3.0}).unsqueeze(-1)).with_batch_size({2});
}

/// loss_fit = scale · mean(y²), and loss_mean = mean(y).
class ScaledSquares final : public LossModule {
 public:
  explicit ScaledSquares(std::shared_ptr<Linear> layer, bool coefficient_first = false) {
    if (coefficient_first) scale_ = register_coefficient("scale", 0.5);
    layer_ = register_module("layer", std::move(layer));
    if (!coefficient_first) scale_ = register_coefficient("scale", 0.5);
  }

  TensorDict forward(const TensorDict& batch) override {
    const torch::Tensor y = layer_->forward(batch.at("x"));
    TensorDict terms;
    terms.set("loss_fit", scale_ * y.square().mean()).set("loss_mean", y.mean());
    terms.set("largest", y.detach().max()).set("draw", noise(batch, "y", y));
    return terms;
  }

 private:
  std::shared_ptr<Linear> layer_;
  torch::Tensor scale_;
};

torch::Tensor next_draw(ScaledSquares& loss) { return loss.forward(one_and_three()).at("draw"); }

TEST(LossModule, ACustomLossNeedsOnlyForward) {
  const auto layer = doubling_layer();
  ScaledSquares loss(layer);
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    const TensorDict terms = test::run_in_gear(loss, one_and_three(), gear);
    EXPECT_TRUE(test::close(total_loss(terms), {14.0}));
    EXPECT_TRUE(test::close(terms.at("largest"), {6.0}));
    EXPECT_TRUE(test::close(layer->weight().grad(), {12.0}));
    EXPECT_TRUE(test::close(layer->bias().grad(), {5.0}));
  }
  EXPECT_EQ(loss.last_gear().gear, Gear::kReference);
}

TEST(LossModule, BackwardAccumulatesAndDetaches) {
  const auto layer = doubling_layer();
  ScaledSquares loss(layer);
  loss.backward(one_and_three());
  EXPECT_FALSE(loss.backward(one_and_three()).at("loss_fit").requires_grad());
  EXPECT_TRUE(test::close(layer->weight().grad(), {24.0}));
}

TEST(LossModule, CoefficientsFollowTheParametersInAnyOrder) {
  for (const bool coefficient_first : {false, true}) {
    ScaledSquares loss(doubling_layer(torch::kDouble), coefficient_first);
    EXPECT_EQ(loss.coefficient("scale").scalar_type(), torch::kDouble);
    loss.set_coefficient("scale", 2);
    EXPECT_TRUE(
        test::close(loss.forward(one_and_three().to(torch::kDouble)).at("loss_fit"), {40.0}));
  }
}

TEST(LossModule, CoefficientsMoveWithTo) {
  ScaledSquares loss(doubling_layer());
  loss.to(torch::kDouble);
  EXPECT_EQ(loss.coefficient("scale").scalar_type(), torch::kDouble);
  loss.set_coefficient("scale", 2);
  const torch::Tensor fit = loss.forward(one_and_three().to(torch::kDouble)).at("loss_fit");
  EXPECT_EQ(fit.scalar_type(), torch::kDouble);
  EXPECT_TRUE(test::close(fit, {40.0}));
}

TEST(LossModule, SavesCoefficientsAndItsStream) {
  ScaledSquares saved(doubling_layer()), loaded(doubling_layer());
  saved.seed(7);
  saved.set_coefficient("scale", 2);
  const torch::Tensor first = next_draw(saved);
  load_state_dict(loaded, state_dict(saved));

  const torch::Tensor second = next_draw(saved);
  EXPECT_FALSE(second.equal(first));
  EXPECT_TRUE(next_draw(loaded).equal(second));
  EXPECT_TRUE(test::close(loaded.forward(one_and_three()).at("loss_fit"), {40.0}));
}

TEST(LossModule, PrefersNoiseFromTheBatch) {
  ScaledSquares loss(doubling_layer()), untouched(doubling_layer());
  TensorDict batch = one_and_three().set("noise.y", torch::tensor({4.0, 5.0}).unsqueeze(-1));
  EXPECT_TRUE(test::close(loss.forward(batch).at("draw"), {4, 5}));
  EXPECT_TRUE(next_draw(loss).equal(next_draw(untouched)));

  batch.set("noise.y", torch::zeros({2}));
  EXPECT_TRUE(test::throws([&] { loss.forward(batch); }, {"noise.y", "[2, 1]", "[2]"}));
}

TEST(LossModule, ListsTiedWeightsOnce) {
  const auto layer = doubling_layer();
  ScaledSquares loss(layer);
  const auto twin =
      loss.register_module("twin", std::make_shared<Linear>(layer->weight(), torch::zeros({1})));
  twin->bias().requires_grad_(false);
  EXPECT_EQ(loss.trainable_parameters().size(), 2U);
  EXPECT_EQ(loss.parameter_groups().at(0).parameters.size(), 2U);

  torch::optim::SGD optimizer(loss.trainable_parameters(), torch::optim::SGDOptions(0.1));
  loss.backward(one_and_three());
  optimizer.step();
  EXPECT_TRUE(test::close(twin->weight(), {0.8}));
}

TEST(LossModule, NamesWhatIsWrong) {
  ScaledSquares loss(doubling_layer());
  EXPECT_TRUE(test::throws([&] { loss.set_coefficient("scael", 1); }, {"scael", "scale"}));
  const TensorDict empty =
      TensorDict().set("x", torch::zeros({0, 1})).with_batch_size(std::vector<int64_t>{0});
  EXPECT_TRUE(test::throws([&] { loss.backward(empty); }, {"no steps"}));
  const TensorDict misnamed = TensorDict().set("error", torch::ones({}));
  EXPECT_TRUE(test::throws([&] { total_loss(misnamed); }, {"error", "\"loss\""}));
}

}  // namespace
}  // namespace wick
