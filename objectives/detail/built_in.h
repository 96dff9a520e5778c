#pragma once
#include <torch/nn/module.h>

namespace wick::detail {

/// Whether it has exactly the type of one of Wick's losses or modules.
bool is_built_in_part(const torch::nn::Module& module);

}  // namespace wick::detail
