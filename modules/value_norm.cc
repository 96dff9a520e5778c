#include <wick/modules/value_norm.h>

namespace wick {

ValueNorm::ValueNorm()
    : mean_(register_buffer("mean", torch::zeros({}, default_options().dtype(torch::kFloat)))),
      variance_(register_buffer("variance", torch::ones_like(mean_))),
      batches_(register_buffer("batches", torch::zeros_like(mean_, torch::kLong))) {}

// The law of total variance, with a weight of 1 / n for the n-th minibatch.
void ValueNorm::update(const torch::Tensor& mean, const torch::Tensor& mean_square) {
  const torch::NoGradGuard no_grad;
  const torch::Tensor weight = 1 / batches_.add_(1).to(mean_.scalar_type()), scale = deviation();
  const torch::Tensor shift = weight * scale * mean;
  variance_.copy_((1 - weight) * variance_ + weight * scale.square() * mean_square -
                  shift.square());
  mean_.add_(shift);
}

}  // namespace wick
