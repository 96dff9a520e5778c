#include <wick/kernels/layer_norm.h>

#include <wick/kernels/dense.h>
#include <wick/kernels/detail/targets.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/layer_norm.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::Full128<float> kQuad;
// The rows that go through each pass together, so that none waits for its own sums.
constexpr size_t kChunk = 16;

/// Four rows, which share the loads of weights and the end of their sums. Past the end of the
/// matrix, its last row stands in.
template <class T>
struct Quad {
  Quad(MatrixView<T> matrix, size_t first) {
    for (size_t j = 0; j < 4; ++j) row[j] = matrix.row(std::min(first + j, matrix.rows - 1));
  }
  T* row[4];
};

template <class Body>
HWY_INLINE void for_quad(Body body) {
  WICK_UNROLL for (size_t j = 0; j < 4; ++j) body(j);
}

struct Splats {
  HWY_INLINE explicit Splats(const float* four)
      : of{splat(four[0]), splat(four[1]), splat(four[2]), splat(four[3])} {}
  HWY_INLINE explicit Splats(const Quad<const float>& column)
      : of{splat(*column.row[0]), splat(*column.row[1]), splat(*column.row[2]),
           splat(*column.row[3])} {}
  V of[4];
};

struct QuadSums {
  HWY_INLINE QuadSums() : of{hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)} {}
  HWY_INLINE auto means(size_t count) {
    return hn::Mul(sum_each(of), hn::Set(kQuad, 1 / static_cast<float>(count)));
  }
  V of[4];
};

HWY_INLINE void find_means(ConstMatrix x, float* means) {
  for (size_t r = 0; r < x.rows; r += 4) {
    const Quad in(x, r);
    QuadSums sums;
    for_vectors(x.cols, [&](size_t i, auto load, auto) WICK_INLINE_LAMBDA {
      for_quad([&](size_t j)
                   WICK_INLINE_LAMBDA { sums.of[j] = hn::Add(sums.of[j], load(in.row[j] + i)); });
    });
    hn::StoreU(sums.means(x.cols), kQuad, means + r);
  }
}

HWY_INLINE void find_rstds(ConstMatrix x, const float* means, float eps, float* rstds) {
  const size_t whole = x.cols / kLanes * kLanes;
  for (size_t r = 0; r < x.rows; r += 4) {
    const Quad in(x, r);
    const Splats mean(means + r);
    QuadSums sums;
    const auto add_square = [&](size_t j, V value) WICK_INLINE_LAMBDA {
      const V offset = hn::Sub(value, mean.of[j]);
      sums.of[j] = hn::MulAdd(offset, offset, sums.of[j]);
    };
    for (size_t i = 0; i < whole; i += kLanes)
      for_quad([&](size_t j) WICK_INLINE_LAMBDA { add_square(j, hn::LoadU(d, in.row[j] + i)); });
    if (whole < x.cols) {
      for_quad([&](size_t j) WICK_INLINE_LAMBDA {
        add_square(j, hn::LoadNOr(mean.of[j], d, in.row[j] + whole, x.cols - whole));
      });
    }
    const auto deviation = hn::Sqrt(hn::Add(sums.means(x.cols), hn::Set(kQuad, eps)));
    hn::StoreU(hn::Div(hn::Set(kQuad, 1), deviation), kQuad, rstds + r);
  }
}

template <bool kRelu>
HWY_INLINE void normalize(ConstMatrix x, const float* means, const float* rstds,
                          const float* weight, const float* bias, Matrix y) {
  for (size_t r = 0; r < x.rows; r += 4) {
    const Quad in(x, r);
    const Quad out(y, r);
    const Splats mean(means + r), rstd(rstds + r);
    for_vectors(x.cols, [&](size_t i, auto load, auto store) WICK_INLINE_LAMBDA {
      const V scale = load(weight + i), shift = load(bias + i);
      for_quad([&](size_t j) WICK_INLINE_LAMBDA {
        const V standard = hn::Mul(hn::Sub(load(in.row[j] + i), mean.of[j]), rstd.of[j]);
        const V result = hn::MulAdd(standard, scale, shift);
        store(kRelu ? relu(result) : result, out.row[j] + i);
      });
    });
  }
}

}  // namespace

void layer_norm(ConstMatrix x, const float* weight, const float* bias, float eps,
                Activation activation, Matrix y, Matrix mean, Matrix rstd) {
  float means[kChunk], rstds[kChunk];
  for (size_t first = 0; first < x.rows; first += kChunk) {
    const ConstMatrix in = x.slice_rows(first, std::min(kChunk, x.rows - first));
    const Matrix out = y.slice_rows(first, in.rows);
    find_means(in, means);
    find_rstds(in, means, eps, rstds);
    if (activation == Activation::kRelu) {
      normalize<true>(in, means, rstds, weight, bias, out);
    } else {
      normalize<false>(in, means, rstds, weight, bias, out);
      kernels::activate(activation, out);
    }
    for (size_t r = 0; r < in.rows; ++r) {
      mean(first + r, 0) = means[r];
      rstd(first + r, 0) = rstds[r];
    }
  }
}

// With g = dy · weight and u = x - mean: dx = rstd · (g - mean(g) - u · rstd² · mean(g · u)).
void layer_norm_backward_input(ConstMatrix dy, const NormalizedRows& given, const float* weight,
                               Matrix dx) {
  const NormalizedRows rows = given;  // A copy cannot alias the result.
  float g_means[kChunk], gu_means[kChunk];
  for (size_t first = 0; first < dx.rows; first += kChunk) {
    const size_t count = std::min(kChunk, dx.rows - first);
    for (size_t r = 0; r < count; r += 4) {
      const Quad slope(dy, first + r), in(rows.x, first + r);
      const Splats mean(Quad(rows.mean, first + r));
      QuadSums g_sums, gu_sums;
      for_vectors(dx.cols, [&](size_t i, auto load, auto) WICK_INLINE_LAMBDA {
        const V scale = load(weight + i);
        for_quad([&](size_t j) WICK_INLINE_LAMBDA {
          const V g = hn::Mul(load(slope.row[j] + i), scale);
          g_sums.of[j] = hn::Add(g_sums.of[j], g);
          gu_sums.of[j] = hn::MulAdd(g, hn::Sub(load(in.row[j] + i), mean.of[j]), gu_sums.of[j]);
        });
      });
      hn::StoreU(g_sums.means(dx.cols), kQuad, g_means + r);
      hn::StoreU(gu_sums.means(dx.cols), kQuad, gu_means + r);
    }
    for (size_t r = 0; r < count; ++r) {
      const float rstd = rows.rstd(first + r, 0);
      const V mean = splat(rows.mean(first + r, 0)), scale = splat(rstd);
      const V g_mean = splat(g_means[r]), tilt = splat(gu_means[r] * rstd * rstd);
      const float *const slope = dy.row(first + r), *const in = rows.x.row(first + r);
      float* const out = dx.row(first + r);
      for_vectors(dx.cols, [&](size_t i, auto load, auto store) WICK_INLINE_LAMBDA {
        const V g = hn::MulSub(load(slope + i), load(weight + i), g_mean);
        store(hn::Mul(hn::NegMulAdd(hn::Sub(load(in + i), mean), tilt, g), scale), out + i);
      });
    }
  }
}

void layer_norm_backward_weight(ConstMatrix dy, const NormalizedRows& given, bool accumulate,
                                float* dweight, float* dbias) {
  const NormalizedRows rows = given;
  if (!accumulate) std::fill_n(dweight, dy.cols, 0.0F);
  if (!accumulate) std::fill_n(dbias, dy.cols, 0.0F);
  const auto add_rows = [&]<size_t kRows>(size_t first) WICK_INLINE_LAMBDA {
    const Quad slope(dy, first), in(rows.x, first);
    const Splats mean(Quad(rows.mean, first)), rstd(Quad(rows.rstd, first));
    for_vectors(dy.cols, [&](size_t i, auto load, auto store) WICK_INLINE_LAMBDA {
      V scale = load(dweight + i), shift = load(dbias + i);
      WICK_UNROLL for (size_t j = 0; j < kRows; ++j) {
        const V each = load(slope.row[j] + i), offset = hn::Sub(load(in.row[j] + i), mean.of[j]);
        scale = hn::MulAdd(hn::Mul(each, rstd.of[j]), offset, scale);
        shift = hn::Add(shift, each);
      }
      store(scale, dweight + i);
      store(shift, dbias + i);
    });
  };
  size_t r = 0;
  for (; r + 4 <= dy.rows; r += 4) add_rows.operator()<4>(r);
  for (; r < dy.rows; ++r) add_rows.operator()<1>(r);
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(layer_norm);
HWY_EXPORT(layer_norm_backward_input);
HWY_EXPORT(layer_norm_backward_weight);

void layer_norm(ConstMatrix x, const float* weight, const float* bias, float eps,
                Activation activation, Matrix y, Matrix mean, Matrix rstd) {
  HWY_DYNAMIC_DISPATCH(layer_norm)(x, weight, bias, eps, activation, y, mean, rstd);
}
void layer_norm_backward_input(ConstMatrix dy, const NormalizedRows& rows, const float* weight,
                               Matrix dx) {
  HWY_DYNAMIC_DISPATCH(layer_norm_backward_input)(dy, rows, weight, dx);
}
void layer_norm_backward_weight(ConstMatrix dy, const NormalizedRows& rows, bool accumulate,
                                float* dweight, float* dbias) {
  HWY_DYNAMIC_DISPATCH(layer_norm_backward_weight)(dy, rows, accumulate, dweight, dbias);
}

}  // namespace wick::kernels
#endif
