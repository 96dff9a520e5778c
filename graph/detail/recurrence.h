#pragma once
// The recurrence kernels as two operators, so that a recording has each pass as one call. They take
// CPU floats [..., time, features], and kernels/recurrence.h describes those.
#include <torch/types.h>

namespace wick::detail::graph {

struct Unrolled {
  torch::Tensor after, before, gates;
};

/// The cell is an LSTM if the inputs have four gates. `continues` is [..., time, 1].
Unrolled unroll(const torch::Tensor& inputs, const torch::Tensor& stored,
                const torch::Tensor& continues, const torch::Tensor& weight,
                const torch::Tensor& bias);

struct UnrolledSlopes {
  torch::Tensor inputs, stored;
  torch::Tensor hidden;  // Of the state's share of the gates.
};

UnrolledSlopes unroll_backward(const torch::Tensor& grad, const Unrolled& steps,
                               const torch::Tensor& continues, const torch::Tensor& weight);

}  // namespace wick::detail::graph
