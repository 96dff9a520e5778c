#pragma once
#include <torch/types.h>

namespace wick::detail {

constexpr double kDeviationFloor = 1e-6;

/// `standardize`, with the statistics of every rank's x.
torch::Tensor standardize_across_ranks(const torch::Tensor& x, double floor);
/// `standardize`, apart for each of the `sets` that `index` puts the values in. x is constant.
torch::Tensor standardize_each(const torch::Tensor& x, const torch::Tensor& index, int64_t sets,
                               double floor = kDeviationFloor);

}  // namespace wick::detail
