#pragma once
// Subclasses do not count here, since they may compute something else.
#include <torch/torch.h>

#include <typeinfo>

namespace wick::detail {

template <class... M>
bool is_one_of(const torch::nn::Module& module) {
  return ((typeid(module) == typeid(M)) || ...);
}

template <class M>
const M* exactly(const torch::nn::Module& module) {
  return is_one_of<M>(module) ? static_cast<const M*>(&module) : nullptr;
}

}  // namespace wick::detail
