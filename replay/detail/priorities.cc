#include <wick/replay/detail/priorities.h>

#include <algorithm>
#include <limits>

namespace wick::detail {
namespace {
constexpr double kNoMass = std::numeric_limits<double>::infinity();
}

PriorityTree::PriorityTree(int64_t capacity)
    : capacity_(capacity), sums_(2 * capacity), minima_(2 * capacity, kNoMass) {}

void PriorityTree::set(int64_t slot, double mass) {
  int64_t node = capacity_ + slot;
  sums_[node] = mass;
  minima_[node] = mass > 0 ? mass : kNoMass;
  while ((node /= 2) > 0) {
    sums_[node] = sums_[2 * node] + sums_[2 * node + 1];
    minima_[node] = std::min(minima_[2 * node], minima_[2 * node + 1]);
  }
}

int64_t PriorityTree::find(double point) const {
  int64_t node = 1;
  while (node < capacity_) {
    const double left = sums_[2 * node];
    // Rounding can leave the point just past the end, so an empty side is never entered.
    const bool right = point >= left && sums_[2 * node + 1] > 0;
    point -= right ? left : 0;
    node = 2 * node + (right ? 1 : 0);
  }
  return node - capacity_;
}

}  // namespace wick::detail
