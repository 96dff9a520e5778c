#pragma once
#include <wick/kernels/matrix.h>
#include <wick/kernels/window.h>

#include <cstdint>
#include <variant>

// A convolution as matrix products that read each patch where it lies. Outputs overlap no input.
namespace wick::kernels {

/// The input of a convolution.
struct Images {
  std::variant<ConstMatrix, MatrixView<const std::uint8_t>> pixels;
  float scale = 1;  // Multiplies bytes.
  /// If so, each is [channels, height, width], and the rows of the filters go in that order too.
  bool channels_first = false;
};

/// y = activation(x ⋆ filters + bias). `bias` may be null.
// filters [kernel height · kernel width · channels, out], y [images, out pixels · out]
void convolve(const Window& window, const Images& x, ConstMatrix filters, const float* bias,
              Activation activation, Matrix y);

/// The gradients of the filters and the bias, which are added to if `accumulate`.
void convolve_backward_weight(const Window& window, const Images& x, ConstMatrix dy,
                              bool accumulate, Matrix dfilters, float* dbias);

/// The gradient of the images.
// filters [kernel height · kernel width · out, channels]
void convolve_backward_input(const Window& window, ConstMatrix dy, ConstMatrix filters, Matrix dx);

}  // namespace wick::kernels
