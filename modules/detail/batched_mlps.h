#pragma once
#include <wick/modules/keyed.h>

#include <optional>

namespace wick::detail {

/// The outputs of networks that end in MLPs of one shape, [members, *B, out], with one batched
/// product for each layer. If `members` is defined, only those run. Nothing for other networks.
std::optional<torch::Tensor> batched_outputs(const Sequence::Stages& networks,
                                             const TensorDict& step,
                                             const torch::Tensor& members = {});

}  // namespace wick::detail
