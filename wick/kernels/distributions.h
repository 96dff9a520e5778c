#pragma once
#include <wick/kernels/matrix.h>

#include <cstdint>
#include <span>

// Action distributions on plain memory. A mask marks the legal choices, and may be null.
namespace wick::kernels {

constexpr double kHalfLogTwoPi = 0.9189385332046727;
/// How near a squashed action may come to its bound when tanh is inverted.
constexpr float kTanhLimit = 1 - 0x1p-20F;
constexpr const char* kNoLegalAction =
    "The action mask leaves no legal action. End the episode instead, or add an action that waits.";

float softplus(float x);

/// The first legal choice with the highest score. Throws if none is legal.
std::size_t best_legal(std::span<const float> scores, const bool* mask);

/// Samples by the Gumbel-max trick, from uniform `noise`, which it overwrites.
std::size_t sample_categorical(std::span<const float> logits, const bool* mask,
                               std::span<float> noise, float& log_prob);

/// Each row's normal log-density, and its slopes, [rows, cols]. `scale` may be one shared row.
void normal_log_prob(ConstMatrix action, ConstMatrix loc, ConstMatrix scale, float* log_prob,
                     float* d_loc, float* d_scale);

/// The log-density of one number of a squashed action.
float tanh_normal_log_prob(float action, float loc, float scale, float centre, float radius);
/// The same from the sample before tanh, which is exact even at the bounds.
float unsquashed_log_prob(float sample, float loc, float scale, float radius);

/// Row by row: probs = softmax(logits), and log_probs their logarithms, or 0 where illegal. The
/// outputs have no gaps between rows, and `scratch` has a float for each row.
void softmax(ConstMatrix logits, const bool* mask, Matrix probs, Matrix log_probs, float* scratch);

}  // namespace wick::kernels
