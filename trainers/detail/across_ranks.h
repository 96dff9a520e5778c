#pragma once
// Keeping the ranks' weights the same.
#include <wick/core/tensor_dict.h>

namespace wick::detail {

/// Gives every rank the values of rank 0's floating tensors.
void copy_from_first_rank(const std::vector<torch::Tensor>& tensors);

/// Gives every rank the mean of each floating tensor.
void average_in_place(const std::vector<torch::Tensor>& tensors);

/// Averages the parameters' gradients over the ranks, and the mean of each term, in one buffer. A
/// gradient that no rank has stays undefined. Returns the terms, each filled with its average.
TensorDict average_over_ranks(const std::vector<torch::Tensor>& parameters,
                              const TensorDict& terms);

}  // namespace wick::detail
