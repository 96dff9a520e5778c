#pragma once
#include <wick/core/checks.h>

namespace wick::detail {

/// A parameter of the distribution that acted.
inline torch::Tensor recorded(const TensorDict& batch, const Key& key) {
  return required(batch, key, "the collector, with this actor,").detach();
}

}  // namespace wick::detail
