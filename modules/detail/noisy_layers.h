#pragma once
#include <wick/modules/noisy_linear.h>

namespace wick::detail {

/// Every NoisyLinear below `root`, once.
std::vector<NoisyLinear*> noisy_layers(const torch::nn::Module& root);

}  // namespace wick::detail
