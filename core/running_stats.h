#pragma once
#include <wick/core/state.h>

#include <span>
#include <vector>

namespace wick {

/// The mean and variance of each column of every row seen so far, kept on the host in float64.
class RunningStats final : public Stateful {
 public:
  explicit RunningStats(size_t columns) : mean_(columns), squares_(columns) {}

  /// Adds whole rows, laid end to end.
  void update(std::span<const float> rows);
  /// Adds what the communicator's other ranks have seen since the last call, so that all agree.
  void synchronize();

  int64_t count() const { return count_; }
  size_t columns() const { return mean_.size(); }
  double mean(size_t column) const { return mean_[column]; }
  /// The population variance; 1 until two rows have been seen.
  double variance(size_t column) const {
    return count_ > 1 ? squares_[column] / static_cast<double>(count_) : 1;
  }
  /// What divides a deviation from the mean. It is never zero.
  double scale(size_t column) const;

  void expose(State& state) override;

 private:
  void refuse_outlier(double value, size_t column) const;

  int64_t count_ = 0;
  std::vector<double> mean_;
  std::vector<double> squares_;  // Σ (x - mean)²

  /// What the ranks had in common, before the rows that only this one has seen.
  struct Agreed {
    int64_t count;
    std::vector<double> mean, squares;
  };
  std::optional<Agreed> agreed_;
};

}  // namespace wick
