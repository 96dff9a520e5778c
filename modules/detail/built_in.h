#pragma once
#include <torch/nn/module.h>

namespace wick::detail {

/// Whether it has exactly the type of one of Wick's networks, policies or critics. Those read no
/// C++ variable that changes, and so are compiled without being asked.
bool is_built_in_module(const torch::nn::Module& module);

}  // namespace wick::detail
