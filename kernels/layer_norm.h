#pragma once
#include <wick/kernels/matrix.h>

// Layer norm over each row. `mean` and `rstd`, the inverse of the deviation, are [rows, 1].
namespace wick::kernels {

/// y = activation((x - mean) · rstd · weight + bias)
void layer_norm(ConstMatrix x, const float* weight, const float* bias, float eps,
                Activation activation, Matrix y, Matrix mean, Matrix rstd);

/// What the forward pass was given, and what it found.
struct NormalizedRows {
  ConstMatrix x, mean, rstd;
};

void layer_norm_backward_input(ConstMatrix dy, const NormalizedRows& rows, const float* weight,
                               Matrix dx);

/// The gradients are added to if `accumulate`.
void layer_norm_backward_weight(ConstMatrix dy, const NormalizedRows& rows, bool accumulate,
                                float* dweight, float* dbias);

}  // namespace wick::kernels
