#include <wick/objectives/detail/standardization.h>

#include <wick/core/communicator.h>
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

torch::Tensor total_over_ranks(const torch::Tensor& x) {
  if (communicator().size() == 1) return x;
  const auto add = [](const HostArrays& arrays) {
    std::ranges::copy(arrays.in, arrays.out.begin());
    communicator().sum(arrays.out);
  };
  const torch::Tensor host = x.to(torch::kCPU, torch::kFloat).contiguous();
  return run_on_host({"sum over ranks", add}, host, x.sizes()).to(x.options());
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

torch::Tensor standardize_each(const torch::Tensor& x, const torch::Tensor& index, int64_t sets,
                               double floor) {
  const torch::Tensor is_in =
      (index.reshape({-1, 1}) == torch::arange(sets, index.options())).to(x.scalar_type());
  const auto totals = [&](const torch::Tensor& values) {
    return total_over_ranks((is_in * values.reshape({-1, 1})).sum(0));
  };
  const auto own = [&](const torch::Tensor& each) { return (is_in * each).sum(-1).view_as(x); };
  const torch::Tensor count = total_over_ranks(is_in.sum(0));
  const torch::Tensor centred = x - own(totals(x) / count.clamp_min(1));
  const torch::Tensor variance = totals(centred.square()) / (count - 1).clamp_min(1);
  return centred / own(variance.sqrt().clamp_min(floor));
}

}  // namespace wick::detail
