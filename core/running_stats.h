#pragma once
#include <wick/core/state.h>

#include <span>
#include <vector>

namespace wick {

/// The mean and variance of each column of every row seen so far, in float64.
class RunningStats final : public Stateful {
 public:
  explicit RunningStats(size_t columns)
      : totals_{0, std::vector<double>(columns), std::vector<double>(columns)} {}

  /// Adds whole rows, laid end to end.
  void update(std::span<const float> rows);
  /// The same for `rows` [N, columns] on any device, without waiting for it. The statistics then
  /// stay there until the host asks for one. `counted`, a bool [N], leaves some rows out.
  void update_on_device(const torch::Tensor& rows, const torch::Tensor& counted = {});
  /// Adds what the communicator's other ranks have seen since the last call, so that all agree.
  void synchronize();

  int64_t count() const { return on_host().count; }
  size_t columns() const { return totals_.mean.size(); }
  double mean(size_t column) const { return on_host().mean[column]; }
  /// The population variance; 1 until two rows have been seen.
  double variance(size_t column) const {
    return count() > 1 ? totals_.squares[column] / static_cast<double>(totals_.count) : 1;
  }
  /// What divides a deviation from the mean. It is never zero.
  double scale(size_t column) const;

  /// Those three for all columns, each a float64 [columns].
  struct Tensors {
    torch::Tensor mean, variance, scale;
  };
  /// It does not wait for the device.
  Tensors tensors_on(torch::Device device) const;

  void expose(State& state) override;

 private:
  struct Totals {
    int64_t count;
    std::vector<double> mean;
    std::vector<double> squares;  // Σ (x - mean)²
  };

  const Totals& on_host() const {
    if (on_device_.defined()) bring_back();
    return totals_;
  }
  void bring_back() const;
  /// The count, mean and squares, as [3, columns].
  torch::Tensor totals_on(torch::Device device) const;
  void refuse_outlier(double value, size_t column) const;

  mutable Totals totals_;
  mutable torch::Tensor on_device_;  // As from `totals_on`. While it is defined, those are stale.
  /// What the ranks had in common, before the rows that only this one has seen.
  std::optional<Totals> agreed_;
};

}  // namespace wick
