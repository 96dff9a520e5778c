#pragma once
#include <wick/core/detail/host.h>

#include <torch/autograd.h>

#include <functional>

// Gear 2 for small formulas. A dozen operators on a minibatch cost as much as its networks do, so
// one loop finds a formula's value and slopes together, and one autograd node applies the slopes.
namespace wick::detail {

/// Whether the fast path is on, the `inputs` are plain floats with something in them, and the
/// `constants` are that too and need no gradient.
bool can_fuse(at::TensorList inputs, at::TensorList constants = {});

/// The same formula in LibTorch's operators, for second derivatives.
using ReferenceFormula = std::function<torch::Tensor(at::TensorList inputs)>;

/// Makes `value`, [*B], differentiable. An input is [*B], [*B, A], or [A] for one that every row
/// shares. `slopes` has, for each input in turn, ∂ value[row] / ∂ input[row, a] as [rows, A].
torch::Tensor with_slopes(const torch::Tensor& value, at::TensorList inputs,
                          std::vector<float> slopes, ReferenceFormula reference);

/// The gradients that a backward pass of `context` wants, in a form that can be differentiated
/// again: by running `reference` anew.
std::vector<torch::Tensor> differentiable_grads(const ReferenceFormula& reference,
                                                at::TensorList inputs, const torch::Tensor& dy,
                                                torch::autograd::AutogradContext* context);

}  // namespace wick::detail
