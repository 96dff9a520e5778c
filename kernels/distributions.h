#pragma once
#include <wick/kernels/matrix.h>

#include <cstdint>

// Action distributions on plain memory.
namespace wick::kernels {

constexpr double kHalfLogTwoPi = 0.9189385332046727;
/// How near a squashed action may come to its bound when tanh is inverted.
constexpr float kTanhLimit = 1 - 0x1p-20F;
constexpr const char* kNoLegalAction =
    "The action mask leaves no legal action. End the episode instead, or add an action that waits.";

/// Each row's normal log-density, and its slopes, [rows, cols]. `scale` may be one shared row.
void normal_log_prob(ConstMatrix action, ConstMatrix loc, ConstMatrix scale, float* log_prob,
                     float* d_loc, float* d_scale);

}  // namespace wick::kernels
