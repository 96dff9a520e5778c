#pragma once
#include <wick/kernels/mlp.h>

// Continuous actions squashed by tanh, forwards and backwards. Matrices have no gaps between rows.
namespace wick::kernels {

struct Bounds {
  const float *low, *high;
  float centre(std::size_t a) const { return (high[a] + low[a]) / 2; }
  float radius(std::size_t a) const { return (high[a] - low[a]) / 2; }
};

/// action = centre + radius · standard, with a centre and a radius for each column.
void stretch(ConstMatrix standard, const float* centre, const float* radius, Matrix action);
/// Divides or multiplies each column by its radius, as the gradients of such a map need.
void divide_columns(Matrix values, const float* radius);
void multiply_columns(Matrix values, const float* radius);

/// action = centre + radius · tanh(output)
void squash(Bounds bounds, ConstMatrix output, Matrix action);
void squash_backward(Bounds bounds, ConstMatrix action, ConstMatrix d_action, Matrix d_output);

/// A reparameterised sample from network outputs [loc, raw], with scale softplus(raw + shift) +
/// min_std. It keeps what its backward pass needs.
class TanhNormalSample {
 public:
  struct Head {
    Bounds bounds;
    float shift, min_std;
  };
  void forward(const Head& head, ConstMatrix output, ConstMatrix noise, Matrix action,
               float* log_prob);
  /// `d_log_prob` is the same for every row.
  void backward(ConstMatrix d_action, float d_log_prob, Matrix d_output) const;

 private:
  Bounds bounds_{};
  ConstMatrix noise_;
  std::vector<float> scale_, scale_slope_, squashed_, first_, second_;
};

}  // namespace wick::kernels
