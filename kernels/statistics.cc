#include <wick/kernels/statistics.h>

#include <algorithm>
#include <cmath>

namespace wick::kernels {

Standardization standardization(std::span<const float> values, double floor) {
  if (values.size() < 2) return {};
  double sum = 0, squares = 0;  // About the first value, so that little cancels.
  for (const float value : values) {
    const double offset = double{value} - values[0];
    sum += offset;
    squares += offset * offset;
  }
  const auto count = static_cast<double>(values.size());
  const double variance = std::max(squares - sum * sum / count, 0.0) / (count - 1);
  return {static_cast<float>(values[0] + sum / count),
          static_cast<float>(1 / std::max(std::sqrt(variance), floor))};
}

void normalize(ConstMatrix x, const float* mean, const float* scale, float clip, Matrix out) {
  for (std::size_t r = 0; r < x.rows; ++r) {
    for (std::size_t c = 0; c < x.cols; ++c)
      out(r, c) = std::clamp((x(r, c) - mean[c]) / scale[c], -clip, clip);
  }
}

}  // namespace wick::kernels
