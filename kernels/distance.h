#pragma once
#include <algorithm>
#include <cmath>

namespace wick::kernels {

/// Of a difference d: |d|; d²; or d²/2 within ±1 and |d| - 1/2 outside.
enum class Distance { kL1, kL2, kSmoothL1 };

struct ValueAndSlope {
  float value, slope;
};

inline ValueAndSlope distance(Distance kind, float difference) {
  if (kind == Distance::kL2) return {difference * difference, 2 * difference};
  if (kind == Distance::kL1) {
    return {std::abs(difference), difference == 0 ? 0 : std::copysign(1.0F, difference)};
  }
  const float slope = std::clamp(difference, -1.0F, 1.0F);
  return {slope * (difference - slope / 2), slope};
}

/// -min(r A, clip(r, 1 ± ε) A), and its slope with respect to log r.
inline ValueAndSlope clipped_surrogate(float ratio, float advantage, float epsilon) {
  const float gain = ratio * advantage,
              bounded = std::clamp(ratio, 1 - epsilon, 1 + epsilon) * advantage;
  return bounded < gain ? ValueAndSlope{-bounded, 0} : ValueAndSlope{-gain, -gain};
}

}  // namespace wick::kernels
