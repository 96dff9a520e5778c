#include <wick/modules/detail/action_range.h>

#include <cmath>

namespace wick::detail {
namespace {

constexpr float kVastBound = 1e15F;  // Beyond it, a bound is taken for none.

}  // namespace

ActionRange::ActionRange(const Spec& action)
    : centre(action.numel(), 0), radius(action.numel(), 1), is_limited(!action.low().empty()) {
  for (size_t i = 0; i < action.low().size(); ++i) {
    const float low = action.low()[i], high = action.high()[i];
    const bool has_low = low > -kVastBound, has_high = high < kVastBound;
    is_limited = is_limited && has_low && has_high;
    if (has_low && has_high) {
      centre[i] = (high + low) / 2;
      if (high > low) radius[i] = (high - low) / 2;
    } else if (has_low || has_high) {
      centre[i] = has_low ? low : high;
    }
  }
}

double ActionRange::log_volume() const {
  double total = 0;
  for (const float each : radius) total += std::log(static_cast<double>(each));
  return total;
}

double uniform_entropy(const Spec& action) {
  double entropy = 0;
  for (size_t i = 0; i < action.low().size(); ++i) {
    if (action.high()[i] > action.low()[i]) entropy += std::log(action.high()[i] - action.low()[i]);
  }
  return entropy;
}

void warn_of_units(const Spec& action, const char* user, const char* fix) {
  const ActionRange range(action);
  for (size_t i = 0; i < range.radius.size(); ++i) {
    if (range.radius[i] >= 0.2F && std::abs(range.centre[i]) + range.radius[i] <= 10) continue;
    TORCH_WARN(user,
               " works in the environment's units, and may learn nothing where the action is ",
               action, ". ", fix, "; in a config, start a new run with edition: 2.");
    return;
  }
}

}  // namespace wick::detail
