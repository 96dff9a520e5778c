#include <wick/objectives/detail/standardization.h>

#include <wick/core/communicator.h>
#include <wick/core/running_stats.h>

namespace wick::detail {

kernels::Standardization joint_standardization(std::span<const float> values, double floor) {
  if (communicator().size() == 1) return kernels::standardization(values, floor);
  RunningStats all(1);
  all.update(values);
  all.synchronize();
  if (all.count() < 2) return {};
  const auto count = static_cast<double>(all.count());
  const double deviation = std::sqrt(all.variance(0) * count / (count - 1));
  return {static_cast<float>(all.mean(0)), static_cast<float>(1 / std::max(deviation, floor))};
}

}  // namespace wick::detail
