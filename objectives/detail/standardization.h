#pragma once
#include <torch/types.h>

namespace wick::detail {

constexpr double kDeviationFloor = 1e-6;

/// `standardize`, with the statistics of every rank's x.
torch::Tensor standardize_across_ranks(const torch::Tensor& x, double floor);

}  // namespace wick::detail
