#include <wick/kernels/dense.h>

#include <wick/kernels/detail/targets.h>

#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/dense.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/sparse-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {

/// Room for the transpose of a matrix.
Matrix transpose_scratch(size_t rows, size_t cols) {
  thread_local std::vector<float> storage;
  if (storage.size() < rows * cols) storage.resize(rows * cols);
  return {storage.data(), rows, cols};
}

template <class Function>
HWY_INLINE void map_rows(Matrix y, Function function) {
  if (y.stride == y.cols) y = {y.data, 1, y.rows * y.cols};
  for (size_t r = 0; r < y.rows; ++r) {
    float* const row = y.row(r);
    for_vectors(y.cols, [&](size_t i, auto load, auto store)
                            HWY_ATTR { store(function(load(row + i)), row + i); });
  }
}

void apply_tanh(Matrix y) {
  const size_t wide = y.cols / (4 * kLanes) * (4 * kLanes);
  for (size_t r = 0; r < y.rows; ++r) {
    for (float *at = y.row(r), *end = at + wide; at < end; at += 4 * kLanes) {
      V x[4];
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) x[j] = hn::LoadU(d, at + j * kLanes);
      tanh_of_each(x);
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) hn::StoreU(x[j], d, at + j * kLanes);
    }
  }
  if (wide < y.cols)
    map_rows(y.slice_cols(wide, y.cols - wide), [](V x) HWY_ATTR { return tanh(x); });
}

void activate(Activation activation, Matrix y) {
  if (activation == Activation::kRelu) map_rows(y, [](V x) HWY_ATTR { return relu(x); });
  if (activation == Activation::kTanh) apply_tanh(y);
  if (activation == Activation::kElu) map_rows(y, [](V x) HWY_ATTR { return elu(x); });
}

template <Activation kActivation>
void apply_slope(ConstMatrix y, ConstMatrix dy, Matrix dz) {
  for (size_t r = 0; r < dz.rows; ++r) {
    for_vectors(dz.cols, [&](size_t i, auto load, auto store) HWY_ATTR {
      store(times_slope<kActivation>(load(dy.row(r) + i), load(y.row(r) + i)), dz.row(r) + i);
    });
  }
}

void activation_backward(ConstMatrix y, Activation activation, ConstMatrix dy, Matrix dz) {
  switch (activation) {
    case Activation::kRelu:
      return apply_slope<Activation::kRelu>(y, dy, dz);
    case Activation::kTanh:
      return apply_slope<Activation::kTanh>(y, dy, dz);
    case Activation::kElu:
      return apply_slope<Activation::kElu>(y, dy, dz);
    case Activation::kIdentity:
      if (dz.data != dy.data) apply_slope<Activation::kIdentity>(dy, dy, dz);
  }
}

void transpose(ConstMatrix in, Matrix out) {
  size_t r = 0;
  for (; r + kLanes <= in.rows; r += kLanes) {
    transpose_strip(in.row(r), in.stride, in.cols, out.data + r, out.stride);
  }
  for (; r < in.rows; ++r) {
    for (size_t c = 0; c < in.cols; ++c) out(c, r) = in(r, c);
  }
}

/// y = x weightᵀ + bias, as dot products.
void forward_by_dots(ConstMatrix x, ConstMatrix weight, const float* bias, Matrix y) {
  if (x.rows >= weight.rows) {
    for (size_t o = 0; o < weight.rows; ++o) {
      const float start = bias ? bias[o] : 0.0F;
      dots(weight.row(o), x, [&](size_t r, float sum) { y(r, o) = start + sum; });
    }
  } else {
    for (size_t r = 0; r < x.rows; ++r) {
      dots(x.row(r), weight, [&](size_t o, float sum) { y(r, o) = (bias ? bias[o] : 0.0F) + sum; });
    }
  }
}

void forward_by_tiles(ConstMatrix x, ConstMatrix b, bool transposed, const float* bias,
                      Activation activation, Matrix y) {
  const bool in_registers = activation == Activation::kRelu;
  multiply({.a = x.data,
            .a_row = x.stride,
            .a_col = 1,
            .b = b,
            .b_transposed = transposed,
            .c = y,
            .bias = bias,
            .finish = in_registers ? Finish::kRelu : Finish::kStore});
  if (!in_registers) HWY_NAMESPACE::activate(activation, y);
}

void dense_forward(ConstMatrix x, ConstMatrix weight, const float* bias, Activation activation,
                   Matrix y) {
  // Under three rows, transposing the weights costs more than it saves.
  if (y.cols >= kLanes && x.rows > 2) return forward_by_tiles(x, weight, true, bias, activation, y);
  forward_by_dots(x, weight, bias, y);
  HWY_NAMESPACE::activate(activation, y);
}

void dense_forward_transposed(ConstMatrix x, ConstMatrix weight_t, const float* bias,
                              Activation activation, Matrix y) {
  if (y.cols >= kLanes) return forward_by_tiles(x, weight_t, false, bias, activation, y);
  const Matrix weight = transpose_scratch(weight_t.cols, weight_t.rows);
  HWY_NAMESPACE::transpose(weight_t, weight);
  forward_by_dots(x, weight, bias, y);
  HWY_NAMESPACE::activate(activation, y);
}

void dense_backward_input(ConstMatrix dy, ConstMatrix weight, ConstMatrix x, Activation activation,
                          Matrix dx) {
  Finish finish = Finish::kStore;
  if (dx.cols < kLanes) {
    HWY_NAMESPACE::dense_forward_transposed(dy, weight, nullptr, Activation::kIdentity, dx);
  } else {
    if (activation == Activation::kRelu) finish = Finish::kReluSlope;
    if (activation == Activation::kTanh) finish = Finish::kTanhSlope;
    multiply({.a = dy.data,
              .a_row = dy.stride,
              .a_col = 1,
              .b = weight,
              .c = dx,
              .finish = finish,
              .output = x});
  }
  if (finish == Finish::kStore) HWY_NAMESPACE::activation_backward(x, activation, dx, dx);
}

/// Behind a norm, dy has no zeros, but a ReLU's output still does. The transposed product skips
/// those, if there are enough rows to pay for turning it back. False if it does not suit.
bool weight_gradient_by_sparse_input(ConstMatrix dy, ConstMatrix x, bool accumulate,
                                     Matrix dweight) {
  constexpr size_t kMinRows = 128;
  Product flipped{
      .a = x.data, .a_row = 1, .a_col = x.stride, .b = dy, .c = {nullptr, x.cols, dy.cols}};
  if (x.rows < kMinRows || !suits_sparse(flipped, x.rows)) return false;
  flipped.c = transpose_scratch(x.cols, dy.cols);
  flipped.accumulate = accumulate;
  if (accumulate) HWY_NAMESPACE::transpose(dweight, flipped.c);
  multiply_sparse(flipped, x.rows);
  HWY_NAMESPACE::transpose(flipped.c, dweight);
  return true;
}

void dense_backward_weight(ConstMatrix dy, ConstMatrix x, bool accumulate, Matrix dweight) {
  if (x.cols >= kLanes) {
    const Product product{.a = dy.data,
                          .a_row = 1,
                          .a_col = dy.stride,
                          .b = x,
                          .c = dweight,
                          .accumulate = accumulate};
    if (suits_sparse(product, x.rows)) return multiply_sparse(product, x.rows);
    if (!weight_gradient_by_sparse_input(dy, x, accumulate, dweight))
      multiply_dense(product, x.rows);
    return;
  }
  // Few inputs: take the transposed product, whose rows are long.
  const Matrix transposed = transpose_scratch(x.cols, dy.cols);
  if (dy.cols >= kLanes) {
    multiply({.a = x.data, .a_row = 1, .a_col = x.stride, .b = dy, .c = transposed});
  } else {
    for (size_t i = 0; i < x.cols; ++i) {
      V sum = hn::Zero(d);
      for (size_t r = 0; r < x.rows; ++r) {
        sum = hn::MulAdd(hn::Set(d, x(r, i)), hn::LoadN(d, dy.row(r), dy.cols), sum);
      }
      hn::StoreN(sum, d, transposed.row(i), dy.cols);
    }
  }
  for (size_t o = 0; o < dy.cols; ++o) {
    for (size_t i = 0; i < x.cols; ++i) {
      dweight(o, i) = (accumulate ? dweight(o, i) : 0.0F) + transposed(i, o);
    }
  }
}

void dense_backward_bias(ConstMatrix dy, bool accumulate, float* dbias) {
  for_vectors(dy.cols, [&](size_t i, auto load, auto store) HWY_ATTR {
    V sums[4] = {accumulate ? load(dbias + i) : hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    size_t r = 0;
    for (; r + 4 <= dy.rows; r += 4) {
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) sums[j] =
          hn::Add(sums[j], load(dy.row(r + j) + i));
    }
    for (; r < dy.rows; ++r) sums[0] = hn::Add(sums[0], load(dy.row(r) + i));
    store(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), dbias + i);
  });
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(dense_forward);
HWY_EXPORT(dense_forward_transposed);
HWY_EXPORT(dense_backward_input);
HWY_EXPORT(dense_backward_weight);
HWY_EXPORT(dense_backward_bias);
HWY_EXPORT(activate);
HWY_EXPORT(activation_backward);
HWY_EXPORT(transpose);

void dense_forward(ConstMatrix x, ConstMatrix weight, const float* bias, Activation activation,
                   Matrix y) {
  HWY_DYNAMIC_DISPATCH(dense_forward)(x, weight, bias, activation, y);
}
void dense_forward_transposed(ConstMatrix x, ConstMatrix weight_t, const float* bias,
                              Activation activation, Matrix y) {
  HWY_DYNAMIC_DISPATCH(dense_forward_transposed)(x, weight_t, bias, activation, y);
}
void dense_backward_input(ConstMatrix dy, ConstMatrix weight, ConstMatrix x, Activation activation,
                          Matrix dx) {
  HWY_DYNAMIC_DISPATCH(dense_backward_input)(dy, weight, x, activation, dx);
}
void dense_backward_weight(ConstMatrix dy, ConstMatrix x, bool accumulate, Matrix dweight) {
  HWY_DYNAMIC_DISPATCH(dense_backward_weight)(dy, x, accumulate, dweight);
}
void dense_backward_bias(ConstMatrix dy, bool accumulate, float* dbias) {
  HWY_DYNAMIC_DISPATCH(dense_backward_bias)(dy, accumulate, dbias);
}
void activate(Activation activation, Matrix y) { HWY_DYNAMIC_DISPATCH(activate)(activation, y); }
void activation_backward(ConstMatrix y, Activation activation, ConstMatrix dy, Matrix dz) {
  HWY_DYNAMIC_DISPATCH(activation_backward)(y, activation, dy, dz);
}
void transpose(ConstMatrix in, Matrix out) { HWY_DYNAMIC_DISPATCH(transpose)(in, out); }

}  // namespace wick::kernels
#endif
