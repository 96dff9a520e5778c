#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace wick::detail {

/// A mass for each slot, under trees of sums and minima. Every operation costs O(log capacity).
/// Each sum is recomputed from its two parts, so rounding errors never build up.
class PriorityTree {
 public:
  explicit PriorityTree(int64_t capacity);

  void set(int64_t slot, double mass);
  double mass(int64_t slot) const { return sums_[capacity_ + slot]; }
  std::span<const double> masses() const { return std::span(sums_).subspan(capacity_); }
  double total() const { return sums_[1]; }
  /// The smallest mass above zero.
  double smallest() const { return minima_[1]; }
  size_t memory() const { return (sums_.size() + minima_.size()) * sizeof(double); }

  /// The slot that covers `point`, of [0, total]. Its mass is positive, if any is.
  int64_t find(double point) const;

 private:
  int64_t capacity_;
  std::vector<double> sums_, minima_;  // Node i has children 2i and 2i + 1; slots are the leaves.
};

}  // namespace wick::detail
