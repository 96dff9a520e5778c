#pragma once
#include <wick/kernels/statistics.h>

namespace wick::detail {

constexpr double kDeviationFloor = 1e-6;

/// As kernels::standardization, of the values that all of the communicator's ranks have.
kernels::Standardization joint_standardization(std::span<const float> values, double floor);

}  // namespace wick::detail
