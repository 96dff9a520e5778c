#pragma once
#include <wick/kernels/mlp.h>
#include <wick/modules/mlp.h>

// Gears 1 and 2 of an MLP.
namespace wick::detail {

using KernelLayers = c10::SmallVector<kernels::Layer, 6>;

/// Whether the kernels may run this network: the fast path is on, its weights are CPU float32 and
/// its activation has a kernel.
bool is_fusable(const MLP& mlp);

/// Weight and bias of each layer in turn.
std::vector<torch::Tensor> layer_tensors(const MLP& mlp);

torch::Tensor reference_mlp(torch::Tensor x, at::TensorList tensors, Activation activation,
                            bool activate_last);
torch::Tensor fused_mlp(const MLP& mlp, const torch::Tensor& x);

}  // namespace wick::detail
