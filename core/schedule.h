#pragma once
#include <cstdint>

namespace wick {

/// A number that moves from `start` to `end` over `frames` frames, and then stays there.
struct Schedule {
  enum class Curve { kLinear, kCosine, kExponential };

  double start = 1;
  double end = 0;
  int64_t frames = 1;
  Curve curve = Curve::kLinear;  // Exponential needs both ends positive.

  double operator()(int64_t frame) const;
};

}  // namespace wick
