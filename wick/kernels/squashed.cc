#include <wick/kernels/squashed.h>

#include <wick/kernels/distributions.h>
#include <wick/kernels/elementwise.h>

#include <algorithm>
#include <cmath>

namespace wick::kernels {
namespace {

/// Calls `body(row, column, flat index)`.
template <class Body>
void for_elements(ConstMatrix shape, Body body) {
  for (size_t r = 0, i = 0; r < shape.rows; ++r) {
    for (size_t a = 0; a < shape.cols; ++a, ++i) body(r, a, i);
  }
}

}  // namespace

void stretch(ConstMatrix standard, const float* centre, const float* radius, Matrix action) {
  for_elements(action, [&](size_t, size_t a, size_t i) {
    action.data[i] = centre[a] + radius[a] * standard.data[i];
  });
}

void divide_columns(Matrix values, const float* radius) {
  for_elements(values, [&](size_t, size_t a, size_t i) { values.data[i] /= radius[a]; });
}

void multiply_columns(Matrix values, const float* radius) {
  for_elements(values, [&](size_t, size_t a, size_t i) { values.data[i] *= radius[a]; });
}

void squash(Bounds bounds, ConstMatrix output, Matrix action) {
  std::copy_n(output.data, output.rows * output.cols, action.data);
  kernels::tanh({action.data, output.rows * output.cols});
  for_elements(action, [&](size_t, size_t a, size_t i) {
    action.data[i] = bounds.centre(a) + bounds.radius(a) * action.data[i];
  });
}

void squash_backward(Bounds bounds, ConstMatrix action, ConstMatrix d_action, Matrix d_output) {
  for_elements(action, [&](size_t, size_t a, size_t i) {
    const float squashed =
        bounds.radius(a) == 0 ? 0 : (action.data[i] - bounds.centre(a)) / bounds.radius(a);
    d_output.data[i] = d_action.data[i] * bounds.radius(a) * (1 - squashed * squashed);
  });
}

// The loops are cut where a function is needed, so that each one runs on whole vectors.
void TanhNormalSample::forward(const Head& head, ConstMatrix output, ConstMatrix noise,
                               Matrix action, float* log_prob) {
  bounds_ = head.bounds;
  noise_ = noise;
  for (auto* values : {&scale_, &scale_slope_, &squashed_, &first_, &second_})
    values->resize(noise.rows * noise.cols);
  const auto raw = [&](size_t r, size_t a) { return output(r, noise.cols + a) + head.shift; };

  // softplus(x) = max(x, 0) + ln(1 + e), with e = exp(-|x|).
  for_elements(noise, [&](size_t r, size_t a, size_t i) { first_[i] = -std::abs(raw(r, a)); });
  kernels::exp(first_);
  std::ranges::transform(first_, second_.begin(), [](float e) { return 1 + e; });
  kernels::log(second_);
  std::fill_n(log_prob, noise.rows, 0.0F);
  for_elements(noise, [&](size_t r, size_t a, size_t i) {
    const float x = raw(r, a), e = first_[i];
    const float log1p = e < 1e-2F ? e * (1 - e * (0.5F - e / 3)) : second_[i];
    scale_[i] = std::max(x, 0.0F) + log1p + head.min_std;
    scale_slope_[i] = (x < 0 ? e : 1) / (1 + e);
    squashed_[i] = output(r, a) + scale_[i] * noise.data[i];
    first_[i] = -2 * std::abs(squashed_[i]);
    log_prob[r] -=
        noise.data[i] * noise.data[i] / 2 + static_cast<float>(kHalfLogTwoPi) + first_[i];
  });

  // 1 - tanh² u = 4e / (1 + e)², with e = exp(-2|u|), whose logarithm is already counted.
  kernels::exp(first_);
  kernels::tanh(squashed_);
  for_elements(noise, [&](size_t, size_t a, size_t i) {
    second_[i] = 4 * scale_[i] * bounds_.radius(a) / ((1 + first_[i]) * (1 + first_[i]));
    action.data[i] = bounds_.centre(a) + bounds_.radius(a) * squashed_[i];
  });
  kernels::log(second_);
  for_elements(noise, [&](size_t r, size_t, size_t i) { log_prob[r] -= second_[i]; });
}

void TanhNormalSample::backward(ConstMatrix d_action, float d_log_prob, Matrix d_output) const {
  for_elements(noise_, [&](size_t r, size_t a, size_t i) {
    const float t = squashed_[i];
    const float d_unsquashed =
        d_action.data[i] * bounds_.radius(a) * (1 - t * t) + d_log_prob * 2 * t;
    d_output(r, a) = d_unsquashed;
    d_output(r, noise_.cols + a) =
        (d_unsquashed * noise_.data[i] - d_log_prob / scale_[i]) * scale_slope_[i];
  });
}

}  // namespace wick::kernels
