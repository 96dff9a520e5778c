#pragma once
#include <wick/core/random.h>
#include <wick/kernels/instruction_sets.h>
#include <wick/kernels/matrix.h>

#include <c10/util/ScopeExit.h>
#include <gtest/gtest.h>

#include <cmath>
#include <span>
#include <string>
#include <vector>

// What the kernel tests share: the loop over instruction sets, guarded memory and scalar twins.
namespace wick::test {

template <class Body>
void on_every_instruction_set(Body body) {
  const auto restore = c10::make_scope_exit(
      [chosen = kernels::instruction_set()] { kernels::force_instruction_set(chosen); });
  kernels::force_instruction_set("");
  for (const std::string& name : kernels::instruction_sets()) {
    SCOPED_TRACE(name);
    kernels::force_instruction_set(name);
    body();
  }
}

/// A matrix of doubles, whose element (r, c) starts as `element(r, c)`.
struct Twin {
  template <class Element>
  Twin(size_t height, size_t width, Element element) : rows(height), cols(width) {
    values.reserve(rows * cols);
    for (size_t r = 0; r < rows; ++r) {
      for (size_t c = 0; c < cols; ++c) values.push_back(element(r, c));
    }
  }
  double operator()(size_t r, size_t c) const { return values[r * cols + c]; }

  size_t rows, cols;
  std::vector<double> values;
};

inline Twin twin_transpose(const Twin& a) {
  return Twin(a.cols, a.rows, [&](size_t r, size_t c) { return a(c, r); });
}

inline Twin twin_product(const Twin& a, const Twin& b) {
  return Twin(a.rows, b.cols, [&](size_t r, size_t c) {
    double sum = 0;
    for (size_t k = 0; k < a.cols; ++k) sum += a(r, k) * b(k, c);
    return sum;
  });
}

inline Twin twin_sum(const Twin& a, const Twin& b) {
  return Twin(a.rows, a.cols, [&](size_t r, size_t c) { return a(r, c) + b(r, c); });
}

inline Twin twin_column_sums(const Twin& a) {
  return twin_product(Twin(1, a.rows, [](size_t, size_t) { return 1.0; }), a);
}

inline Twin twin_dense(const Twin& x, const Twin& weight, const float* bias,
                       kernels::Activation activation) {
  const Twin sums = twin_product(x, twin_transpose(weight));
  return Twin(sums.rows, sums.cols, [&](size_t r, size_t c) {
    const double z = sums(r, c) + (bias ? bias[c] : 0.0);
    if (activation == kernels::Activation::kTanh) return std::tanh(z);
    if (activation == kernels::Activation::kIdentity || z > 0) return z;
    return activation == kernels::Activation::kElu ? std::expm1(z) : 0.0;
  });
}

/// dy times the slope of the activation whose output is y.
inline Twin twin_slope(const Twin& dy, const Twin& y, kernels::Activation activation) {
  return Twin(dy.rows, dy.cols, [&](size_t r, size_t c) {
    if (activation == kernels::Activation::kTanh) return dy(r, c) * (1 - y(r, c) * y(r, c));
    if (activation == kernels::Activation::kIdentity || y(r, c) > 0) return dy(r, c);
    return activation == kernels::Activation::kElu ? dy(r, c) * (y(r, c) + 1) : 0.0;
  });
}

enum class Gaps { kNone, kOdd, kToMultipleOf32 };

/// Random floats in ±bound, at a random alignment, with sentinels around and between the rows.
class GuardedMatrix {
 public:
  GuardedMatrix(size_t rows, size_t cols, Rng& rng, Gaps gaps = Gaps::kNone, double bound = 1)
      : rows_(rows),
        cols_(cols),
        stride_(gaps == Gaps::kNone  ? cols
                : gaps == Gaps::kOdd ? cols + 3
                                     : (cols / 32 + 1) * 32),
        start_(kMargin + static_cast<size_t>(rng.index(16))),
        storage_(start_ + rows * stride_ + kMargin, kSentinel) {
    for (size_t r = 0; r < rows; ++r) {
      for (size_t c = 0; c < cols; ++c) {
        view()(r, c) = static_cast<float>(rng.uniform(-bound, bound));
      }
    }
  }

  float* data() { return storage_.data() + start_; }
  kernels::Matrix view() { return {data(), rows_, cols_, stride_}; }
  std::span<float> first_row() { return {data(), cols_}; }
  Twin twin() const {
    return Twin(rows_, cols_, [&](size_t r, size_t c) -> double { return at(r, c); });
  }

  /// Every element is within tolerance · (1 + |expected|), and every sentinel is untouched.
  testing::AssertionResult matches(const Twin& expected, double tolerance = 1e-4) const {
    if (expected.rows != rows_ || expected.cols != cols_) {
      return testing::AssertionFailure() << "the shapes differ";
    }
    std::vector<float> rest = storage_;
    for (size_t r = 0; r < rows_; ++r) {
      for (size_t c = 0; c < cols_; ++c) {
        if (!(std::abs(at(r, c) - expected(r, c)) <= tolerance * (1 + std::abs(expected(r, c))))) {
          return testing::AssertionFailure()
                 << "(" << r << ", " << c << ") is " << at(r, c) << ", not " << expected(r, c);
        }
        rest[start_ + r * stride_ + c] = kSentinel;
      }
    }
    if (rest == std::vector<float>(rest.size(), kSentinel)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "something outside the matrix was written";
  }

 private:
  static constexpr size_t kMargin = 64;
  static constexpr float kSentinel = -12345.5F;  // Large, so that reading one spoils a sum too.

  float at(size_t r, size_t c) const { return storage_[start_ + r * stride_ + c]; }

  size_t rows_, cols_, stride_, start_;
  std::vector<float> storage_;
};

}  // namespace wick::test
