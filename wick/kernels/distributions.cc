#include <wick/kernels/distributions.h>

#include <wick/kernels/elementwise.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace wick::kernels {

float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

std::size_t best_legal(std::span<const float> scores, const bool* mask) {
  std::size_t best = mask ? std::find(mask, mask + scores.size(), true) - mask : 0;
  if (best == scores.size()) throw std::invalid_argument(kNoLegalAction);
  for (std::size_t i = best + 1; i < scores.size(); ++i) {
    if ((!mask || mask[i]) && scores[i] > scores[best]) best = i;
  }
  return best;
}

std::size_t sample_categorical(std::span<const float> logits, const bool* mask,
                               std::span<float> noise, float& log_prob) {
  const float top = logits[best_legal(logits, mask)];
  float total = 0;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const float weight = !mask || mask[i] ? std::exp(logits[i] - top) : 0;
    total += weight;
    noise[i] = weight / -std::log(noise[i]);  // The exponential of the Gumbel score.
  }
  const std::size_t choice = best_legal(noise, mask);
  log_prob = logits[choice] - top - std::log(total);
  return choice;
}

void normal_log_prob(ConstMatrix action, ConstMatrix loc, ConstMatrix scale, float* log_prob,
                     float* d_loc, float* d_scale) {
  std::fill_n(log_prob, loc.rows, 0.0F);
  for (std::size_t a = 0; a < loc.cols; ++a) {
    float precision = 0, log_normaliser = 0;
    for (std::size_t r = 0; r < loc.rows; ++r) {
      if (r < scale.rows) {
        precision = 1 / scale(r, a);
        log_normaliser = std::log(scale(r, a)) + static_cast<float>(kHalfLogTwoPi);
      }
      const float noise = (action(r, a) - loc(r, a)) * precision;
      log_prob[r] -= noise * noise / 2 + log_normaliser;
      d_loc[r * loc.cols + a] = noise * precision;
      d_scale[r * loc.cols + a] = (noise * noise - 1) * precision;
    }
  }
}

float tanh_normal_log_prob(float action, float loc, float scale, float centre, float radius) {
  const float squashed = std::clamp((action - centre) / radius, -kTanhLimit, kTanhLimit);
  const float noise = (std::atanh(squashed) - loc) / scale;
  return -noise * noise / 2 - static_cast<float>(kHalfLogTwoPi) -
         std::log(scale * radius * (1 - squashed) * (1 + squashed));
}

// 1 - tanh² u = 4e / (1 + e)², with e = exp(-2|u|).
float unsquashed_log_prob(float sample, float loc, float scale, float radius) {
  const float noise = (sample - loc) / scale, log_e = -2 * std::abs(sample);
  return -noise * noise / 2 - static_cast<float>(kHalfLogTwoPi) - std::log(4 * scale * radius) -
         log_e + 2 * std::log1p(std::exp(log_e));
}

void softmax(ConstMatrix logits, const bool* mask, Matrix probs, Matrix log_probs, float* scratch) {
  const std::size_t n = logits.cols;
  for (std::size_t r = 0; r < logits.rows; ++r) {
    const float* const row = logits.row(r);
    const bool* const legal = mask ? mask + r * n : nullptr;
    float top = row[0];
    if (legal) {
      top = row[best_legal({row, n}, legal)];
    } else {
      for (std::size_t i = 1; i < n; ++i) top = std::max(top, row[i]);
    }
    for (std::size_t i = 0; i < n; ++i) probs(r, i) = log_probs(r, i) = row[i] - top;
    for (std::size_t i = 0; legal && i < n; ++i) {
      if (!legal[i]) probs(r, i) = -std::numeric_limits<float>::infinity();
    }
  }
  kernels::exp({probs.data, logits.rows * n});
  for (std::size_t r = 0; r < logits.rows; ++r) {
    float total = 0;
    for (std::size_t i = 0; i < n; ++i) total += probs(r, i);
    const float share = 1 / total;
    for (std::size_t i = 0; i < n; ++i) probs(r, i) *= share;
    scratch[r] = total;
  }
  kernels::log({scratch, logits.rows});
  for (std::size_t r = 0; r < logits.rows; ++r) {
    for (std::size_t i = 0; i < n; ++i) {
      log_probs(r, i) = !mask || mask[r * n + i] ? log_probs(r, i) - scratch[r] : 0;
    }
  }
}

}  // namespace wick::kernels
