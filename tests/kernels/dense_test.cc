#include <wick/kernels/dense.h>

#include <tests/kernels/every_instruction_set.h>
#include <tests/support/testing.h>

#include <limits>

namespace wick {
namespace {

using test::Gaps;
using test::GuardedMatrix;
using test::Twin;

constexpr kernels::Activation kDenseActivations[] = {
    kernels::Activation::kIdentity, kernels::Activation::kRelu, kernels::Activation::kTanh,
    kernels::Activation::kElu};

struct DenseCase {
  size_t rows, in, out;
  Gaps gaps;
  kernels::Activation activation;
};

std::vector<DenseCase> dense_cases() {
  std::vector<DenseCase> cases;
  for (const kernels::Activation activation : kDenseActivations) {
    // The wide tiles for one to three rows.
    cases.push_back({1, 300, 257, Gaps::kNone, activation});
    cases.push_back({2, 144, 129, Gaps::kOdd, activation});
    cases.push_back({3, 257, 84, Gaps::kOdd, activation});
    // Each dimension in turn is too deep for one panel, with strides that call for packing.
    cases.push_back({17, 300, 40, Gaps::kToMultipleOf32, activation});
    cases.push_back({19, 40, 300, Gaps::kToMultipleOf32, activation});
    cases.push_back({530, 33, 17, Gaps::kToMultipleOf32, activation});
  }
  constexpr size_t kSizes[] = {1,  2,  3,  4,  5,  7,  8,  9,   15,  16,
                               17, 24, 33, 63, 64, 65, 84, 100, 257, 300};
  Rng rng(1);
  const auto size = [&] { return kSizes[rng.index(std::ssize(kSizes))]; };
  while (cases.size() < 200) {
    const DenseCase next{size(), size(), size(), static_cast<Gaps>(rng.index(3)),
                         kDenseActivations[rng.index(4)]};
    if (next.rows * next.in * next.out <= 50'000) cases.push_back(next);
  }
  return cases;
}

template <class Body>
void for_dense_cases(Body body) {
  test::on_every_instruction_set([&] {
    Rng rng(2);
    for (const DenseCase& c : dense_cases()) {
      SCOPED_TRACE(c10::str("rows ", c.rows, ", in ", c.in, ", out ", c.out, ", gaps ",
                            static_cast<int>(c.gaps), ", activation ",
                            static_cast<int>(c.activation)));
      body(c, rng);
      if (testing::Test::HasFailure()) return;
    }
  });
}

TEST(InstructionSets, ForcingSelectsOneAndTheChosenOneComesBack) {
  const std::string chosen = kernels::instruction_set();
  std::vector<std::string> seen;
  test::on_every_instruction_set([&] { seen.push_back(kernels::instruction_set()); });
  EXPECT_EQ(kernels::instruction_set(), chosen);

  kernels::force_instruction_set("");
  EXPECT_EQ(kernels::instruction_sets(), seen);
  kernels::force_instruction_set(chosen);
}

TEST(InstructionSets, AnUnknownOneChangesNothing) {
  test::on_every_instruction_set([] {
    const std::string forced = kernels::instruction_set();
    EXPECT_TRUE(test::throws([] { kernels::force_instruction_set("ABACUS"); }, {"ABACUS", forced}));
    EXPECT_EQ(kernels::instruction_set(), forced);
  });
}

TEST(DenseKernels, ForwardMatchesScalarTwin) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix x(c.rows, c.in, rng, c.gaps), weight(c.out, c.in, rng, c.gaps);
    GuardedMatrix biases(1, c.out, rng), y(c.rows, c.out, rng, c.gaps);
    const float* bias = rng.index(4) == 0 ? nullptr : biases.data();
    kernels::dense_forward(x.view(), weight.view(), bias, c.activation, y.view());
    EXPECT_TRUE(y.matches(test::twin_dense(x.twin(), weight.twin(), bias, c.activation)));
  });
}

/// Sets about 55% of the elements to zero, and all of the last row.
void thin_out(GuardedMatrix& matrix, Rng& rng) {
  const kernels::Matrix all = matrix.view();
  for (size_t r = 0; r < all.rows; ++r) {
    for (size_t c = 0; c < all.cols; ++c) {
      if (rng.uniform() < 0.55 || r + 1 == all.rows) all(r, c) = 0;
    }
  }
}

TEST(DenseKernels, ProductsThatSkipZerosMatchScalarTwins) {
  constexpr kernels::Activation kRelu = kernels::Activation::kRelu;
  constexpr DenseCase kCases[] = {{32, 64, 64, Gaps::kNone, kRelu},
                                  {100, 128, 64, Gaps::kOdd, kRelu},
                                  {300, 70, 128, Gaps::kToMultipleOf32, kRelu},
                                  {34, 64, 320, Gaps::kOdd, kernels::Activation::kElu}};
  test::on_every_instruction_set([&] {
    Rng rng(2);
    for (const DenseCase& c : kCases) {
      SCOPED_TRACE(c10::str("rows ", c.rows, ", in ", c.in, ", out ", c.out));
      GuardedMatrix x(c.rows, c.in, rng, c.gaps), dx = x, weight(c.out, c.in, rng, c.gaps),
                                                  dweight = weight;
      GuardedMatrix y(c.rows, c.out, rng, c.gaps), dy = y, bias(1, c.out, rng);
      thin_out(x, rng);
      thin_out(dy, rng);
      kernels::dense_forward(x.view(), weight.view(), bias.data(), c.activation, y.view());
      EXPECT_TRUE(y.matches(test::twin_dense(x.twin(), weight.twin(), bias.data(), c.activation)));
      kernels::dense_backward_input(dy.view(), weight.view(), x.view(), c.activation, dx.view());
      EXPECT_TRUE(dx.matches(
          test::twin_slope(test::twin_product(dy.twin(), weight.twin()), x.twin(), c.activation)));
      kernels::dense_backward_weight(dy.view(), x.view(), true, dweight.view());
      EXPECT_TRUE(dweight.matches(test::twin_sum(
          weight.twin(), test::twin_product(test::twin_transpose(dy.twin()), x.twin()))));
    }
  });
}

TEST(DenseKernels, AWeightsGradientMaySkipTheZerosOfItsInputInstead) {
  test::on_every_instruction_set([] {
    Rng rng(2);
    GuardedMatrix x(130, 128, rng, Gaps::kOdd), dy(130, 128, rng),
        dweight(128, 128, rng, Gaps::kOdd);
    thin_out(x, rng);
    const Twin once = test::twin_product(test::twin_transpose(dy.twin()), x.twin());
    kernels::dense_backward_weight(dy.view(), x.view(), false, dweight.view());
    EXPECT_TRUE(dweight.matches(once));
    kernels::dense_backward_weight(dy.view(), x.view(), true, dweight.view());
    EXPECT_TRUE(dweight.matches(test::twin_sum(once, once)));
  });
}

TEST(DenseKernels, ZeroTimesInfinityIsStillNaN) {
  test::on_every_instruction_set([] {
    Rng rng(3);
    GuardedMatrix x(32, 64, rng), weight(128, 64, rng), y(32, 128, rng);
    thin_out(x, rng);
    weight.view()(5, 7) = std::numeric_limits<float>::infinity();
    kernels::dense_forward(x.view(), weight.view(), nullptr, kernels::Activation::kIdentity,
                           y.view());
    EXPECT_TRUE(std::isnan(y.view()(31, 5)));
    EXPECT_EQ(y.view()(31, 6), 0);
  });
}

TEST(DenseKernels, ForwardTransposedMatchesScalarTwin) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix x(c.rows, c.in, rng, c.gaps), weight_t(c.in, c.out, rng, c.gaps);
    GuardedMatrix biases(1, c.out, rng), y(c.rows, c.out, rng, c.gaps);
    const float* bias = rng.index(4) == 0 ? nullptr : biases.data();
    kernels::dense_forward_transposed(x.view(), weight_t.view(), bias, c.activation, y.view());
    const Twin weight = test::twin_transpose(weight_t.twin());
    EXPECT_TRUE(y.matches(test::twin_dense(x.twin(), weight, bias, c.activation)));
  });
}

TEST(DenseKernels, BackwardInputMatchesScalarTwin) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix dy(c.rows, c.out, rng, c.gaps), weight(c.out, c.in, rng, c.gaps);
    GuardedMatrix x(c.rows, c.in, rng, Gaps::kOdd), dx(c.rows, c.in, rng, c.gaps);
    kernels::ConstMatrix output;  // Stays null for the identity, which must not read it.
    if (c.activation != kernels::Activation::kIdentity) output = x.view();
    kernels::dense_backward_input(dy.view(), weight.view(), output, c.activation, dx.view());
    const Twin product = test::twin_product(dy.twin(), weight.twin());
    EXPECT_TRUE(dx.matches(test::twin_slope(product, x.twin(), c.activation)));
  });
}

TEST(DenseKernels, BackwardWeightOverwritesOrAccumulates) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix dy(c.rows, c.out, rng, c.gaps), x(c.rows, c.in, rng, c.gaps);
    const Twin product = test::twin_product(test::twin_transpose(dy.twin()), x.twin());
    for (const bool accumulate : {false, true}) {
      GuardedMatrix dweight(c.out, c.in, rng, c.gaps);
      const Twin expected = accumulate ? test::twin_sum(dweight.twin(), product) : product;
      kernels::dense_backward_weight(dy.view(), x.view(), accumulate, dweight.view());
      EXPECT_TRUE(dweight.matches(expected)) << "accumulate " << accumulate;
    }
  });
}

TEST(DenseKernels, BackwardBiasOverwritesOrAccumulates) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix dy(c.rows, c.out, rng, c.gaps);
    const Twin sums = test::twin_column_sums(dy.twin());
    for (const bool accumulate : {false, true}) {
      GuardedMatrix dbias(1, c.out, rng);
      const Twin expected = accumulate ? test::twin_sum(dbias.twin(), sums) : sums;
      kernels::dense_backward_bias(dy.view(), accumulate, dbias.data());
      EXPECT_TRUE(dbias.matches(expected)) << "accumulate " << accumulate;
    }
  });
}

TEST(DenseKernels, ActivationBackwardWorksApartAndInPlace) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix y(c.rows, c.out, rng, c.gaps), dy(c.rows, c.out, rng, Gaps::kOdd);
    GuardedMatrix dz(c.rows, c.out, rng, c.gaps);
    y.data()[0] = 0;  // Where ReLU's slope is 0, as in LibTorch.
    const Twin expected = test::twin_slope(dy.twin(), y.twin(), c.activation);
    kernels::activation_backward(y.view(), c.activation, dy.view(), dz.view());
    EXPECT_TRUE(dz.matches(expected, 1e-6));
    kernels::activation_backward(y.view(), c.activation, dy.view(), dy.view());
    EXPECT_TRUE(dy.matches(expected, 1e-6));
  });
}

TEST(DenseKernels, TransposeIsExact) {
  for_dense_cases([](const DenseCase& c, Rng& rng) {
    GuardedMatrix in(c.out, c.in, rng, c.gaps), out(c.in, c.out, rng, c.gaps);
    kernels::transpose(in.view(), out.view());
    EXPECT_TRUE(out.matches(test::twin_transpose(in.twin()), 0));
  });
}

TEST(DenseKernels, NanReachesItsOwnRowThroughEveryActivation) {
  test::on_every_instruction_set([] {
    Rng rng(3);
    for (const kernels::Activation activation : kDenseActivations) {
      for (const size_t out : {size_t{3}, size_t{33}}) {  // By dot products, and by tiles.
        GuardedMatrix x(5, 9, rng), weight(out, 9, rng), y(5, out, rng);
        x.view()(2, 8) = std::numeric_limits<float>::quiet_NaN();
        kernels::dense_forward(x.view(), weight.view(), nullptr, activation, y.view());
        for (size_t i = 0; i < 5 * out; ++i) {
          ASSERT_EQ(std::isnan(y.data()[i]), i / out == 2)
              << "activation " << static_cast<int>(activation) << ", element " << i;
        }
      }
    }
  });
}

}  // namespace
}  // namespace wick
