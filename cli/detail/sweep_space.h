#pragma once
// The values that a sweep's arguments ask for, and the settings that are made of them.
#include <wick/config/detail/document.h>
#include <wick/core/random.h>

namespace wick::detail {

/// One swept key: a list of values, or a range to draw from.
struct SweepAxis {
  struct Span {
    double low, high;
    bool is_log, is_whole;
  };

  std::string key, argument;
  std::vector<Node> values;  // For a range, its two ends.
  std::optional<Span> span;
  bool has_repeats = false;

  Node draw(Rng& rng) const;
};

/// Nothing for an argument that is a plain change.
std::optional<SweepAxis> parse_axis(const std::string& argument);

/// A value of each axis.
using SweepPoint = std::vector<Node>;

/// Every combination, with the last axis changing fastest.
std::vector<SweepPoint> sweep_grid(const std::vector<SweepAxis>& axes);
/// `count` different ones, or all if there are no more.
std::vector<SweepPoint> sweep_sample(const std::vector<SweepAxis>& axes, size_t count,
                                     uint64_t seed);

/// A value on one line, as it could be typed.
std::string flow_text(const Node& value);

}  // namespace wick::detail
