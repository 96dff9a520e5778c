#include <wick/kernels/policy_gradient.h>

#include <wick/kernels/distributions.h>
#include <wick/kernels/elementwise.h>
#include <wick/kernels/mlp.h>

#include <array>

namespace wick::kernels {
namespace {

using Column = std::array<float, kBlockRows>;

/// Replaces each log-probability by the objective's slope with respect to it.
void surrogate_slopes(const Surrogate& s, std::span<float> log_prob, PolicyGradientSums& total) {
  const auto advantage = [&](size_t r) { return s.standardize(s.advantage[r]); };
  PolicyGradientSums sums;
  if (!s.old_log_prob) {
    for (size_t r = 0; r < log_prob.size(); ++r) {
      sums.objective -= advantage(r) * log_prob[r];
      log_prob[r] = -advantage(r) * s.weight;
    }
    total += sums;
    return;
  }
  for (size_t r = 0; r < log_prob.size(); ++r) sums.log_ratio += log_prob[r] -= s.old_log_prob[r];
  kernels::exp(log_prob);
  for (size_t r = 0; r < log_prob.size(); ++r) {
    const float ratio = log_prob[r];
    const auto [loss, slope] = clipped_surrogate(ratio, advantage(r), s.clip_epsilon);
    sums.objective += loss;
    sums.clipped += std::abs(ratio - 1) > s.clip_epsilon ? 1 : 0;
    sums.ratio += ratio;
    sums.ratio_squared += double{ratio} * ratio;
    sums.max_ratio = std::max<double>(sums.max_ratio, ratio);
    log_prob[r] = slope * s.weight;
  }
  total += sums;
}

}  // namespace

PolicyGradientSums& PolicyGradientSums::operator+=(const PolicyGradientSums& other) {
  using Sums = PolicyGradientSums;
  for (const auto sum :
       {&Sums::objective, &Sums::log_ratio, &Sums::clipped, &Sums::ratio, &Sums::ratio_squared,
        &Sums::entropy, &Sums::critic, &Sums::value_clipped, &Sums::target, &Sums::target_squared,
        &Sums::residual, &Sums::residual_squared}) {
    this->*sum += other.*sum;
  }
  max_ratio = std::max(max_ratio, other.max_ratio);
  return *this;
}

void categorical_policy_gradient(const Surrogate& surrogate, ConstMatrix logits, const bool* mask,
                                 const int64_t* action, Matrix d_logits, PolicyGradientSums& sums) {
  thread_local Buffer storage;
  const Matrix p = d_logits, log_p = storage.matrix(logits.rows, logits.cols);
  Column slope;
  softmax(logits, mask, p, log_p, slope.data());
  for (size_t r = 0; r < p.rows; ++r) {
    const bool legal = !mask || mask[r * p.cols + action[r]];
    slope[r] = legal ? log_p(r, action[r]) : -INFINITY;
  }
  surrogate_slopes(surrogate, {slope.data(), p.rows}, sums);

  // ∂ log p(a) / ∂ logit(i) = [i = a] - p(i), and ∂ H / ∂ logit(i) = -p(i) (log p(i) + H).
  const float bonus = surrogate.entropy_coeff * surrogate.weight;
  double total_entropy = 0;
  for (size_t r = 0; r < p.rows; ++r) {
    float entropy = 0;
    for (size_t i = 0; i < p.cols; ++i) entropy -= p(r, i) * log_p(r, i);
    for (size_t i = 0; i < p.cols; ++i) p(r, i) *= bonus * (log_p(r, i) + entropy) - slope[r];
    d_logits(r, action[r]) += slope[r];
    total_entropy += entropy;
  }
  sums.entropy += total_entropy;
}

void normal_policy_gradient(const Surrogate& surrogate, ConstMatrix mean, const float* log_std,
                            ConstMatrix action, Matrix d_mean, float* d_log_std,
                            PolicyGradientSums& sums) {
  const auto rows = static_cast<float>(mean.rows);
  const Matrix noise = d_mean;
  Column slope{};
  for (size_t a = 0; a < mean.cols; ++a) {
    const float precision = std::exp(-log_std[a]);
    const float log_normaliser = log_std[a] + static_cast<float>(kHalfLogTwoPi);
    for (size_t r = 0; r < mean.rows; ++r) {
      noise(r, a) = (action(r, a) - mean(r, a)) * precision;
      slope[r] -= noise(r, a) * noise(r, a) / 2 + log_normaliser;
    }
    sums.entropy += rows * (log_normaliser + 0.5);
  }
  surrogate_slopes(surrogate, {slope.data(), mean.rows}, sums);

  for (size_t a = 0; a < mean.cols; ++a) {
    const float precision = std::exp(-log_std[a]);
    float d_spread = -surrogate.entropy_coeff * surrogate.weight * rows;
    for (size_t r = 0; r < mean.rows; ++r) {
      d_spread += slope[r] * (noise(r, a) * noise(r, a) - 1);
      d_mean(r, a) = slope[r] * noise(r, a) * precision;
    }
    if (d_log_std) d_log_std[a] += d_spread;
  }
}

void value_gradient(const ValueRegression& regression, std::span<const float> value, float* d_value,
                    PolicyGradientSums& total) {
  PolicyGradientSums sums;
  for (size_t r = 0; r < value.size(); ++r) {
    const float target = regression.target[r], residual = value[r] - target;
    ValueAndSlope loss = distance(regression.distance, residual);
    if (regression.old_value) {
      const float moved = value[r] - regression.old_value[r];
      if (!(std::abs(moved) <= regression.clip)) {
        const float held =
            regression.old_value[r] + std::clamp(moved, -regression.clip, regression.clip);
        const float clipped = distance(regression.distance, held - target).value;
        if (!(clipped <= loss.value)) loss = {clipped, 0};
        sums.value_clipped += 1;
      }
    }
    d_value[r] = loss.slope * regression.weight;
    sums.critic += loss.value;
    sums.target += target;
    sums.target_squared += double{target} * target;
    sums.residual += residual;
    sums.residual_squared += double{residual} * residual;
  }
  total += sums;
}

}  // namespace wick::kernels
