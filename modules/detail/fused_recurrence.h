#pragma once
#include <wick/core/detail/fused_rows.h>

namespace wick::detail {

/// Whether the kernels can stand in for a loop over time: in gear 2, and in a plan.
bool can_fuse_recurrence(at::TensorList inputs);

/// The states after each step, as one autograd node. The `inputs` are the input's share of the
/// gates, the stored states, `continues` as floats, weight_hh and bias_hh. `reference` computes the
/// same from them, for second derivatives.
torch::Tensor fused_recurrence(at::TensorList inputs, torch::Tensor (*reference)(at::TensorList));

}  // namespace wick::detail
