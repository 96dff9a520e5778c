#include <wick/kernels/pooling.h>

#include <wick/kernels/detail/targets.h>

#include <algorithm>
#include <span>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/pooling.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/activations-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

using Pixels = std::span<const size_t>;

/// Calls `body(image, pixel of the result, the pixels that its window covers)`.
template <class Body>
HWY_INLINE void for_windows(const Window& window, size_t images, Body body) {
  thread_local std::vector<size_t> covered, ends;
  const auto& [y, x, channels] = window;
  covered.clear();
  ends.assign(1, 0);
  for (size_t pixel = 0; pixel < window.out_pixels(); ++pixel) {
    const size_t top = pixel / x.out * y.stride, left = pixel % x.out * x.stride;
    for (size_t i = 0; i < y.kernel; ++i) {
      for (size_t j = 0; j < x.kernel; ++j) {
        // Places before the image wrap around to beyond it.
        const size_t line = top + i * y.dilation - y.padding;
        const size_t column = left + j * x.dilation - x.padding;
        if (line < y.in && column < x.in) covered.push_back(line * x.in + column);
      }
    }
    ends.push_back(covered.size());
  }
  const size_t *const all = covered.data(), *const end = ends.data();
  for (size_t image = 0; image < images; ++image) {
    for (size_t pixel = 0; pixel < window.out_pixels(); ++pixel)
      body(image, pixel, Pixels(all + end[pixel], all + end[pixel + 1]));
  }
}

struct Winner {
  V value, pixel;
};

template <class Load>
HWY_INLINE Winner find_winner(Pixels pixels, const float* first, size_t channels, Load load) {
  Winner best{hn::Neg(hn::Inf(d)), splat(pixels.empty() ? 0 : static_cast<float>(pixels[0]))};
  for (const size_t pixel : pixels) {
    const V value = load(first + pixel * channels);
    const auto wins = hn::Or(hn::Gt(value, best.value), hn::IsNaN(value));
    best = {hn::IfThenElse(wins, value, best.value),
            hn::IfThenElse(wins, splat(static_cast<float>(static_cast<int>(pixel))), best.pixel)};
  }
  return best;
}

template <V Winner::* kPart>
HWY_INLINE void pool(const Window& window, ConstMatrix x, Matrix y) {
  const size_t channels = window.channels;
  for_windows(window, x.rows, [&](size_t image, size_t pixel, Pixels covered) HWY_ATTR {
    for_vectors(channels, [&](size_t c, auto load, auto store) HWY_ATTR {
      store(find_winner(covered, x.row(image) + c, channels, load).*kPart,
            y.row(image) + pixel * channels + c);
    });
  });
}

}  // namespace

void max_pool(const Window& window, ConstMatrix x, Matrix y) { pool<&Winner::value>(window, x, y); }

void max_pool_winners(const Window& window, ConstMatrix x, Matrix winners) {
  pool<&Winner::pixel>(window, x, winners);
}

void max_pool_backward(const Window& window, ConstMatrix x, ConstMatrix dy, Matrix dx) {
  const size_t channels = window.channels;
  for_windows(window, x.rows, [&](size_t image, size_t pixel, Pixels covered) HWY_ATTR {
    if (pixel == 0) std::fill_n(dx.row(image), dx.cols, 0.0F);
    for_vectors(channels, [&](size_t c, auto load, auto store) HWY_ATTR {
      const V winner = find_winner(covered, x.row(image) + c, channels, load).pixel;
      const V slope = load(dy.row(image) + pixel * channels + c);
      for (const size_t each : covered) {
        float* const total = dx.row(image) + each * channels + c;
        const auto has_won = hn::Eq(winner, splat(static_cast<float>(static_cast<int>(each))));
        store(hn::Add(load(total), hn::IfThenElseZero(has_won, slope)), total);
      }
    });
  });
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(max_pool);
HWY_EXPORT(max_pool_winners);
HWY_EXPORT(max_pool_backward);

void max_pool(const Window& window, ConstMatrix x, Matrix y) {
  HWY_DYNAMIC_DISPATCH(max_pool)(window, x, y);
}
void max_pool_winners(const Window& window, ConstMatrix x, Matrix winners) {
  HWY_DYNAMIC_DISPATCH(max_pool_winners)(window, x, winners);
}
void max_pool_backward(const Window& window, ConstMatrix x, ConstMatrix dy, Matrix dx) {
  HWY_DYNAMIC_DISPATCH(max_pool_backward)(window, x, dy, dx);
}

}  // namespace wick::kernels
#endif
