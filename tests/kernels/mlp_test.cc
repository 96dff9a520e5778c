#include <wick/kernels/mlp.h>

#include <tests/kernels/every_instruction_set.h>
#include <tests/support/testing.h>

#include <cstdint>

namespace wick {
namespace {

using test::Gaps;
using test::GuardedMatrix;
using test::Twin;

struct StackCase {
  size_t rows;
  std::vector<size_t> widths;  // The input's first.
  kernels::Activation hidden, last;
};

/// Random layers, an input and an output gradient, with the passes done in double precision.
struct TwinStack {
  TwinStack(const StackCase& c, Rng& rng)
      : x(c.rows, c.widths.front(), rng, Gaps::kOdd),
        y(c.rows, c.widths.back(), rng, Gaps::kOdd),
        dy(c.rows, c.widths.back(), rng, Gaps::kOdd) {
    const size_t depth = c.widths.size() - 1;
    for (size_t l = 0; l < depth; ++l) {
      const double bound = 2 / std::sqrt(static_cast<double>(c.widths[l]));
      weights.emplace_back(c.widths[l + 1], c.widths[l], rng, Gaps::kNone, bound);
      biases.emplace_back(1, c.widths[l + 1], rng);
    }
    outputs.push_back(x.twin());
    for (size_t l = 0; l < depth; ++l) {
      const float* bias = l == 2 ? nullptr : biases[l].data();
      const kernels::Activation activation = l + 1 == depth ? c.last : c.hidden;
      layers.push_back({weights[l].view(), bias, activation});
      outputs.push_back(test::twin_dense(outputs.back(), weights[l].twin(), bias, activation));
    }
  }

  /// Fills `dweights` and `dbiases`, and returns the input's gradient.
  Twin backward() {
    Twin delta = dy.twin();
    for (size_t l = layers.size(); l-- > 0;) {
      delta = test::twin_slope(delta, outputs[l + 1], layers[l].activation);
      dweights.insert(dweights.begin(),
                      test::twin_product(test::twin_transpose(delta), outputs[l]));
      dbiases.insert(dbiases.begin(), test::twin_column_sums(delta));
      delta = test::twin_product(delta, weights[l].twin());
    }
    return delta;
  }

  void run_kernels(std::span<const kernels::LayerGrad> grads, kernels::InputGrad input) {
    kernels::Buffer saved;
    kernels::mlp_forward(layers, x.view(), saved, y.view());
    kernels::mlp_backward(layers, x.view(), saved, y.view(), dy.view(), grads, input);
  }

  GuardedMatrix x, y, dy;
  std::vector<GuardedMatrix> weights, biases;
  std::vector<kernels::Layer> layers;
  std::vector<Twin> outputs, dweights, dbiases;
};

template <class Body>
void for_stack_cases(Body body) {
  using A = kernels::Activation;
  const std::vector<StackCase> cases = {
      {1, {4, 64, 64, 2}, A::kTanh, A::kIdentity},
      {2, {3, 1}, A::kIdentity, A::kIdentity},
      {3, {17, 300, 33}, A::kRelu, A::kTanh},
      {7, {9, 16}, A::kIdentity, A::kElu},
      {33, {5, 65, 7, 84, 3}, A::kElu, A::kRelu},
      {65, {24, 100, 63, 1}, A::kRelu, A::kIdentity},
      {kernels::kBlockRows, {8, 15, 5}, A::kElu, A::kIdentity},
      {kernels::kBlockRows + 1, {3, 17, 9, 2}, A::kRelu, A::kIdentity},
      {2 * kernels::kBlockRows + 89, {7, 33, 24, 17}, A::kTanh, A::kTanh}};
  test::on_every_instruction_set([&] {
    Rng rng(1);
    for (const StackCase& c : cases) {
      SCOPED_TRACE(c10::str("rows ", c.rows));
      TwinStack net(c, rng);
      body(net, rng);
    }
  });
}

TEST(MlpKernels, InferMatchesScalarTwin) {
  for_stack_cases([](TwinStack& net, Rng&) {
    kernels::mlp_infer(net.layers, net.x.view(), net.y.view());
    EXPECT_TRUE(net.y.matches(net.outputs.back()));
  });
}

TEST(MlpKernels, ForwardAndBackwardMatchScalarTwin) {
  for_stack_cases([](TwinStack& net, Rng& rng) {
    const Twin expected_dx = net.backward();
    for (const bool accumulate : {false, true}) {
      SCOPED_TRACE(accumulate ? "accumulating" : "overwriting");
      // The gradients start as copies of the parameters.
      std::vector<GuardedMatrix> dweights = net.weights, dbiases = net.biases;
      std::vector<kernels::LayerGrad> grads;
      for (size_t l = 0; l < net.layers.size(); ++l) {
        grads.push_back({dweights[l].data(), dbiases[l].data(), accumulate});
      }
      GuardedMatrix dx(expected_dx.rows, expected_dx.cols, rng, Gaps::kOdd);
      net.run_kernels(grads, {dx.view(), 0});

      EXPECT_TRUE(net.y.matches(net.outputs.back()));
      EXPECT_TRUE(dx.matches(expected_dx));
      const auto total = [&](const GuardedMatrix& start, const Twin& grad) {
        return accumulate ? test::twin_sum(start.twin(), grad) : grad;
      };
      for (size_t l = 0; l < net.layers.size(); ++l) {
        EXPECT_TRUE(dweights[l].matches(total(net.weights[l], net.dweights[l]))) << "layer " << l;
        EXPECT_TRUE(dbiases[l].matches(total(net.biases[l], net.dbiases[l]))) << "layer " << l;
      }
    }
  });
}

TEST(MlpKernels, BackwardGivesSomeInputColumnsAlone) {
  for_stack_cases([](TwinStack& net, Rng& rng) {
    const Twin all = net.backward();
    const Twin expected(all.rows, all.cols - 2, [&](size_t r, size_t c) { return all(r, c + 1); });
    GuardedMatrix dx(expected.rows, expected.cols, rng);
    net.run_kernels({}, {dx.view(), 1});
    EXPECT_TRUE(dx.matches(expected));
  });
}

TEST(MlpKernels, BackwardGivesAnyOneGradientAlone) {
  for_stack_cases([](TwinStack& net, Rng&) {
    net.backward();
    for (size_t l = 0; l < net.layers.size(); ++l) {
      GuardedMatrix dweight = net.weights[l], dbias = net.biases[l];
      std::vector<kernels::LayerGrad> grads(net.layers.size());
      grads[l] = {dweight.data(), nullptr, false};
      net.run_kernels(grads, {});
      grads[l] = {nullptr, dbias.data(), false};
      net.run_kernels(grads, {});
      EXPECT_TRUE(dweight.matches(net.dweights[l])) << "layer " << l;
      EXPECT_TRUE(dbias.matches(net.dbiases[l])) << "layer " << l;
    }
  });
}

TEST(MlpKernels, BufferIsAlignedAndOnlyGrows) {
  kernels::Buffer buffer;
  float* const first = buffer.reserve(100);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % 64, 0U);
  EXPECT_EQ(buffer.reserve(10), first);
  const kernels::Matrix matrix = buffer.matrix(30, 7);
  EXPECT_EQ(matrix.data, buffer.data());
  EXPECT_EQ(matrix.stride, 7U);
}

}  // namespace
}  // namespace wick
