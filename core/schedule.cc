#include <wick/core/schedule.h>

#include <c10/util/Exception.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace wick {

double Schedule::operator()(int64_t frame) const {
  TORCH_CHECK_VALUE(frames > 0, "A schedule needs a positive number of frames, found ", frames,
                    ".");
  double progress = std::clamp(static_cast<double>(frame) / static_cast<double>(frames), 0.0, 1.0);
  if (curve == Curve::kExponential) {
    TORCH_CHECK_VALUE(start > 0 && end > 0, "An exponential schedule needs positive ends, found ",
                      start, " and ", end, ". Use a linear one to reach 0.");
    return start * std::pow(end / start, progress);
  }
  if (curve == Curve::kCosine) progress = (1 - std::cos(std::numbers::pi * progress)) / 2;
  return std::lerp(start, end, progress);
}

}  // namespace wick
