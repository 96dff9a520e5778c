#pragma once
#include <cstddef>
#include <span>

// Single passes over spans of equal length, at any alignment. None allocates.
namespace wick::kernels {

/// Who reads a result. Writing over what another core has in its cache takes several times as long
/// as writing past the caches, so for other threads a kernel does that. The numbers are the same.
enum class Readers { kThisThread, kOtherThreads };

struct AdamStep {
  float beta1, beta2;
  float one_minus_beta1, one_minus_beta2;  // Taken in double: 1 - 0.999f is off by 1e-5.
  float step_size;                         // lr / (1 - β1^t)
  float inverse_correction;                // 1 / sqrt(1 - β2^t)
  float eps;
  float l2;     // Adam's weight decay: added to the gradient, times the weight.
  float decay;  // AdamW's: the factor on the weight, 1 - lr · weight_decay.
  Readers readers = Readers::kThisThread;  // Of the weights.
};

/// One Adam update of `weight` and its moments. Moments too small to matter become zero, because
/// they would otherwise settle on denormal values, which are slow.
void adam(const AdamStep& step, std::span<const float> grad, std::span<float> weight,
          std::span<float> exp_avg, std::span<float> exp_avg_sq) noexcept;

/// Σ x², without overflow for any finite input.
double sum_of_squares(std::span<const float> x) noexcept;
bool all_finite(std::span<const float> x) noexcept;

/// x *= factor
void scale(float factor, std::span<float> x) noexcept;
/// y += x
void add(std::span<const float> x, std::span<float> y) noexcept;
/// y += weight · (x - y)
void lerp(float weight, std::span<const float> x, std::span<float> y,
          Readers readers = Readers::kThisThread) noexcept;
/// y = x, for another thread to read.
void hand_over(std::span<const float> x, std::span<float> y) noexcept;

/// In place.
void exp(std::span<float> x) noexcept;

struct Rollouts {
  std::span<const float> reward, value, next_value;
  std::span<const bool> terminated, done;
  std::size_t steps;  // Of each, which lie in turn.
};

/// Generalised advantage estimation, and the advantages plus the values.
void generalized_advantage(const Rollouts& rollouts, float gamma, float lambda,
                           std::span<float> advantage, std::span<float> value_target) noexcept;

/// out[t] = x[t] + decay[t] · out[t + 1], with out[T] = 0: the recurrence behind returns and GAE.
// x, decay, out: [sequences, steps], row-major.
void reverse_scan(std::span<const float> x, std::span<const float> decay, std::size_t steps,
                  std::span<float> out) noexcept;

}  // namespace wick::kernels
