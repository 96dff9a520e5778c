#pragma once
#include <wick/kernels/matrix.h>

// The passes of batch norm over [rows, features]. Each pointer has a number for every feature, and
// u stands for x - mean. Sums go on from their values if `accumulate`.
namespace wick::kernels {

/// Σ u²
void batch_norm_squares(ConstMatrix x, const float* mean, bool accumulate, float* squares);

/// y = activation(u · scale + shift)
void batch_norm(ConstMatrix x, const float* mean, const float* scale, const float* shift,
                Activation activation, Matrix y);

/// Σ dy and Σ dy · u
void batch_norm_backward_sums(ConstMatrix dy, ConstMatrix x, const float* mean, bool accumulate,
                              float* slopes, float* products);

/// dx = dy · scale + u · tilt + shift
void batch_norm_backward_input(ConstMatrix dy, ConstMatrix x, const float* mean, const float* scale,
                               const float* tilt, const float* shift, Matrix dx);

}  // namespace wick::kernels
