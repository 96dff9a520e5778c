#pragma once
// Where the patches of a convolution lie in its padded images.
#include <wick/kernels/window.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace wick::kernels {

/// The places of the elements of a strided array, in row-major order.
class Offsets {
 public:
  struct Axis {
    std::size_t size, stride;
  };

  void fill(std::initializer_list<Axis> axes) {
    std::size_t count = 1;
    for (const Axis& axis : axes) count *= axis.size;
    if (places_.size() < count) places_.resize(count);
    std::int32_t* const places = places_.data();
    places[0] = 0;
    std::size_t done = 1;
    for (auto axis = std::rbegin(axes); axis != std::rend(axes); done *= axis++->size) {
      for (std::size_t i = 1; i < axis->size; ++i) {
        const auto step = static_cast<std::int32_t>(i * axis->stride);
        for (std::size_t j = 0; j < done; ++j) places[i * done + j] = places[j] + step;
      }
    }
  }
  const std::int32_t* data() const { return places_.data(); }

 private:
  std::vector<std::int32_t> places_;
};

class Patches {
 public:
  /// Offsets are 32 bits, so a group of images must lie within that range.
  static constexpr std::size_t kLargestGroup = 64;

  Patches(const Window& window, bool channels_first)
      : window_(window),
        planes_(channels_first ? window.channels : 1),
        pixel_(channels_first ? 1 : window.channels),
        line_(window.x.padded() * pixel_),
        plane_(window.y.padded() * line_) {}

  bool has_padding() const { return window_.y.padding > 0 || window_.x.padding > 0; }
  std::size_t padded_size() const { return planes_ * plane_; }

  /// How many images to take at once: enough patches to fill the tiles, in the second-level cache.
  std::size_t group_size() const {
    constexpr std::size_t kPatches = 512, kFloats = 40'000;
    return std::clamp<std::size_t>(
        std::min(kPatches / window_.out_pixels(), kFloats / padded_size()), 1, kLargestGroup);
  }

  /// Where each patch starts, for padded images that lie `stride` apart.
  void list_corners(std::size_t images, std::size_t stride, Offsets& corners) const {
    const auto& [y, x, channels] = window_;
    corners.fill({{images, stride}, {y.out, y.stride * line_}, {x.out, x.stride * pixel_}});
  }

  /// Where each element of a patch lies from its corner, in the order of memory.
  void list_elements(Offsets& elements) const {
    const auto& [y, x, channels] = window_;
    elements.fill({{planes_, plane_},
                   {y.kernel, y.dilation * line_},
                   {x.kernel, x.dilation * pixel_},
                   {pixel_, 1}});
  }

  /// Calls `body(place in an image, place in the padded image, count)` for runs that cover it.
  template <class Body>
  void for_lines(Body body) const {
    if (!has_padding()) return body(0, 0, padded_size());
    const auto& [y, x, channels] = window_;
    for (std::size_t plane = 0; plane < planes_; ++plane) {
      for (std::size_t line = 0; line < y.in; ++line) {
        body((plane * y.in + line) * x.in * pixel_,
             plane * plane_ + (y.padding + line) * line_ + x.padding * pixel_, x.in * pixel_);
      }
    }
  }

 private:
  Window window_;
  std::size_t planes_;
  std::size_t pixel_, line_, plane_;  // The floats in each, once padded.
};

}  // namespace wick::kernels
