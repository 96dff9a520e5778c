#pragma once
#include <cstddef>

namespace wick::kernels {

/// How a filter or a pool moves along one axis of an image.
struct WindowAxis {
  std::size_t in, out;  // The sizes of the image and of the result.
  std::size_t kernel, stride = 1, padding = 0, dilation = 1;

  std::size_t padded() const { return in + 2 * padding; }
};

/// A batch of images is a matrix with one in each row, as [height, width, channels].
struct Window {
  WindowAxis y, x;
  std::size_t channels;  // Of the image.

  std::size_t in_pixels() const { return y.in * x.in; }
  std::size_t out_pixels() const { return y.out * x.out; }
  std::size_t taps() const { return y.kernel * x.kernel; }
};

}  // namespace wick::kernels
