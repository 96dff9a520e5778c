#pragma once
#include <wick/core/spec.h>

namespace wick::detail {

/// The numbers of a StandardAction.
struct ActionRange {
  explicit ActionRange(const Spec& action);

  /// Σ ln radius: what a log-density gains when it is measured in standard units.
  double log_volume() const;

  std::vector<float> centre, radius;
  /// Whether every element has two real bounds. Vast ones stand in for "no limit".
  bool is_limited = true;
};

/// Of a uniform draw between finite bounds, over the elements that are not locked.
double uniform_entropy(const Spec& action);

/// Warns that `user` will learn badly in the environment's units, if those are far from standard.
void warn_of_units(const Spec& action, const char* user, const char* fix);

}  // namespace wick::detail
