#include <wick/core/running_stats.h>

#include <wick/core/checks.h>
#include <wick/core/communicator.h>
#include <wick/core/detail/host.h>

#include <cmath>

namespace wick {

namespace {
constexpr double kOutlier = 1e15, kLeastVariance = 1e-8;
}

// Such a value would scale every other to nothing for good, and no loss would show it.
void RunningStats::refuse_outlier(double value, size_t column) const {
  const bool has_scale = totals_.count >= 10 || (totals_.count >= 2 && totals_.squares[column] > 0);
  TORCH_CHECK_VALUE(
      !has_scale || std::abs(value - totals_.mean[column]) <= kOutlier * scale(column),
      "A value of ", value, " cannot be normalised along with the earlier ones, ", "which are ",
      totals_.mean[column], " ± ", scale(column), " (element ", column,
      "). Fix the environment, or have it discard such episodes.");
}

// Welford's update, which loses no precision when the mean is far from zero.
void RunningStats::update(std::span<const float> rows) {
  TORCH_CHECK_VALUE(columns() > 0 && rows.size() % columns() == 0, "RunningStats: ", rows.size(),
                    " numbers are not whole rows of ", columns(), ".");
  on_host();
  if (!agreed_) agreed_ = totals_;
  for (size_t first = 0; first < rows.size(); first += columns()) {
    for (size_t c = 0; c < columns(); ++c) {
      if (std::abs(rows[first + c] - totals_.mean[c]) > kOutlier)
        refuse_outlier(rows[first + c], c);
    }
    const double weight = 1 / static_cast<double>(++totals_.count);
    for (size_t c = 0; c < columns(); ++c) {
      const double before = rows[first + c] - totals_.mean[c];
      totals_.mean[c] += before * weight;
      totals_.squares[c] += before * (rows[first + c] - totals_.mean[c]);
    }
  }
}

void RunningStats::update_on_device(const torch::Tensor& rows, const torch::Tensor& counted) {
  TORCH_CHECK_VALUE(rows.dim() == 2 && std::cmp_equal(rows.size(1), columns()),
                    "RunningStats needs rows [N, ", columns(), "], found ", rows.sizes(), ".");
  if (!agreed_ && (!on_device_.defined() || communicator().size() > 1)) agreed_ = on_host();
  const std::vector<torch::Tensor> old = totals_on(rows.device()).unbind();
  const auto sum_counted = [&](const torch::Tensor& values) {
    return (counted.defined() ? torch::where(counted.unsqueeze(1), values, 0) : values).sum(0);
  };
  // In two passes, so that rows that are all alike add exactly nothing to the squares.
  const torch::Tensor deviations = rows.detach() - old[1];
  const torch::Tensor more = counted.defined() ? counted.sum() : old[0].new_full({}, rows.size(0));
  const torch::Tensor count = old[0] + more, sum = sum_counted(deviations);
  const torch::Tensor own_mean = sum / more.clamp_min(1), shift = sum / count.clamp_min(1);
  const torch::Tensor added =
      sum_counted((deviations - own_mean).square()).addcmul(own_mean * shift, old[0]);
  check_all((old[0] <= 10) | (added <= kOutlier * kOutlier * (old[2] / old[0]).clamp_min(1)),
            "A value is too large to be normalised along with the earlier ones. Fix the "
            "environment, or have it discard such episodes.");
  on_device_ = torch::stack({count, old[1] + shift, old[2] + added});
}

torch::Tensor RunningStats::totals_on(torch::Device device) const {
  if (on_device_.defined()) return to_device(on_device_, device);
  std::vector<double> all(columns(), static_cast<double>(totals_.count));
  all.insert(all.end(), totals_.mean.begin(), totals_.mean.end());
  all.insert(all.end(), totals_.squares.begin(), totals_.squares.end());
  return to_device(at::tensor(all, torch::kDouble).view({3, -1}), device);
}

void RunningStats::bring_back() const {
  const torch::Tensor host = std::exchange(on_device_, {}).cpu();
  const std::span<const double> all = detail::elements<double>(host);
  totals_.count = static_cast<int64_t>(all[0]);
  std::ranges::copy(all.subspan(columns(), columns()), totals_.mean.begin());
  std::ranges::copy(all.last(columns()), totals_.squares.begin());
}

RunningStats::Tensors RunningStats::tensors_on(torch::Device device) const {
  const std::vector<torch::Tensor> totals = totals_on(device).unbind();
  const torch::Tensor variance = torch::where(totals[0] > 1, totals[2] / totals[0], 1);
  return {totals[1], variance, (variance + kLeastVariance).sqrt()};
}

// Sums of deviations from the agreed mean add up over the ranks, and little cancels in them.
void RunningStats::synchronize() {
  if (communicator().size() == 1) return agreed_.reset();
  const Totals base = std::exchange(agreed_, std::nullopt).value_or(on_host());
  std::vector<double> added = {static_cast<double>(totals_.count - base.count)};
  for (size_t c = 0; c < columns(); ++c) {
    const double shift = totals_.mean[c] - base.mean[c],
                 total = static_cast<double>(totals_.count) * shift;
    added.insert(added.end(), {total, totals_.squares[c] + total * shift - base.squares[c]});
  }
  communicator().sum(added);
  totals_.count = base.count + static_cast<int64_t>(added[0]);
  for (size_t c = 0; c < columns() && totals_.count > 0; ++c) {
    const double shift = added[1 + 2 * c] / static_cast<double>(totals_.count);
    totals_.mean[c] = base.mean[c] + shift;
    totals_.squares[c] =
        std::max(base.squares[c] + added[2 + 2 * c] - added[1 + 2 * c] * shift, 0.0);
  }
}

double RunningStats::scale(size_t column) const {
  return std::sqrt(variance(column) + kLeastVariance);
}

void RunningStats::expose(State& state) {
  on_host();
  state.add("count", totals_.count);
  state.add("mean", totals_.mean);
  state.add("squares", totals_.squares);
  // What is loaded is what the ranks had agreed on.
  state.add_check([this](const NamedTensors& /*saved*/) { agreed_.reset(); });
}

}  // namespace wick
