#include <wick/kernels/convolution.h>

#include <wick/kernels/dense.h>
#include <wick/kernels/detail/patches.h>
#include <wick/kernels/detail/targets.h>
#include <wick/kernels/mlp.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/convolution.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/product-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

/// A product by tables. One that is narrower than a vector is widened to one.
void multiply_by_tables(const Product& p) {
  if (p.c.cols >= kLanes) return multiply_dense<true>(p, p.b.rows);
  thread_local Buffer wide_b, wide_c;
  thread_local Offsets wide_rows;
  const size_t cols = p.c.cols;
  const Matrix b = wide_b.matrix(p.b.rows, kLanes), c = wide_c.matrix(p.c.rows, kLanes);
  for (size_t k = 0; k < b.rows; ++k) hn::Store(hn::LoadN(d, p.b.row(k), cols), d, b.row(k));
  for (size_t r = 0; r < c.rows; ++r) {
    const float* const start = p.accumulate ? p.c.data + p.c_rows[r] : p.bias;
    hn::Store(start ? hn::LoadN(d, start, cols) : hn::Zero(d), d, c.row(r));
  }
  wide_rows.fill({{c.rows, kLanes}});

  Product wide = p;
  wide.b = b;
  wide.c = c;
  wide.c_rows = wide_rows.data();
  wide.accumulate = true;
  multiply_dense<true>(wide, b.rows);
  for (size_t r = 0; r < c.rows; ++r)
    hn::StoreN(hn::Load(d, c.row(r)), d, p.c.data + p.c_rows[r], cols);
}

HWY_INLINE void copy_line(const float* from, size_t count, float /*scale*/, float* to) {
  std::copy_n(from, count, to);
}

HWY_INLINE void copy_line(const uint8_t* from, size_t count, float scale, float* to) {
  constexpr hn::RebindToSigned<D> kInts;
  constexpr hn::Rebind<uint8_t, D> kBytes;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const V pixels = hn::ConvertTo(d, hn::PromoteTo(kInts, hn::LoadU(kBytes, from + i)));
    hn::StoreU(hn::Mul(pixels, splat(scale)), d, to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]) * scale;
}

/// Copies of the images as floats, with their padding. They last until the next call.
template <class T>
ConstMatrix padded_floats(const Patches& patches, MatrixView<const T> images, float scale) {
  thread_local Buffer buffer;
  const Matrix padded = buffer.matrix(images.rows, patches.padded_size());
  if (patches.has_padding()) std::fill_n(padded.data, padded.rows * padded.cols, 0.0F);
  for (size_t image = 0; image < images.rows; ++image) {
    patches.for_lines([&](size_t from, size_t to, size_t count) HWY_ATTR {
      copy_line(images.row(image) + from, count, scale, padded.row(image) + to);
    });
  }
  return padded;
}

/// Calls `body(first, images, corners)` for each group of images, which are padded floats. The
/// corners say where each patch starts in them.
template <class Body>
void for_groups(const Patches& patches, const Images& x, Body body) {
  thread_local Offsets corners;
  const size_t count = std::visit([](auto pixels) { return pixels.rows; }, x.pixels);
  for (size_t first = 0; first < count; first += patches.group_size()) {
    const size_t size = std::min(patches.group_size(), count - first);
    ConstMatrix images;
    if (const auto* floats = std::get_if<ConstMatrix>(&x.pixels)) {
      images = floats->slice_rows(first, size);
      if (patches.has_padding()) images = padded_floats(patches, images, 1);
    } else {
      images = padded_floats(patches, std::get<1>(x.pixels).slice_rows(first, size), x.scale);
    }
    if (first == 0) patches.list_corners(size, images.stride, corners);
    body(first, images, corners.data());
  }
}

}  // namespace

void convolve(const Window& window, const Images& x, ConstMatrix filters, const float* bias,
              Activation activation, Matrix y) {
  thread_local Offsets elements, outputs;
  const Patches patches(window, x.channels_first);
  const size_t pixels = window.out_pixels();
  patches.list_elements(elements);
  outputs.fill({{patches.group_size(), y.stride}, {pixels, filters.cols}});
  const bool in_registers = activation == Activation::kRelu;
  for_groups(patches, x, [&](size_t first, ConstMatrix images, const int32_t* corners) HWY_ATTR {
    multiply_by_tables({.a = images.data,
                        .b = filters,
                        .c = {y.row(first), images.rows * pixels, filters.cols},
                        .bias = bias,
                        .finish = in_registers ? Finish::kRelu : Finish::kStore,
                        .a_rows = corners,
                        .a_cols = elements.data(),
                        .c_rows = outputs.data()});
    if (!in_registers) kernels::activate(activation, y.slice_rows(first, images.rows));
  });
}

void convolve_backward_weight(const Window& window, const Images& x, ConstMatrix dy,
                              bool accumulate, Matrix dfilters, float* dbias) {
  thread_local Offsets elements, outputs;
  const Patches patches(window, x.channels_first);
  const size_t pixels = window.out_pixels();
  patches.list_elements(elements);
  outputs.fill({{dfilters.rows, dfilters.stride}});
  for_groups(patches, x, [&](size_t first, ConstMatrix images, const int32_t* corners) HWY_ATTR {
    // The pixels of several images are the rows of one matrix, unless there are gaps between them.
    const size_t at_once = dy.stride == dy.cols ? images.rows : 1;
    for (size_t image = 0; image < images.rows; image += at_once) {
      const ConstMatrix slopes{dy.row(first + image), at_once * pixels, dfilters.cols};
      const bool adds = accumulate || first + image > 0;
      multiply_by_tables({.a = images.data,
                          .b = slopes,
                          .c = dfilters,
                          .accumulate = adds,
                          .a_rows = elements.data(),
                          .a_cols = corners + image * pixels,
                          .c_rows = outputs.data()});
      dense_backward_bias(slopes, adds, dbias);
    }
  });
}

// Each tap of the filter adds a product to the pixels that it has touched. Convolving dy with the
// flipped filters would be one product, but much of it would be padding.
void convolve_backward_input(const Window& window, ConstMatrix dy, ConstMatrix filters, Matrix dx) {
  thread_local Offsets corners, elements, slopes, channels;
  thread_local Buffer buffer;
  const Patches patches(window, /*channels_first=*/false);
  const size_t pixels = window.out_pixels(), out = dy.cols / pixels, group = patches.group_size();
  patches.list_corners(group, patches.has_padding() ? patches.padded_size() : dx.stride, corners);
  patches.list_elements(elements);
  slopes.fill({{group, dy.stride}, {pixels, out}});
  channels.fill({{out, 1}});

  for (size_t first = 0; first < dx.rows; first += group) {
    const Matrix images = dx.slice_rows(first, std::min(group, dx.rows - first));
    const Matrix sums =
        patches.has_padding() ? buffer.matrix(images.rows, patches.padded_size()) : images;
    for (size_t image = 0; image < sums.rows; ++image)
      std::fill_n(sums.row(image), sums.cols, 0.0F);
    for (size_t tap = 0; tap < window.taps(); ++tap) {
      float* const start = sums.data + elements.data()[tap * window.channels];
      multiply_by_tables({.a = dy.row(first),
                          .b = filters.slice_rows(tap * out, out),
                          .c = {start, images.rows * pixels, window.channels},
                          .accumulate = true,
                          .a_rows = slopes.data(),
                          .a_cols = channels.data(),
                          .c_rows = corners.data()});
    }
    for (size_t image = 0; patches.has_padding() && image < images.rows; ++image) {
      patches.for_lines([&](size_t own, size_t padded, size_t count) {
        std::copy_n(sums.row(image) + padded, count, images.row(image) + own);
      });
    }
  }
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(convolve);
HWY_EXPORT(convolve_backward_weight);
HWY_EXPORT(convolve_backward_input);

void convolve(const Window& window, const Images& x, ConstMatrix filters, const float* bias,
              Activation activation, Matrix y) {
  HWY_DYNAMIC_DISPATCH(convolve)(window, x, filters, bias, activation, y);
}
void convolve_backward_weight(const Window& window, const Images& x, ConstMatrix dy,
                              bool accumulate, Matrix dfilters, float* dbias) {
  HWY_DYNAMIC_DISPATCH(convolve_backward_weight)(window, x, dy, accumulate, dfilters, dbias);
}
void convolve_backward_input(const Window& window, ConstMatrix dy, ConstMatrix filters, Matrix dx) {
  HWY_DYNAMIC_DISPATCH(convolve_backward_input)(window, dy, filters, dx);
}

}  // namespace wick::kernels
#endif
