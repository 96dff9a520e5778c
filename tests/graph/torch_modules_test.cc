// LibTorch's own layers inside a compiled loss.
#include <tests/graph/formula_loss.h>

namespace wick {
namespace {

namespace nn = torch::nn;

/// A loss of what `run` makes of the layer and of features [8, 3].
template <class Layer, class Run>
std::shared_ptr<LossModule> loss_around(Layer layer, Run run) {
  auto loss = std::make_shared<test::FormulaLoss>(
      [=](test::FormulaLoss& self, const TensorDict& batch) mutable -> TensorDict {
        const torch::Tensor output = run(layer, self.scaled(batch));
        return {{"loss", (output - 0.5).tanh().mean()}, {"output", output.detach()}};
      });
  loss->register_module("layer", layer.ptr());
  loss->compile();
  return loss;
}

template <class... Layers>
std::shared_ptr<LossModule> loss_of_layers(Layers... layers) {
  return loss_around(nn::Sequential(std::move(layers)...),
                     [](nn::Sequential& all, const torch::Tensor& x) { return all->forward(x); });
}

TEST(PlannedTorchModules, MatchAutogradInResultsStatisticsAndDraws) {
  struct Case {
    const char* name;
    std::function<std::shared_ptr<LossModule>()> make;
  };
  const auto unroll = [](auto& layer, const torch::Tensor& x) {
    return std::get<0>(layer->forward(x.view({4, 2, 3})));
  };
  const std::vector<Case> cases = {
      {"Sequential",
       [] { return loss_of_layers(nn::Linear(3, 17), nn::Tanh(), nn::Linear(17, 2)); }},
      {"ReLU in place", [] { return loss_of_layers(nn::Linear(3, 5), nn::ReLU(true)); }},
      {"LayerNorm",
       [] { return loss_of_layers(nn::Linear(3, 5), nn::LayerNorm(std::vector<int64_t>(1, 5))); }},
      {"BatchNorm1d", [] { return loss_of_layers(nn::Linear(3, 5), nn::BatchNorm1d(5)); }},
      {"Dropout", [] { return loss_of_layers(nn::Linear(3, 9), nn::Dropout(0.3), nn::SiLU()); }},
      {"Conv2d",
       [] {
         return loss_of_layers(nn::Linear(3, 50), nn::Unflatten(1, std::vector<int64_t>{2, 5, 5}),
                               nn::Conv2d(2, 4, 3), nn::Tanh(), nn::Flatten(), nn::Linear(36, 2));
       }},
      {"GRU", [&] { return loss_around(nn::GRU(3, 5), unroll); }},
      {"LSTM", [&] { return loss_around(nn::LSTM(3, 5), unroll); }},
  };
  for (const Case& c : cases) EXPECT_TRUE(test::twins_agree(c.make, /*planned=*/true)) << c.name;
}

TEST(PlannedTorchModules, OneLayerMayChangeItsModeAlone) {
  Rng rng(1);
  nn::BatchNorm1d norm(3);
  const auto loss = loss_of_layers(norm);
  for (int call = 0; call < test::kCallsToSettle; ++call) loss->backward(test::xy_batch(rng));
  const torch::Tensor mean = norm->running_mean.clone();

  norm->eval();
  EXPECT_TRUE(test::plan_matches_autograd(*loss, test::xy_batch(rng)));
  EXPECT_TRUE(norm->running_mean.equal(mean));

  norm->train();
  loss->backward(test::xy_batch(rng));
  EXPECT_FALSE(norm->running_mean.equal(mean));
  EXPECT_EQ(norm->num_batches_tracked.item<int64_t>(), test::kCallsToSettle + 1);
}

}  // namespace
}  // namespace wick
