#pragma once
#include <wick/kernels/distance.h>
#include <wick/kernels/matrix.h>

#include <cstdint>
#include <span>

// From Q-networks' outputs to their gradients. Matrices have no gaps between rows.
namespace wick::kernels {

/// The steps of a batch, as every off-policy loss reads them.
struct Transitions {
  const float* reward;
  const bool* terminated;
  const int64_t* steps;     // Until the next observation; null for 1.
  const float* importance;  // Null for 1.
  float gamma;
  float scale;  // 1 / batch size, for a mean.

  Transitions from(std::size_t first) const {
    return {reward + first,
            terminated + first,
            steps ? steps + first : nullptr,
            importance ? importance + first : nullptr,
            gamma,
            scale};
  }
  float discount(std::size_t r) const {
    if (terminated[r]) return 0;
    return steps ? std::pow(gamma, static_cast<float>(steps[r])) : gamma;
  }
  float target(std::size_t r, float next_value) const {
    return reward[r] + (terminated[r] ? 0 : discount(r) * next_value);
  }
  /// Row r's share of the loss.
  float weight(std::size_t r) const { return importance ? scale * importance[r] : scale; }
};

/// Regresses one column of each row of `q` on `target`: that of `action`, or the only one if that
/// is null. Returns the weighted loss, and raises each `worst_error` to at least |q - target|.
double regress_q(const Transitions& steps, Distance kind, ConstMatrix q, const int64_t* action,
                 const float* target, Matrix d_q, float* worst_error);

/// values [rows, actions] = the mean return under logits [rows, atoms · actions].
void expected_returns(ConstMatrix logits, std::span<const float> support, Matrix values);

/// C51: the cross-entropy from the projected return of `next_action` to that of `action`. Writes
/// each row's to `errors`, and returns the weighted loss.
double categorical_q_gradient(const Transitions& steps, std::span<const float> support,
                              ConstMatrix logits, const int64_t* action, ConstMatrix next_logits,
                              const int64_t* next_action, Matrix d_logits, float* errors);

}  // namespace wick::kernels
