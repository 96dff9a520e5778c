// The norms, and the networks that have them, against LibTorch's own layers.
#include <tests/graph/formula_loss.h>
#include <tests/kernels/every_instruction_set.h>
#include <wick/modules/detail/dropout.h>
#include <wick/wick.h>

namespace wick {
namespace {

namespace nn = torch::nn;

/// Applies a LibTorch layer to an image's channels, as if they came last.
struct OnChannelsImpl : nn::LayerNormImpl {
  explicit OnChannelsImpl(int64_t channels)
      : nn::LayerNormImpl(std::vector<int64_t>(1, channels)) {}
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): LibTorch's is not virtual.
  torch::Tensor forward(const torch::Tensor& x) {
    return nn::LayerNormImpl::forward(x.movedim(1, -1)).movedim(-1, 1);
  }
};

/// nn::Dropout, with the masks that an MLP draws.
struct OwnDropoutImpl : nn::Module {
  torch::Tensor forward(const torch::Tensor& x) {
    return is_training() ? detail::dropout(x, 0.25) : x;
  }
};

using Forward = std::function<torch::Tensor(const torch::Tensor&)>;

std::shared_ptr<LossModule> loss_through(const std::shared_ptr<nn::Module>& network,
                                         Forward forward) {
  auto loss = test::compiled_formula(
      [forward = std::move(forward)](test::FormulaLoss&, const TensorDict& batch) -> TensorDict {
        const torch::Tensor output = forward(batch.at("x"));
        return {{"loss", (output - 0.5).sin().mean()}, {"output", output.detach()}};
      });
  loss->register_module("network", network);
  return loss;
}

/// The peer gets the network's weights by their names. Then, in a plan on each instruction set, the
/// network gives its results, gradients and statistics, in training and in evaluation.
template <class Net>
void expect_same_as(const std::shared_ptr<Net>& original, const std::shared_ptr<nn::Module>& peer,
                    const Forward& peer_forward, c10::IntArrayRef shape) {
  Rng rng(1);
  for (const torch::Tensor& weight : original->parameters())
    weight.detach().add_(normal_like(weight, rng) / 10);
  const TensorDict batch({{"x", normal(0.0, 1.0, shape, rng)}}, {shape[0]});
  test::on_every_instruction_set([&] {
    const auto own = clone(original);
    const auto loss = loss_through(own, [own](const torch::Tensor& x) { return own->forward(x); });
    const auto peer_loss = loss_through(peer, peer_forward);
    load_state_dict(*peer_loss, state_dict(*loss));
    for (const bool is_training : {true, true, false}) {
      loss->train(is_training);
      peer_loss->train(is_training);
      torch::manual_seed(1);
      const NamedTensors expected = test::autograd_results(*peer_loss, batch);
      torch::manual_seed(1);
      EXPECT_TRUE(test::all_close(test::backward_results(*loss, batch), expected, 1e-4));
      EXPECT_TRUE(test::ran_a_plan(*loss));
      const auto theirs = peer->named_buffers();
      for (const auto& buffer : own->named_buffers())
        EXPECT_TRUE(test::close(buffer.value(), theirs[buffer.key()])) << buffer.key();
    }
  });
}

template <class Net>
void expect_same_as(const std::shared_ptr<Net>& own, nn::Sequential peer, c10::IntArrayRef shape) {
  expect_same_as(own, peer.ptr(), [&](const torch::Tensor& x) { return peer->forward(x); }, shape);
}

nn::LayerNorm torch_layer_norm(int64_t width) {
  return nn::LayerNorm(std::vector<int64_t>(1, width));
}

TEST(NormalisedMLP, EqualsItsSequential) {
  Rng rng(1);
  expect_same_as(mlp({.in = 5,
                      .out = 3,
                      .hidden = {19, 7},
                      .activation = Activation::kMish,
                      .norm = Norm::kLayer,
                      .dropout = 0.25},
                     rng),
                 nn::Sequential(nn::Linear(5, 19), OwnDropoutImpl(), torch_layer_norm(19),
                                nn::Mish(), nn::Linear(19, 7), OwnDropoutImpl(),
                                torch_layer_norm(7), nn::Mish(), nn::Linear(7, 3)),
                 {11, 5});
  expect_same_as(mlp({.in = 5,
                      .out = 3,
                      .hidden = {19},
                      .activation = Activation::kElu,
                      .activate_last = true,
                      .norm = Norm::kBatch},
                     rng),
                 nn::Sequential(nn::Linear(5, 19), nn::BatchNorm1d(19), nn::ELU(),
                                nn::Linear(19, 3), nn::BatchNorm1d(3), nn::ELU()),
                 {11, 5});
}

TEST(NormalisedConvNet, EqualsItsSequential) {
  Rng rng(1);
  ConvNetOptions options{.shape = {3, 11, 9},
                         .channels = {17, 5},
                         .kernels = {3, 2},
                         .strides = {1, 2},
                         .features = 7,
                         .activation = Activation::kGelu,
                         .padding = {1, 0},
                         .pooling = {2, 1},
                         .norm = Norm::kLayer};
  const auto first = [] { return nn::Conv2d(nn::Conv2dOptions(3, 17, 3).padding(1)); };
  const auto second = [] { return nn::Conv2d(nn::Conv2dOptions(17, 5, 2).stride(2)); };
  expect_same_as(conv_net(options, rng),
                 nn::Sequential(first(), OnChannelsImpl(17), nn::GELU(), nn::MaxPool2d(2), second(),
                                OnChannelsImpl(5), nn::GELU(), nn::Flatten(), nn::Linear(20, 7),
                                torch_layer_norm(7), nn::GELU()),
                 {5, 3, 11, 9});
  options.norm = Norm::kBatch;
  expect_same_as(conv_net(options, rng),
                 nn::Sequential(first(), nn::BatchNorm2d(17), nn::GELU(), nn::MaxPool2d(2),
                                second(), nn::BatchNorm2d(5), nn::GELU(), nn::Flatten(),
                                nn::Linear(20, 7), nn::BatchNorm1d(7), nn::GELU()),
                 {5, 3, 11, 9});
}

TEST(ResidualMLP, EqualsThePapersBlocksInLibTorchsLayers) {
  const auto peer = std::make_shared<nn::Module>();
  auto first = peer->register_module("first", nn::Sequential(nn::Linear(5, 9)));
  auto norm = peer->register_module("norm0", torch_layer_norm(9));
  auto block = peer->register_module(
      "block0", nn::Sequential(nn::Linear(9, 36), nn::ReLU(), nn::Linear(36, 9)));
  auto last_norm = peer->register_module("last_norm", torch_layer_norm(9));
  auto last = peer->register_module("last", nn::Linear(9, 3));
  const auto forward = [&](const torch::Tensor& input) {
    const torch::Tensor x = first->forward(input);
    return last->forward(last_norm->forward(x + block->forward(norm->forward(x))));
  };
  Rng rng(1);
  expect_same_as(
      std::make_shared<ResidualMLP>(ResidualMLPOptions{.in = 5, .out = 3, .width = 9}, rng), peer,
      forward, {11, 5});
}

TEST(ImpalaNet, EqualsThePapersStageInLibTorchsLayers) {
  const auto peer = std::make_shared<nn::Module>();
  const auto stage = peer->register_module("stage0", std::make_shared<nn::Module>());
  std::vector<std::shared_ptr<nn::Conv2dImpl>> convs;
  for (const char* name : {"first", "inner0", "outer0", "inner1", "outer1"})
    convs.push_back(stage->register_module(
        name, nn::Conv2d(nn::Conv2dOptions(convs.empty() ? 2 : 9, 9, 3).padding(1))));
  auto last = peer->register_module("last", nn::Linear(9 * 4 * 3, 5));
  const auto forward = [&](const torch::Tensor& input) {
    torch::Tensor x = torch::max_pool2d(convs[0]->forward(input), 3, 2, 1);
    x = x + convs[2]->forward(convs[1]->forward(x.relu()).relu());
    x = x + convs[4]->forward(convs[3]->forward(x.relu()).relu());
    return last->forward(x.relu().flatten(1)).relu();
  };
  Rng rng(1);
  const ImpalaNetOptions options{.shape = {2, 7, 6}, .channels = {9}, .features = 5};
  expect_same_as(std::make_shared<ImpalaNet>(options, rng), peer, forward, {3, 2, 7, 6});
}

TEST(ImpalaNet, HasThePapersFifteenConvolutions) {
  Rng rng(1);
  const ImpalaNet net({.shape = {3, 64, 64}}, rng);
  const auto is_filter = [](const torch::Tensor& weight) { return weight.dim() == 4; };
  EXPECT_EQ(std::ranges::count_if(net.parameters(), is_filter), 15);
  EXPECT_EQ(net.named_parameters()["last.weight"].size(1), 32 * 8 * 8);
}

// The running statistics start at 0 and 1, so r is the batch's deviation and d its mean.
TEST(BatchRenorm, CorrectsTowardsTheRunningStatisticsWithinItsLimits) {
  struct Case {
    const char* name;
    double low, high;
    int64_t warmup_steps;
    double first, second;
  };
  constexpr Case kCases[] = {
      {"in its warm-up it is batch norm", 1, 5, 1, -1, 1},
      {"within the limits it is as in evaluation", 1, 5, 0, 1, 5},
      {"r is at most 3, and d at most 5", 2, 18, 0, -3 + 5, 3 + 5},
      {"r is at least 1/3", -0.25, 0.25, 0, -1.0 / 3, 1.0 / 3},
  };
  for (const Case& c : kCases) {
    SCOPED_TRACE(c.name);
    const BatchNorm norm(1, {.renormalize = true, .warmup_steps = c.warmup_steps});
    const torch::Tensor x = torch::tensor({c.low, c.high}).view({2, 1}).requires_grad_();
    const torch::Tensor y = norm.forward(x);
    EXPECT_TRUE(test::close(y, {c.first, c.second}, 1e-4));
    // Two rows are ±1 once standardised, whatever they were, and r and d have no gradient.
    y[0].backward();
    EXPECT_TRUE(test::close(x.grad(), {0, 0}, 1e-3));
  }
}

TEST(BatchRenorm, APlanFollowsItOutOfItsWarmUp) {
  const auto make = [] {
    const auto norm =
        std::make_shared<BatchNorm>(3, BatchNormOptions{.renormalize = true, .warmup_steps = 7});
    auto loss = test::compiled_formula([norm](test::FormulaLoss& self, const TensorDict& batch) {
      return test::only_loss((norm->forward(self.scaled(batch)) * batch.at("y")).sin().mean());
    });
    loss->register_module("norm", norm);
    return loss;
  };
  test::on_every_instruction_set([&] { EXPECT_TRUE(test::twins_agree(make, /*planned=*/true)); });
}

TEST(BatchNorm, UsesItsRunningStatisticsForALoneRow) {
  const BatchNorm norm(2);
  EXPECT_TRUE(test::close(norm.forward(torch::tensor({{3.0F, -2.0F}})), {3, -2}, 1e-4));
  EXPECT_TRUE(test::close(norm.batch_statistics()[1], {1, 1}));
}

TEST(ValueNorm, HasTheMomentsOfEveryMinibatchSoFar) {
  ValueNorm norm;
  for (const torch::Tensor& targets :
       {torch::tensor({100.0F, 104.0F}), torch::tensor({106.0F, 110.0F})}) {
    const torch::Tensor normalized = norm.normalize(targets);
    norm.update(normalized.mean(), normalized.square().mean());
  }
  // The mean is 105, and the variance (25 + 1 + 1 + 25) / 4.
  EXPECT_TRUE(
      test::close(norm.denormalize(torch::tensor({0.0F, 1.0F})), {105, 105 + std::sqrt(13.0)}));
}

}  // namespace
}  // namespace wick
