#pragma once
// Gear 2 for the formulas of functional.h. Each gives nothing unless its tensors are CPU float32.
#include <wick/objectives/functional.h>

namespace wick::detail {

std::optional<torch::Tensor> fused_distance(const torch::Tensor& prediction,
                                            const torch::Tensor& target, Distance kind);

std::optional<torch::Tensor> fused_standardize(const torch::Tensor& x, double floor);

std::optional<torch::Tensor> fused_clipped_surrogate(const torch::Tensor& log_ratio,
                                                     const torch::Tensor& advantage,
                                                     const torch::Tensor& epsilon);

}  // namespace wick::detail
