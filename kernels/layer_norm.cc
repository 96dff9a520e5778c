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

/// Four rows, whose sums are finished together. Past the end, the last row stands in.
struct Quad {
  Quad(size_t first, size_t rows) {
    for (size_t j = 0; j < 4; ++j) row[j] = std::min(first + j, rows - 1);
  }
  size_t row[4];
};

HWY_INLINE void find_means(ConstMatrix x, float* means) {
  const auto share = hn::Set(kQuad, 1 / static_cast<float>(x.cols));
  for (size_t r = 0; r < x.rows; r += 4) {
    const Quad quad(r, x.rows);
    V sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for_vectors(x.cols, [&](size_t i, auto load, auto) WICK_INLINE_LAMBDA {
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) sums[j] =
          hn::Add(sums[j], load(x.row(quad.row[j]) + i));
    });
    hn::StoreU(hn::Mul(sum_each(sums), share), kQuad, means + r);
  }
}

HWY_INLINE void find_rstds(ConstMatrix x, const float* means, float eps, float* rstds) {
  const auto share = hn::Set(kQuad, 1 / static_cast<float>(x.cols));
  for (size_t r = 0; r < x.rows; r += 4) {
    const Quad quad(r, x.rows);
    V sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for_vectors(x.cols, [&](size_t i, auto load, auto) WICK_INLINE_LAMBDA {
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) {
        V offset = hn::Sub(load(x.row(quad.row[j]) + i), splat(means[r + j]));
        if (i + kLanes > x.cols) offset = hn::IfThenElseZero(hn::FirstN(d, x.cols - i), offset);
        sums[j] = hn::MulAdd(offset, offset, sums[j]);
      }
    });
    const auto deviation = hn::Sqrt(hn::MulAdd(sum_each(sums), share, hn::Set(kQuad, eps)));
    hn::StoreU(hn::Div(hn::Set(kQuad, 1), deviation), kQuad, rstds + r);
  }
}

template <bool kRelu>
HWY_INLINE void normalize(ConstMatrix x, const float* means, const float* rstds,
                          const float* weight, const float* bias, Matrix y) {
  for (size_t r = 0; r < x.rows; ++r) {
    const V mean = splat(means[r]), rstd = splat(rstds[r]);
    const float* const in = x.row(r);
    float* const out = y.row(r);
    for_vectors(x.cols, [&](size_t i, auto load, auto store) WICK_INLINE_LAMBDA {
      const V standard = hn::Mul(hn::Sub(load(in + i), mean), rstd);
      const V result = hn::MulAdd(standard, load(weight + i), load(bias + i));
      store(kRelu ? relu(result) : result, out + i);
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
void layer_norm_backward_input(ConstMatrix dy, const NormalizedRows& rows, const float* weight,
                               Matrix dx) {
  const auto [x, mean, rstd] = rows;
  const auto share = hn::Set(kQuad, 1 / static_cast<float>(dx.cols));
  float slopes[kChunk], products[kChunk];
  for (size_t first = 0; first < dx.rows; first += kChunk) {
    const size_t count = std::min(kChunk, dx.rows - first);
    for (size_t r = 0; r < count; r += 4) {
      const Quad quad(first + r, dx.rows);
      V g_sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      V gu_sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) {
        const float *const slope = dy.row(quad.row[j]), *const in = rows.x.row(quad.row[j]);
        const V centre = splat(rows.mean(quad.row[j], 0));
        for_vectors(dx.cols, [&](size_t i, auto load, auto) WICK_INLINE_LAMBDA {
          const V g = hn::Mul(load(slope + i), load(weight + i));
          g_sums[j] = hn::Add(g_sums[j], g);
          gu_sums[j] = hn::MulAdd(g, hn::Sub(load(in + i), centre), gu_sums[j]);
        });
      }
      hn::StoreU(hn::Mul(sum_each(g_sums), share), kQuad, slopes + r);
      hn::StoreU(hn::Mul(sum_each(gu_sums), share), kQuad, products + r);
    }
    for (size_t r = 0; r < count; ++r) {
      const float inverse = rstd(first + r, 0);
      const V centre = splat(mean(first + r, 0)), scale = splat(inverse);
      const V g_mean = splat(slopes[r]), tilt = splat(products[r] * inverse * inverse);
      const float *const slope = dy.row(first + r), *const in = x.row(first + r);
      float* const out = dx.row(first + r);
      for_vectors(dx.cols, [&](size_t i, auto load, auto store) WICK_INLINE_LAMBDA {
        const V g = hn::MulSub(load(slope + i), load(weight + i), g_mean);
        store(hn::Mul(hn::NegMulAdd(hn::Sub(load(in + i), centre), tilt, g), scale), out + i);
      });
    }
  }
}

void layer_norm_backward_weight(ConstMatrix dy, const NormalizedRows& rows, bool accumulate,
                                float* dweight, float* dbias) {
  const ConstMatrix x = rows.x, mean = rows.mean, rstd = rows.rstd;
  for (size_t first = 0; first < dy.rows; first += kChunk, accumulate = true) {
    const size_t end = std::min(first + kChunk, dy.rows);
    for_vectors(dy.cols, [&](size_t i, auto load, auto store) WICK_INLINE_LAMBDA {
      V scale = hn::Zero(d), shift = hn::Zero(d);
      for (size_t r = first; r < end; ++r) {
        const V slope = load(dy.row(r) + i),
                offset = hn::Sub(load(x.row(r) + i), splat(mean(r, 0)));
        scale = hn::MulAdd(hn::Mul(slope, splat(rstd(r, 0))), offset, scale);
        shift = hn::Add(shift, slope);
      }
      store(accumulate ? hn::Add(scale, load(dweight + i)) : scale, dweight + i);
      store(accumulate ? hn::Add(shift, load(dbias + i)) : shift, dbias + i);
    });
  }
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
