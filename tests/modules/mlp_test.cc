#include <wick/modules/mlp.h>

#include <tests/support/testing.h>

#include <cmath>

namespace wick {
namespace {

using MlpResults = std::vector<torch::Tensor>;

std::shared_ptr<MLP> small_mlp(Activation activation = Activation::kTanh, bool last = false) {
  Rng rng(1);
  return mlp(
      {.in = 5, .out = 3, .hidden = {17, 8}, .activation = activation, .activate_last = last}, rng);
}

torch::Tensor mlp_input(const std::vector<int64_t>& shape) {
  Rng rng(2);
  return normal(0.0, 1.0, shape, rng).set_requires_grad(true);
}

/// A loss in which every element has a different weight.
torch::Tensor uneven_sum(const torch::Tensor& y) {
  return (y * torch::arange(y.numel(), torch::kFloat).cos().view(y.sizes())).sum();
}

/// The output, then the gradients of the trainable parameters and of the input.
MlpResults output_and_gradients(const MLP& net, const torch::Tensor& x) {
  MlpResults leaves = unique_parameters(net);
  leaves.push_back(x);
  std::erase_if(leaves, [](const torch::Tensor& leaf) { return !leaf.requires_grad(); });
  const torch::Tensor y = net.forward(x);
  MlpResults results = torch::autograd::grad({uneven_sum(y)}, leaves);
  results.insert(results.begin(), y);
  return results;
}

void expect_gears_agree(const std::function<MlpResults()>& run) {
  const MlpResults fused = run();
  const FastPathScope slow(false);
  const MlpResults reference = run();
  ASSERT_EQ(fused.size(), reference.size());
  for (size_t i = 0; i < fused.size(); ++i) {
    EXPECT_TRUE(test::close(fused[i], reference[i], 1e-4)) << "result " << i;
  }
}

TEST(MLP, EachActivationMatchesLibTorch) {
  using Peer = torch::Tensor (*)(const torch::Tensor&);
  struct Case {
    Activation activation;
    Peer peer;
  };
  const std::vector<Case> cases = {
      {Activation::kTanh, [](const torch::Tensor& x) { return torch::tanh(x); }},
      {Activation::kRelu, [](const torch::Tensor& x) { return torch::relu(x); }},
      {Activation::kElu, [](const torch::Tensor& x) { return torch::elu(x); }},
      {Activation::kSilu, [](const torch::Tensor& x) { return torch::silu(x); }},
      {Activation::kGelu, [](const torch::Tensor& x) { return torch::gelu(x); }},
  };
  const torch::Tensor x = mlp_input({7, 5});
  for (const Case& c : cases) {
    for (const bool last : {false, true}) {
      SCOPED_TRACE(c10::str("activation ", static_cast<int>(c.activation), ", last ", last));
      const auto net = small_mlp(c.activation, last);
      torch::Tensor expected = x;
      for (const auto& layer : net->layers()) {
        expected = torch::linear(expected, layer->weight(), layer->bias());
        if (last || layer != net->layers().back()) expected = c.peer(expected);
      }
      EXPECT_TRUE(test::close(net->forward(x), expected));
      expect_gears_agree([&] { return output_and_gradients(*net, x); });
      const torch::NoGradGuard no_grad;
      EXPECT_TRUE(test::close(net->forward(x), expected));
    }
  }
}

TEST(MLP, FusedEqualsReferenceForAnyBatchShape) {
  const auto net = small_mlp();
  const std::vector<std::vector<int64_t>> shapes = {{5},      {1, 5},   {0, 5},
                                                    {257, 5}, {700, 5}, {2, 3, 4, 5}};
  for (const int threads : {1, 3}) {
    const ThreadScope scope(threads);
    for (const auto& shape : shapes) {
      SCOPED_TRACE(c10::str(c10::IntArrayRef(shape), " on ", threads, " threads"));
      const torch::Tensor x = mlp_input(shape);
      expect_gears_agree([&] { return output_and_gradients(*net, x); });
    }
  }
}

TEST(MLP, TakesNonContiguousInput) {
  const auto net = small_mlp();
  expect_gears_agree([&] { return output_and_gradients(*net, mlp_input({5, 9}).t()); });
  expect_gears_agree([&] { return output_and_gradients(*net, mlp_input({4, 8}).slice(1, 2, 7)); });
  expect_gears_agree([&] { return output_and_gradients(*net, mlp_input({5}).expand({6, 5})); });
}

TEST(MLP, IsOneAutogradNodeOnTheFastPathOnly) {
  const auto net = small_mlp();
  const auto parameters_on_last_node = [&] {
    const torch::Tensor y = net->forward(torch::ones({2, 5}));
    int count = 0;
    for (const auto& edge : y.grad_fn()->next_edges()) {
      if (edge.is_valid() && edge.function->name().ends_with("AccumulateGrad")) ++count;
    }
    return count;
  };
  EXPECT_EQ(parameters_on_last_node(), 6);
  const FastPathScope slow(false);
  EXPECT_LT(parameters_on_last_node(), 6);
}

TEST(MLP, RunsHooksOnItsParameters) {
  const auto net = small_mlp();
  const torch::Tensor x = mlp_input({4, 5}), weight = net->layers()[0]->weight();
  const torch::Tensor plain = output_and_gradients(*net, x)[1];
  int calls = 0;
  weight.register_hook([&](const torch::Tensor& grad) {
    ++calls;
    return grad * 2;
  });
  uneven_sum(net->forward(x)).backward();
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(test::close(weight.grad(), plain * 2));
}

TEST(MLP, FrozenParametersGetNoGradientAndPassTheRestOn) {
  const auto net = small_mlp();
  const torch::Tensor x = mlp_input({4, 5});
  for (const torch::Tensor& parameter : net->parameters()) {
    const FreezeScope frozen(MlpResults{parameter});
    expect_gears_agree([&] { return output_and_gradients(*net, x); });
    expect_gears_agree([&] { return output_and_gradients(*net, x.detach()); });
  }
  torch::Tensor loss;
  {
    const FreezeScope frozen(net->parameters());
    loss = uneven_sum(net->forward(x));
  }
  loss.backward();
  EXPECT_TRUE(test::close(x.grad(), output_and_gradients(*net, x).back()));
  for (const torch::Tensor& parameter : net->parameters()) EXPECT_FALSE(parameter.grad().defined());
}

TEST(MLP, TiedLayersSumTheirGradients) {
  // With w = 2, b = 1 and x = 3: y = w (w x + b) + b = 15, dy/dw = 2 w x + b, dy/db = w + 1.
  const auto layer = std::make_shared<Linear>(torch::full({1, 1}, 2.0), torch::ones({1}));
  const MLP net(std::vector<std::shared_ptr<Linear>>(2, layer), Activation::kRelu);
  const torch::Tensor y = net.forward(torch::full({1, 1}, 3.0));
  y.sum().backward();
  EXPECT_TRUE(test::close(y, {15}));
  EXPECT_TRUE(test::close(layer->weight().grad(), {13}));
  EXPECT_TRUE(test::close(layer->bias().grad(), {3}));
}

TEST(MLP, HasSecondDerivatives) {
  Rng rng(3);
  const auto layer = std::make_shared<Linear>(5, 5, rng);
  const auto tied =
      std::make_shared<MLP>(std::vector<std::shared_ptr<Linear>>(2, layer), Activation::kTanh);
  const torch::Tensor x = mlp_input({4, 5});
  for (const auto& net : {small_mlp(), small_mlp(Activation::kElu, true), tied}) {
    const MlpResults leaves = {x, net->layers()[0]->weight()};
    expect_gears_agree([&] {
      const torch::Tensor loss = net->forward(x).square().sum();
      const MlpResults first = torch::autograd::grad({loss}, leaves, {}, true, true);
      return torch::autograd::grad({first[0].square().sum() + first[1].square().sum()}, leaves);
    });
  }
}

TEST(MLP, EachForwardPassKeepsItsOwnActivations) {
  const auto net = small_mlp();
  const torch::Tensor a = mlp_input({4, 5}), b = mlp_input({9, 5}) + 1;
  expect_gears_agree([&] {
    const torch::Tensor loss = uneven_sum(net->forward(a)) + net->forward(b).sum();
    const MlpResults once = torch::autograd::grad({loss}, net->parameters(), {}, true);
    MlpResults both = torch::autograd::grad({loss}, net->parameters());
    both.insert(both.end(), once.begin(), once.end());
    return both;
  });
}

TEST(MLP, ChangingAWeightBeforeBackwardIsAnError) {
  const auto net = small_mlp();
  const torch::Tensor loss = net->forward(mlp_input({4, 5})).sum();
  net->layers()[1]->weight().detach().add_(1);
  EXPECT_TRUE(test::throws([&] { loss.backward(); }, {"modified by an inplace operation"}));
}

TEST(MLP, SeesWeightsChangedFromOutside) {
  Rng rng;
  const auto net = mlp({.in = 2, .out = 1, .hidden = {}}, rng);
  const torch::Tensor x = torch::ones({1, 2});
  net->forward(x);
  net->layers()[0]->weight().set_data(torch::tensor({1.0, 2.0}).view({1, 2}));
  net->layers()[0]->bias().set_data(torch::full({1}, 3.0));
  EXPECT_TRUE(test::close(net->forward(x), {6}));

  torch::optim::SGD sgd(net->parameters(), torch::optim::SGDOptions(0.5));
  net->forward(x).sum().backward();
  sgd.step();
  EXPECT_TRUE(test::close(net->forward(x), {4.5}));
}

TEST(MLP, NamesItsParametersAsPyTorchWould) {
  const torch::nn::Sequential peer(torch::nn::Linear(5, 17), torch::nn::Tanh(),
                                   torch::nn::Linear(17, 8), torch::nn::Tanh(),
                                   torch::nn::Linear(8, 3));
  EXPECT_EQ(small_mlp()->named_parameters().keys(), peer->named_parameters().keys());
}

TEST(MLP, OrthogonalLayersHaveTheirGains) {
  Rng rng;
  const auto net =
      mlp({.in = 3, .out = 2, .hidden = {8}, .init = Init::kOrthogonal, .output_gain = 0.5}, rng);
  const torch::Tensor tall = net->layers()[0]->weight(), wide = net->layers()[1]->weight();
  EXPECT_TRUE(test::close(tall.t().mm(tall), 2 * torch::eye(3)));
  EXPECT_TRUE(test::close(wide.mm(wide.t()), 0.25 * torch::eye(2)));
  EXPECT_TRUE(test::close(net->layers()[0]->bias(), torch::zeros({8})));
}

TEST(MLP, UniformLayersFillPyTorchsRange) {
  Rng rng;
  const Linear layer(100, 50, rng);
  EXPECT_NEAR(layer.weight().min().item<double>(), -0.1, 1e-3);
  EXPECT_NEAR(layer.weight().max().item<double>(), 0.1, 1e-3);
}

TEST(MLP, LeavesTheGlobalGeneratorAlone) {
  torch::manual_seed(7);
  const torch::Tensor expected = torch::rand({4});
  torch::manual_seed(7);
  Rng rng;
  for (const Init init : {Init::kUniform, Init::kOrthogonal}) {
    clone(mlp({.in = 3, .out = 2, .init = init}, rng));
  }
  EXPECT_TRUE(test::close(torch::rand({4}), expected, 0));
}

TEST(MLP, RefusesWrongSizes) {
  Rng rng;
  EXPECT_TRUE(test::throws([] { small_mlp()->forward(torch::ones({2, 4})); }, {"5", "[2, 4]"}));
  EXPECT_TRUE(test::throws([&] { mlp({.out = 2}, rng); }, {"positive sizes"}));
}

}  // namespace
}  // namespace wick
