#pragma once
#include <wick/kernels/matrix.h>

// The products of one fully connected layer, on the widest instruction set found at run time.
// Outputs overlap no input. `weight` is [out, in], as LibTorch keeps it.
namespace wick::kernels {

/// y = activation(x weightᵀ + bias). `bias` may be null.
// x [rows, in], y [rows, out]
void dense_forward(ConstMatrix x, ConstMatrix weight, const float* bias, Activation activation,
                   Matrix y);

/// The same from weightᵀ, [in, out]: faster for a few rows, when the transpose is reused.
void dense_forward_transposed(ConstMatrix x, ConstMatrix weight_t, const float* bias,
                              Activation activation, Matrix y);

/// dx = (dy weight) ∘ slope, where the slope is that of the `activation` which produced `x`.
// dy [rows, out], x and dx [rows, in]; x is not read for kIdentity.
void dense_backward_input(ConstMatrix dy, ConstMatrix weight, ConstMatrix x, Activation activation,
                          Matrix dx);

/// dweight = dyᵀ x, or += if `accumulate`.
void dense_backward_weight(ConstMatrix dy, ConstMatrix x, bool accumulate, Matrix dweight);

/// dbias = the column sums of dy, or += if `accumulate`.
void dense_backward_bias(ConstMatrix dy, bool accumulate, float* dbias);

/// y = activation(y)
void activate(Activation activation, Matrix y);

/// dz = dy ∘ slope, where y = activation(z). `dz` may be `dy`.
void activation_backward(ConstMatrix y, Activation activation, ConstMatrix dy, Matrix dz);

/// out = inᵀ.
void transpose(ConstMatrix in, Matrix out);

}  // namespace wick::kernels
