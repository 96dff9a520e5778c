#pragma once
#include <wick/kernels/distance.h>
#include <wick/kernels/statistics.h>

#include <cstdint>
#include <span>

// From an actor's and a critic's outputs to their gradients, for A2C and PPO. Each function takes
// at most kBlockRows rows. `weight` is one row's share of the loss: 1 / batch size for a mean.
namespace wick::kernels {

/// -min(r A, clip(r, 1 ± ε) A), and its slope with respect to log r.
inline ValueAndSlope clipped_surrogate(float ratio, float advantage, float epsilon) {
  const float gain = ratio * advantage,
              bounded = std::clamp(ratio, 1 - epsilon, 1 + epsilon) * advantage;
  return bounded < gain ? ValueAndSlope{-bounded, 0} : ValueAndSlope{-gain, -gain};
}

/// Sums over rows, from which the loss's terms and diagnostics follow.
struct PolicyGradientSums {
  double objective = 0, log_ratio = 0, clipped = 0, ratio = 0, ratio_squared = 0, max_ratio = 0;
  double entropy = 0;
  double critic = 0, value_clipped = 0;
  double target = 0, target_squared = 0, residual = 0, residual_squared = 0;

  PolicyGradientSums& operator+=(const PolicyGradientSums& other);
};

struct Surrogate {
  const float* advantage;
  Standardization standardize;  // Of the advantages.
  const float* old_log_prob;    // Null for -A log π. Otherwise -min(r A, clip(r, 1 ± ε) A).
  float clip_epsilon;
  float entropy_coeff;
  float weight;
};

/// `action` holds an index for each row. `d_logits` has no gaps between rows.
void categorical_policy_gradient(const Surrogate& surrogate, ConstMatrix logits, const bool* mask,
                                 const int64_t* action, Matrix d_logits, PolicyGradientSums& sums);

/// Adds to `d_log_std`, unless it is null.
void normal_policy_gradient(const Surrogate& surrogate, ConstMatrix mean, const float* log_std,
                            ConstMatrix action, Matrix d_mean, float* d_log_std,
                            PolicyGradientSums& sums);

struct ValueRegression {
  const float* target;
  const float* old_value;  // Null for no clipping.
  float clip;
  Distance distance;
  float weight;
};

void value_gradient(const ValueRegression& regression, std::span<const float> value, float* d_value,
                    PolicyGradientSums& sums);

}  // namespace wick::kernels
