#include <wick/optim/optimizers.h>

#include <tests/support/testing.h>
#include <wick/core/random.h>
#include <wick/modules/linear.h>

#include <cmath>
#include <limits>
#include <tuple>

namespace wick {
namespace {

using Weights = std::vector<torch::Tensor>;

/// The same numbers on every call. The last tensor is not contiguous if `strided`.
Weights starting_weights(bool strided = false) {
  Rng rng(1);
  Weights weights = {wick::normal(0.0, 1.0, {5, 7}, rng), wick::normal(0.0, 1.0, {3}, rng),
                     wick::normal(0.0, 1.0, rng), wick::normal(0.0, 1.0, {4, 2}, rng)};
  if (strided) weights.back() = weights.back().t().detach();
  for (const torch::Tensor& weight : weights) weight.set_requires_grad(true);
  return weights;
}

Weights lone_weight(double value) {
  return Weights(1, torch::full({1}, value, torch::requires_grad()));
}

void step_with_gradient(Optimizer& optimizer, double grad) {
  for (const torch::Tensor& weight : optimizer.parameters()) {
    weight.mutable_grad() = torch::full_like(weight, grad);
  }
  optimizer.step();
}

/// Gives both sets the same random gradients, except that the second tensor may get none.
void share_gradients(const Weights& own, const Weights& peer, bool skip_second, Rng& rng) {
  for (size_t i = 0; i < own.size(); ++i) {
    if (i == 1 && skip_second) continue;
    own[i].mutable_grad() = wick::normal_like(own[i], rng);
    peer[i].mutable_grad() = own[i].grad().clone();
  }
}

// LibTorch has no RAdam. These are the weights under torch.optim.RAdam of PyTorch 2.10, in float64.
TEST(RAdam, TakesPyTorchsStepsBeforeAndAfterItsWarmUp) {
  constexpr std::array kGradients = {1.0, -2.0, 3.0, 0.5, -1.0, 2.0, 2.0, -3.0, 1.0, 4.0};
  struct Case {
    double weight_decay;
    std::array<double, 10> weights;
  };
  constexpr Case kCases[] = {
      {0,
       {0.9, 0.9578947, 0.883725, 0.8165834, 0.7902568, 0.787365, 0.7822693, 0.7809792, 0.7785079,
        0.7722405}},
      {0.1,
       {0.89, 0.9384737, 0.8548963, 0.7785967, 0.7434472, 0.7402232, 0.7347695, 0.7329978,
        0.7299762, 0.7232473}},
  };
  for (const Case& c : kCases) {
    for (const bool fast : {true, false}) {
      const FastPathScope gear(fast);
      const Weights weight = lone_weight(1);
      RAdam optimizer(weight, {.lr = 0.1, .beta2 = 0.99, .weight_decay = c.weight_decay});
      for (size_t step = 0; step < kGradients.size(); ++step) {
        step_with_gradient(optimizer, kGradients[step]);
        EXPECT_TRUE(test::close(weight[0], {c.weights[step]}, 1e-6)) << "step " << step + 1;
      }
    }
  }
}

template <class Peer, class PeerOptions>
void expect_libtorch_steps(const OptimizerOptions& options, const PeerOptions& peer_options) {
  for (const bool fast : {true, false}) {
    for (const bool strided : {false, true}) {
      const FastPathScope gear(fast);
      const Weights own = starting_weights(strided), expected = starting_weights(strided);
      const std::unique_ptr<Optimizer> optimizer = make_optimizer(own, options);
      Peer peer(expected, peer_options);
      Rng rng(2);
      for (int step = 0; step < 20; ++step) {
        optimizer->zero_grad();
        peer.zero_grad();
        share_gradients(own, expected, step % 3 == 0, rng);
        optimizer->step();
        peer.step();
        for (size_t i = 0; i < own.size(); ++i) {
          ASSERT_TRUE(test::close(own[i], expected[i], 2e-5))
              << "fast " << fast << ", strided " << strided << ", step " << step << ", weight "
              << i;
        }
      }
    }
  }
}

template <class Peer, class PeerOptions, class Options>
void expect_libtorch_adam_steps() {
  expect_libtorch_steps<Peer>(Options(), PeerOptions());
  const std::vector<Options> cases = {{.lr = 0.05},
                                      {.lr = 0.05, .beta1 = 0.5, .beta2 = 0.8},
                                      {.lr = 0.05, .eps = 0.1},
                                      {.lr = 0.05, .weight_decay = 0.3},
                                      {.lr = 0.05, .beta2 = 0.5, .amsgrad = true}};
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(i);
    const Options& o = cases[i];
    PeerOptions peer(o.lr);
    peer.betas(std::make_tuple(o.beta1, o.beta2)).eps(o.eps);
    peer.weight_decay(o.weight_decay).amsgrad(o.amsgrad);
    expect_libtorch_steps<Peer>(o, peer);
  }
}

TEST(Optimizers, AdamMatchesLibTorch) {
  expect_libtorch_adam_steps<torch::optim::Adam, torch::optim::AdamOptions, AdamOptions>();
}

TEST(Optimizers, AdamWMatchesLibTorch) {
  expect_libtorch_adam_steps<torch::optim::AdamW, torch::optim::AdamWOptions, AdamWOptions>();
}

TEST(Optimizers, RMSpropMatchesLibTorch) {
  expect_libtorch_steps<torch::optim::RMSprop>(RMSpropOptions(), torch::optim::RMSpropOptions());
  const std::vector<RMSpropOptions> cases = {
      {.lr = 0.05, .alpha = 0.8}, {.eps = 0.1},
      {.weight_decay = 0.3},      {.momentum = 0.7},
      {.centered = true},         {.alpha = 0.9, .momentum = 0.7, .centered = true}};
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(i);
    const RMSpropOptions& o = cases[i];
    torch::optim::RMSpropOptions peer(o.lr);
    peer.alpha(o.alpha).eps(o.eps).weight_decay(o.weight_decay);
    peer.momentum(o.momentum).centered(o.centered);
    expect_libtorch_steps<torch::optim::RMSprop>(o, peer);
  }
}

TEST(Optimizers, SGDMatchesLibTorch) {
  const std::vector<SGDOptions> cases = {
      {.lr = 0.1},
      {.lr = 0.1, .weight_decay = 0.3},
      {.lr = 0.1, .momentum = 0.7},
      {.lr = 0.1, .momentum = 0.7, .dampening = 0.4},
      {.lr = 0.1, .momentum = 0.7, .weight_decay = 0.3, .nesterov = true}};
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(i);
    const SGDOptions& o = cases[i];
    torch::optim::SGDOptions peer(o.lr);
    peer.momentum(o.momentum).dampening(o.dampening);
    peer.weight_decay(o.weight_decay).nesterov(o.nesterov);
    expect_libtorch_steps<torch::optim::SGD>(o, peer);
  }
}

TEST(Optimizers, LoadedStateIsWholeAndItsOwn) {
  for (const bool fast : {true, false}) {
    const FastPathScope gear(fast);
    Adam second(lone_weight(0.9), AdamOptions{.lr = 0.5});
    {
      Adam first(lone_weight(1), AdamOptions{.lr = 0.1});
      step_with_gradient(first, 1);
      EXPECT_TRUE(test::close(first.parameters()[0], {0.9}));
      load_state_dict(second, state_dict(first));
      load_state_dict(second, state_dict(first));
      step_with_gradient(first, 1);
    }
    const NamedTensors state = state_dict(second);
    EXPECT_EQ(second.lr(), 0.1);
    EXPECT_TRUE(test::close(state.at("steps"), {1}));
    EXPECT_TRUE(test::close(state.at("0.exp_avg"), {0.1}, 1e-7));
    EXPECT_TRUE(test::close(state.at("0.exp_avg_sq"), {0.001}, 1e-9));
    step_with_gradient(second, -1);
    EXPECT_TRUE(test::close(second.parameters()[0], {0.905263}));
  }
}

TEST(Optimizers, ASharedWeightStepsOnce) {
  const Linear actor(torch::ones({1, 1}), torch::zeros({1}));
  const Linear critic(actor.weight(), torch::zeros({1}));
  const torch::Tensor half = torch::full({1}, 0.5);
  (actor.forward(half) + critic.forward(half)).sum().backward();
  const Weights listed = {actor.weight(), actor.bias(), critic.weight(), critic.bias()};
  SGD sgd(listed, SGDOptions{.lr = 0.1});
  sgd.step();
  EXPECT_EQ(sgd.parameters().size(), 3U);
  EXPECT_TRUE(test::close(actor.weight(), {0.9}));
}

TEST(Optimizers, StateFollowsAParameterCastToDouble) {
  Linear layer(torch::ones({1, 1}), torch::zeros({1}));
  Adam adam(layer.parameters(), AdamOptions{.lr = 0.1});
  step_with_gradient(adam, 1);
  layer.to(torch::kDouble);
  step_with_gradient(adam, -1);
  EXPECT_TRUE(test::close(layer.weight(), {0.905263}));
  EXPECT_EQ(state_dict(adam).at("0.exp_avg").scalar_type(), torch::kDouble);
}

TEST(Optimizers, AStepInvalidatesGraphsThatSavedTheWeight) {
  for (const bool fast : {true, false}) {
    const FastPathScope gear(fast);
    const Weights weights = lone_weight(1);
    Adam adam(weights);
    const torch::Tensor stale = (weights[0] * weights[0]).sum();
    const int64_t version = weights[0]._version();
    step_with_gradient(adam, 1);
    EXPECT_GT(weights[0]._version(), version);
    EXPECT_TRUE(test::throws([&] { stale.backward(); }, {"inplace"}));
  }
}

TEST(Optimizers, SetLrAndZeroGradTakeEffect) {
  const Weights weights = lone_weight(1);
  SGD sgd(weights);
  sgd.set_lr(0.25);
  step_with_gradient(sgd, 1);
  sgd.zero_grad();
  sgd.step();
  EXPECT_FALSE(weights[0].grad().defined());
  EXPECT_TRUE(test::close(weights[0], {0.75}));
}

TEST(Optimizers, BadOptionsAreErrors) {
  const auto refused = [](const OptimizerOptions& options, std::string_view message) {
    return test::throws([&] { make_optimizer(lone_weight(1), options); }, {message});
  };
  const double not_a_number = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE(refused(AdamOptions{.lr = -1}, "learning rate"));
  EXPECT_TRUE(refused(AdamOptions{.lr = not_a_number}, "learning rate"));
  EXPECT_TRUE(refused(AdamOptions{.beta1 = 1}, "beta1"));
  EXPECT_TRUE(refused(AdamOptions{.beta2 = -0.1}, "beta2"));
  EXPECT_TRUE(refused(AdamOptions{.eps = 0}, "eps"));
  EXPECT_TRUE(refused(AdamWOptions{.weight_decay = -1}, "weight_decay"));
  EXPECT_TRUE(refused(RMSpropOptions{.alpha = 1.5}, "alpha"));
  EXPECT_TRUE(refused(RMSpropOptions{.momentum = -1}, "momentum"));
  EXPECT_TRUE(refused(SGDOptions{.dampening = 2}, "dampening"));
  EXPECT_TRUE(refused(SGDOptions{.nesterov = true}, "Nesterov"));
}

TEST(Optimizers, TakeOnlyFloatingLeaves) {
  for (const torch::Tensor& bad : {lone_weight(1)[0] * 2, torch::arange(3), torch::Tensor()}) {
    EXPECT_TRUE(test::throws([&] { make_optimizer(Weights(1, bad), SGDOptions()); }, {"leaf"}));
  }
}

TEST(Clipping, NormMatchesLibTorch) {
  for (const bool fast : {true, false}) {
    for (const double max_norm : {0.5, 100.0}) {
      SCOPED_TRACE(c10::str("fast ", fast, ", max_norm ", max_norm));
      const FastPathScope gear(fast);
      const Weights own = starting_weights(), expected = starting_weights();
      Rng rng(3);
      share_gradients(own, expected, true, rng);
      const double norm = torch::nn::utils::clip_grad_norm_(expected, max_norm);
      EXPECT_TRUE(test::close(clip_grad_norm(own, max_norm), {norm}));
      for (size_t i = 0; i < own.size(); ++i) {
        if (i == 1) continue;
        EXPECT_TRUE(test::close(own[i].grad(), expected[i].grad()));
      }
    }
  }
}

TEST(Clipping, NormCountsASharedWeightOnce) {
  for (const bool fast : {true, false}) {
    const FastPathScope gear(fast);
    const torch::Tensor weight = torch::zeros({2}, torch::requires_grad());
    EXPECT_TRUE(test::close(clip_grad_norm(Weights(2, weight), 1), {0}));
    weight.mutable_grad() = torch::tensor({3.0, 4.0});
    EXPECT_TRUE(test::close(clip_grad_norm(Weights(2, weight), 1), {5}));
    EXPECT_TRUE(test::close(weight.grad(), {0.6, 0.8}));
  }
}

TEST(Clipping, ValueClampsEachElement) {
  const Weights weights = {torch::zeros({3}, torch::requires_grad()), lone_weight(1)[0]};
  weights[0].mutable_grad() = torch::tensor({-3.0, 0.25, 2.0});
  clip_grad_value(weights, 0.5);
  EXPECT_TRUE(test::close(weights[0].grad(), {-0.5, 0.25, 0.5}));
  EXPECT_FALSE(weights[1].grad().defined());
}

TEST(Clipping, LimitsMustBePositive) {
  EXPECT_TRUE(test::throws([] { clip_grad_norm(lone_weight(1), 0); }, {"positive norm"}));
  EXPECT_TRUE(test::throws([] { clip_grad_value(lone_weight(1), -1); }, {"positive limit"}));
}

}  // namespace
}  // namespace wick
