#pragma once
#include <wick/kernels/matrix.h>

#include <span>

namespace wick::kernels {

/// x ↦ (x - shift) · scale
struct Standardization {
  float shift = 0, scale = 1;
  float operator()(float x) const { return (x - shift) * scale; }
};

/// What gives `values` a mean of 0 and an unbiased deviation of 1, dividing by no less than
/// `floor`. A lone value is left as it is.
Standardization standardization(std::span<const float> values, double floor);

/// out = clip((x - mean) / scale, ±clip), with a mean and a scale for each column.
void normalize(ConstMatrix x, const float* mean, const float* scale, float clip, Matrix out);

}  // namespace wick::kernels
