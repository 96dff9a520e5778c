#pragma once
#include <wick/core/module.h>
#include <wick/core/random.h>

namespace wick {

enum class Init {
  kUniform,     // PyTorch's default: weights and biases uniform in ±1 / sqrt(inputs).
  kOrthogonal,  // Orthogonal weights (Saxe et al. 2014) and zero biases, as is usual for PPO.
};

/// y = x weightᵀ + bias.
class Linear : public Module {
 public:
  WICK_BUILT_IN

  /// Draws the weights from `rng`, times `gain`, and puts them on the default device.
  Linear(int64_t in, int64_t out, Rng& rng, Init init = Init::kUniform, double gain = 1);
  /// Takes these very tensors as its parameters, so layers given the same ones are tied.
  Linear(const torch::Tensor& weight, const torch::Tensor& bias);

  const torch::Tensor& weight() const { return weight_; }  // [out, in]
  const torch::Tensor& bias() const { return bias_; }      // [out]
  /// The weight and bias that `forward` applies.
  virtual std::pair<torch::Tensor, torch::Tensor> effective() const { return {weight_, bias_}; }
  torch::Tensor forward(const torch::Tensor& input) const;

 private:
  explicit Linear(const std::pair<torch::Tensor, torch::Tensor>& both)
      : Linear(both.first, both.second) {}
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;

  torch::Tensor weight_, bias_;
};

}  // namespace wick
