#include <wick/kernels/batch_norm.h>

#include <wick/kernels/dense.h>
#include <wick/kernels/detail/targets.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/batch_norm.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/activations-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

/// Calls `body(first row, end row, column, load, store)`, on few enough rows to stay in cache.
template <class Body>
HWY_INLINE void for_strips(ConstMatrix x, Body body) {
  constexpr size_t kRows = 16;
  for (size_t first = 0; first < x.rows; first += kRows) {
    const size_t end = std::min(first + kRows, x.rows);
    for_vectors(x.cols, [&](size_t i, auto load, auto store)
                            HWY_ATTR { body(first, end, i, load, store); });
  }
}

}  // namespace

void batch_norm_squares(ConstMatrix x, const float* mean, bool accumulate, float* squares) {
  if (!accumulate) std::fill_n(squares, x.cols, 0.0F);
  for_strips(x, [&](size_t first, size_t end, size_t i, auto load, auto store) HWY_ATTR {
    const V centre = load(mean + i);
    V sum = hn::Zero(d);
    for (size_t r = first; r < end; ++r) {
      const V u = hn::Sub(load(x.row(r) + i), centre);
      sum = hn::MulAdd(u, u, sum);
    }
    store(hn::Add(load(squares + i), sum), squares + i);
  });
}

void batch_norm(ConstMatrix x, const float* mean, const float* scale, const float* shift,
                Activation activation, Matrix y) {
  const bool in_registers = activation == Activation::kRelu;
  for_strips(x, [&](size_t first, size_t end, size_t i, auto load, auto store) HWY_ATTR {
    const V centre = load(mean + i), factor = load(scale + i), offset = load(shift + i);
    for (size_t r = first; r < end; ++r) {
      const V result = hn::MulAdd(hn::Sub(load(x.row(r) + i), centre), factor, offset);
      store(in_registers ? relu(result) : result, y.row(r) + i);
    }
  });
  if (!in_registers) kernels::activate(activation, y);
}

void batch_norm_backward_sums(ConstMatrix dy, ConstMatrix x, const float* mean, bool accumulate,
                              float* slopes, float* products) {
  if (!accumulate) std::fill_n(slopes, x.cols, 0.0F);
  if (!accumulate) std::fill_n(products, x.cols, 0.0F);
  for_strips(x, [&](size_t first, size_t end, size_t i, auto load, auto store) HWY_ATTR {
    const V centre = load(mean + i);
    V slope_sum = hn::Zero(d), product_sum = hn::Zero(d);
    for (size_t r = first; r < end; ++r) {
      const V slope = load(dy.row(r) + i);
      slope_sum = hn::Add(slope_sum, slope);
      product_sum = hn::MulAdd(slope, hn::Sub(load(x.row(r) + i), centre), product_sum);
    }
    store(hn::Add(load(slopes + i), slope_sum), slopes + i);
    store(hn::Add(load(products + i), product_sum), products + i);
  });
}

void batch_norm_backward_input(ConstMatrix dy, ConstMatrix x, const float* mean, const float* scale,
                               const float* tilt, const float* shift, Matrix dx) {
  for_strips(x, [&](size_t first, size_t end, size_t i, auto load, auto store) HWY_ATTR {
    const V centre = load(mean + i), of_dy = load(scale + i), of_u = load(tilt + i);
    const V offset = load(shift + i);
    for (size_t r = first; r < end; ++r) {
      const V from_u = hn::MulAdd(hn::Sub(load(x.row(r) + i), centre), of_u, offset);
      store(hn::MulAdd(load(dy.row(r) + i), of_dy, from_u), dx.row(r) + i);
    }
  });
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(batch_norm_squares);
HWY_EXPORT(batch_norm);
HWY_EXPORT(batch_norm_backward_sums);
HWY_EXPORT(batch_norm_backward_input);

void batch_norm_squares(ConstMatrix x, const float* mean, bool accumulate, float* squares) {
  HWY_DYNAMIC_DISPATCH(batch_norm_squares)(x, mean, accumulate, squares);
}
void batch_norm(ConstMatrix x, const float* mean, const float* scale, const float* shift,
                Activation activation, Matrix y) {
  HWY_DYNAMIC_DISPATCH(batch_norm)(x, mean, scale, shift, activation, y);
}
void batch_norm_backward_sums(ConstMatrix dy, ConstMatrix x, const float* mean, bool accumulate,
                              float* slopes, float* products) {
  HWY_DYNAMIC_DISPATCH(batch_norm_backward_sums)(dy, x, mean, accumulate, slopes, products);
}
void batch_norm_backward_input(ConstMatrix dy, ConstMatrix x, const float* mean, const float* scale,
                               const float* tilt, const float* shift, Matrix dx) {
  HWY_DYNAMIC_DISPATCH(batch_norm_backward_input)(dy, x, mean, scale, tilt, shift, dx);
}

}  // namespace wick::kernels
#endif
