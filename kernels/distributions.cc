#include <wick/kernels/distributions.h>

#include <algorithm>
#include <cmath>

namespace wick::kernels {

void normal_log_prob(ConstMatrix action, ConstMatrix loc, ConstMatrix scale, float* log_prob,
                     float* d_loc, float* d_scale) {
  std::fill_n(log_prob, loc.rows, 0.0F);
  for (std::size_t a = 0; a < loc.cols; ++a) {
    float precision = 0, log_normaliser = 0;
    for (std::size_t r = 0; r < loc.rows; ++r) {
      if (r < scale.rows) {
        precision = 1 / scale(r, a);
        log_normaliser = std::log(scale(r, a)) + static_cast<float>(kHalfLogTwoPi);
      }
      const float noise = (action(r, a) - loc(r, a)) * precision;
      log_prob[r] -= noise * noise / 2 + log_normaliser;
      d_loc[r * loc.cols + a] = noise * precision;
      d_scale[r * loc.cols + a] = (noise * noise - 1) * precision;
    }
  }
}

}  // namespace wick::kernels
