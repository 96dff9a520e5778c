#include <wick/core/running_stats.h>

#include <cmath>

namespace wick {

// Welford's update, which loses no precision when the mean is far from zero.
void RunningStats::update(std::span<const float> rows) {
  TORCH_CHECK_VALUE(columns() > 0 && rows.size() % columns() == 0, "RunningStats: ", rows.size(),
                    " numbers are not whole rows of ", columns(), ".");
  for (size_t first = 0; first < rows.size(); first += columns()) {
    const double weight = 1 / static_cast<double>(++count_);
    for (size_t c = 0; c < columns(); ++c) {
      const double before = rows[first + c] - mean_[c];
      mean_[c] += before * weight;
      squares_[c] += before * (rows[first + c] - mean_[c]);
    }
  }
}

double RunningStats::scale(size_t column) const { return std::sqrt(variance(column) + 1e-8); }

void RunningStats::expose(State& state) {
  state.add("count", count_);
  state.add("mean", mean_);
  state.add("squares", squares_);
}

}  // namespace wick
