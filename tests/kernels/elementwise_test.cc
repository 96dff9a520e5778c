#include <wick/kernels/elementwise.h>

#include <wick/kernels/mlp.h>
#include <wick/kernels/tile.h>

#include <tests/kernels/every_instruction_set.h>
#include <tests/support/testing.h>

#include <algorithm>
#include <limits>

namespace wick {
namespace {

using test::GuardedMatrix;
using test::Twin;

constexpr float kSpanInf = std::numeric_limits<float>::infinity();
constexpr float kSpanNan = std::numeric_limits<float>::quiet_NaN();

template <class Body>
void for_span_lengths(Body body) {
  test::on_every_instruction_set([&] {
    Rng rng(1);
    for (const int n : {0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 24, 33, 63, 64, 65, 84, 257, 4099}) {
      SCOPED_TRACE(n);
      body(static_cast<size_t>(n), rng);
    }
  });
}

template <class Element>
Twin twin_row(size_t count, Element element) {
  return Twin(1, count, [&](size_t, size_t i) -> double { return element(i); });
}

template <kernels::Function kFunction>
void map_in_place(std::span<float> values) {
  std::vector<float> operand(values.begin(), values.end());
  if (values.empty()) return;
  kernels::map_kernel(kFunction)({.data = {reinterpret_cast<std::byte*>(values.data()),
                                           reinterpret_cast<std::byte*>(operand.data())},
                                  .cols = values.size(),
                                  .col_stride = {1, 1}});
}

/// The largest relative error of `kernel` at point(t), for t evenly spaced over [low, high].
template <class Point, class Exact>
double worst_relative_error(void (*kernel)(std::span<float>), double low, double high, Point point,
                            Exact exact) {
  constexpr int kCount = 20'000;
  std::vector<float> x;
  for (int i = 0; i < kCount; ++i) {
    x.push_back(static_cast<float>(point(low + (high - low) * (i + 0.5) / kCount)));
  }
  std::vector<float> y = x;
  kernel(y);
  double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double error = std::abs(y[i] / exact(x[i]) - 1);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

TEST(ElementwiseKernels, ScaleAddAndLerpMatchScalarTwins) {
  for_span_lengths([](size_t n, Rng& rng) {
    GuardedMatrix source(1, n, rng), scaled(1, n, rng);
    GuardedMatrix added = scaled, blended = scaled;
    const std::vector<double> x = source.twin().values, y = scaled.twin().values;
    kernels::scale(-2.5F, scaled.first_row());
    kernels::add(source.first_row(), added.first_row());
    kernels::lerp(0.25F, source.first_row(), blended.first_row());
    EXPECT_TRUE(scaled.matches(twin_row(n, [&](size_t i) { return -2.5 * y[i]; }), 1e-6));
    EXPECT_TRUE(added.matches(twin_row(n, [&](size_t i) { return x[i] + y[i]; }), 1e-6));
    const Twin blend = twin_row(n, [&](size_t i) { return 0.25 * x[i] + 0.75 * y[i]; });
    EXPECT_TRUE(blended.matches(blend, 1e-6));
  });
}

TEST(ElementwiseKernels, WritingForOtherThreadsGivesTheSameNumbers) {
  for_span_lengths([](size_t n, Rng& rng) {
    GuardedMatrix source(1, n, rng), plain(1, n, rng);
    kernels::Buffer aligned;
    const std::span<float> streamed(aligned.reserve(n), n);
    kernels::hand_over(plain.first_row(), streamed);
    kernels::lerp(0.25F, source.first_row(), streamed, kernels::Readers::kOtherThreads);
    kernels::lerp(0.25F, source.first_row(), plain.first_row());
    EXPECT_TRUE(std::ranges::equal(streamed, plain.first_row()));
  });
}

TEST(ElementwiseKernels, ExpLogAndTanhMatchScalarTwins) {
  for_span_lengths([](size_t n, Rng& rng) {
    GuardedMatrix values(1, n, rng, test::Gaps::kNone, 4);
    const std::vector<double> x = values.twin().values;
    kernels::exp(values.first_row());
    EXPECT_TRUE(values.matches(twin_row(n, [&](size_t i) { return std::exp(x[i]); }), 1e-6));
    map_in_place<kernels::Function::kLog>(values.first_row());
    EXPECT_TRUE(values.matches(twin_row(n, [&](size_t i) { return x[i]; }), 2e-6));
    map_in_place<kernels::Function::kTanh>(values.first_row());
    EXPECT_TRUE(values.matches(twin_row(n, [&](size_t i) { return std::tanh(x[i]); }), 2e-6));
  });
}

TEST(ElementwiseKernels, ExpLogAndTanhAreAccurateOverTheirRanges) {
  const auto same = [](double t) { return t; };
  const auto exact_exp = [](double t) { return std::exp(t); };
  const auto exact_log = [](double t) { return std::log(t); };
  const auto exact_tanh = [](double t) { return std::tanh(t); };
  test::on_every_instruction_set([&] {
    EXPECT_LT(worst_relative_error(kernels::exp, -86, 88, same, exact_exp), 5e-7);
    EXPECT_LT(
        worst_relative_error(map_in_place<kernels::Function::kLog>, -86, 88, exact_exp, exact_log),
        1e-6);
    EXPECT_LT(
        worst_relative_error(map_in_place<kernels::Function::kLog>, 0.5, 1.5, same, exact_log),
        1e-6);
    EXPECT_LT(
        worst_relative_error(map_in_place<kernels::Function::kTanh>, -12, 12, same, exact_tanh),
        1e-6);
    EXPECT_LT(
        worst_relative_error(map_in_place<kernels::Function::kTanh>, -40, 0, exact_exp, exact_tanh),
        1e-6);
  });
}

TEST(ElementwiseKernels, ExpLogAndTanhHandleExtremes) {
  using Floats = std::vector<float>;
  test::on_every_instruction_set([] {
    Floats x = {-kSpanInf, -100, 0, 100, kSpanInf};
    kernels::exp(x);
    EXPECT_EQ(x, (Floats{0, 0, 1, kSpanInf, kSpanInf}));
    x = {-kSpanInf, -1e30F, -20, 0, 20, 1e30F, kSpanInf};
    map_in_place<kernels::Function::kTanh>(x);
    EXPECT_EQ(x, (Floats{-1, -1, -1, 0, 1, 1, 1}));
    x = {1, kSpanInf};
    map_in_place<kernels::Function::kLog>(x);
    EXPECT_EQ(x, (Floats{0, kSpanInf}));

    x.assign(3, kSpanNan);
    kernels::exp(std::span(x).subspan(0, 1));
    map_in_place<kernels::Function::kLog>(std::span(x).subspan(1, 1));
    map_in_place<kernels::Function::kTanh>(std::span(x).subspan(2, 1));
    for (const float value : x) EXPECT_TRUE(std::isnan(value));
  });
}

TEST(ElementwiseKernels, SumOfSquaresMatchesScalarTwin) {
  for_span_lengths([](size_t n, Rng& rng) {
    // The squares of the larger numbers overflow float32.
    for (const double bound : {1.0, 3e38}) {
      GuardedMatrix x(1, n, rng, test::Gaps::kNone, bound);
      double expected = 0;
      for (const double value : x.first_row()) expected += value * value;
      EXPECT_NEAR(kernels::sum_of_squares(x.first_row()), expected, 1e-5 * expected);
    }
  });
}

TEST(ElementwiseKernels, AllFiniteSeesEveryPositionAndNothingBeyond) {
  for_span_lengths([](size_t n, Rng&) {
    std::vector<float> storage(n + 2, std::numeric_limits<float>::max());
    storage.front() = storage.back() = kSpanNan;
    const std::span<float> x = std::span(storage).subspan(1, n);
    EXPECT_TRUE(kernels::all_finite(x));
    for (size_t i = 0; i < n; i += 1 + n / 300) {
      for (const float bad : {kSpanNan, kSpanInf, -kSpanInf}) {
        x[i] = bad;
        ASSERT_FALSE(kernels::all_finite(x)) << bad << " at " << i;
      }
      x[i] = 1;
    }
  });
}

TEST(ElementwiseKernels, AdamMatchesScalarTwin) {
  const kernels::AdamStep step{0.9F, 0.99F, 0.1F, 0.01F, 0.05F, 3, 0.125F, 0.25F, 0.75F};
  for_span_lengths([&](size_t n, Rng& rng) {
    GuardedMatrix grad(1, n, rng), weight(1, n, rng), mean(1, n, rng), square(1, n, rng);
    for (float& value : square.first_row()) value = std::abs(value);
    const Twin g = twin_row(n, [&](size_t i) { return grad.data()[i] + 0.25 * weight.data()[i]; });
    const Twin m = twin_row(n, [&](size_t i) { return 0.9 * mean.data()[i] + 0.1 * g(0, i); });
    const Twin v =
        twin_row(n, [&](size_t i) { return 0.99 * square.data()[i] + 0.01 * g(0, i) * g(0, i); });
    const Twin w = twin_row(n, [&](size_t i) {
      return 0.75 * weight.data()[i] - 0.05 * m(0, i) / (3 * std::sqrt(v(0, i)) + 0.125);
    });
    kernels::adam(step, grad.first_row(), weight.first_row(), mean.first_row(), square.first_row());
    EXPECT_TRUE(mean.matches(m, 1e-6));
    EXPECT_TRUE(square.matches(v, 1e-6));
    EXPECT_TRUE(weight.matches(w, 1e-6));
  });
}

TEST(ElementwiseKernels, AdamFlushesOnlyTinyMoments) {
  const kernels::AdamStep step{0.5F, 0.5F, 0.5F, 0.5F, 1e-3F, 1, 1e-8F, 0, 1};
  test::on_every_instruction_set([&] {
    std::vector<float> grad(3, 0.0F), weight(3, 1.0F);
    std::vector<float> mean = {1e-36F, -1e-36F, -2e-25F}, square = {1e-36F, 1e-36F, 2e-25F};
    kernels::adam(step, grad, weight, mean, square);
    EXPECT_EQ(mean, (std::vector<float>{0, 0, -1e-25F}));
    EXPECT_EQ(square, (std::vector<float>{0, 0, 1e-25F}));
    EXPECT_EQ(weight, std::vector<float>(3, 1.0F));
  });
}

TEST(ElementwiseKernels, ReverseScanKeepsSequencesApart) {
  const std::vector<float> x = {1, 2, 4, 8, 16, 32};
  const std::vector<float> decay = {0.5F, 0.5F, 0.5F, 0, 0.25F, 1};
  std::vector<float> out(7, -1.0F);
  kernels::reverse_scan(x, decay, 3, std::span(out).first(6));
  EXPECT_EQ(out, (std::vector<float>{3, 4, 4, 8, 24, 32, -1}));
}

}  // namespace
}  // namespace wick
