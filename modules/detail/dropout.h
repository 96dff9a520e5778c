#pragma once
#include <torch/types.h>

namespace wick::detail {

/// As torch::dropout in training. On the CPU a small `share` costs time only for what it drops.
torch::Tensor dropout(const torch::Tensor& x, double share);

}  // namespace wick::detail
