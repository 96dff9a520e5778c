#include <wick/objectives/detail/standardization.h>

#include <wick/core/detail/host_op.h>
#include <wick/core/running_stats.h>
#include <wick/kernels/statistics.h>

namespace wick::detail {
namespace {

kernels::Standardization joint_standardization(std::span<const float> values, double floor) {
  RunningStats all(1);
  all.update(values);
  all.synchronize();
  if (all.count() < 2) return {};
  const auto count = static_cast<double>(all.count());
  const double deviation = std::sqrt(all.variance(0) * count / (count - 1));
  return {static_cast<float>(all.mean(0)), static_cast<float>(1 / std::max(deviation, floor))};
}

}  // namespace

torch::Tensor standardize_across_ranks(const torch::Tensor& x, double floor) {
  const torch::Tensor host = x.detach().to(torch::kCPU, torch::kFloat).contiguous();
  const auto agree = [floor](const HostArrays& arrays) {
    const auto [shift, scale] = joint_standardization(arrays.in, floor);
    arrays.out[0] = shift;
    arrays.out[1] = scale;
  };
  const torch::Tensor joint = run_on_host({"standardize", agree}, host, {2});
  return (x - joint[0]) * joint[1];
}

}  // namespace wick::detail
