#include <wick/core/communicator.h>
#include <wick/core/running_stats.h>

#include <cmath>

namespace wick {

namespace {
constexpr double kOutlier = 1e15;
}

// Such a value would scale every other to nothing for good, and no loss would show it.
void RunningStats::refuse_outlier(double value, size_t column) const {
  const bool has_scale = count_ > 10 || (count_ > 2 && squares_[column] > 0);
  TORCH_CHECK_VALUE(!has_scale || std::abs(value - mean_[column]) <= kOutlier * scale(column),
                    "A value of ", value, " cannot be normalised along with the earlier ones, ",
                    "which are ", mean_[column], " ± ", scale(column), " (element ", column,
                    "). Fix the environment, or have it discard such episodes.");
}

// Welford's update, which loses no precision when the mean is far from zero.
void RunningStats::update(std::span<const float> rows) {
  TORCH_CHECK_VALUE(columns() > 0 && rows.size() % columns() == 0, "RunningStats: ", rows.size(),
                    " numbers are not whole rows of ", columns(), ".");
  if (!agreed_) agreed_ = {count_, mean_, squares_};
  for (size_t first = 0; first < rows.size(); first += columns()) {
    const double weight = 1 / static_cast<double>(++count_);
    for (size_t c = 0; c < columns(); ++c) {
      const double before = rows[first + c] - mean_[c];
      if (std::abs(before) > kOutlier) refuse_outlier(rows[first + c], c);
      mean_[c] += before * weight;
      squares_[c] += before * (rows[first + c] - mean_[c]);
    }
  }
}

// Sums of deviations from the agreed mean add up over the ranks, and little cancels in them.
void RunningStats::synchronize() {
  if (communicator().size() == 1) return agreed_.reset();
  const Agreed base =
      std::exchange(agreed_, std::nullopt).value_or(Agreed{count_, mean_, squares_});
  std::vector<double> added = {static_cast<double>(count_ - base.count)};
  for (size_t c = 0; c < columns(); ++c) {
    const double shift = mean_[c] - base.mean[c], total = static_cast<double>(count_) * shift;
    added.insert(added.end(), {total, squares_[c] + total * shift - base.squares[c]});
  }
  communicator().sum(added);
  count_ = base.count + static_cast<int64_t>(added[0]);
  for (size_t c = 0; c < columns() && count_ > 0; ++c) {
    const double shift = added[1 + 2 * c] / static_cast<double>(count_);
    mean_[c] = base.mean[c] + shift;
    squares_[c] = std::max(base.squares[c] + added[2 + 2 * c] - added[1 + 2 * c] * shift, 0.0);
  }
}

double RunningStats::scale(size_t column) const { return std::sqrt(variance(column) + 1e-8); }

void RunningStats::expose(State& state) {
  state.add("count", count_);
  state.add("mean", mean_);
  state.add("squares", squares_);
}

}  // namespace wick
