#pragma once
#include <wick/modules/linear.h>

namespace wick {

/// A layer with learned, factorised Gaussian noise (Fortunato et al. 2018, arXiv:1706.10295):
///   weight + weight_sigma ∘ f(ε_out) f(ε_in)ᵀ,  bias + bias_sigma ∘ f(ε_out),  f(x) = sgn(x) √|x|
/// The noise applies in training mode only, and changes only in `resample`. A loss resamples its
/// layers in `after_update`, and NoisyExploration does so for each step.
class NoisyLinear final : public Linear {
 public:
  WICK_BUILT_IN

  /// Takes the parameters of `mean`. Each deviation starts at sigma / √inputs.
  NoisyLinear(const Linear& mean, double sigma, Rng& rng);

  void resample(Rng& rng);
  bool has_weight_noise() const override { return true; }
  void resample_weight_noise(Rng& rng) override { resample(rng); }
  std::pair<torch::Tensor, torch::Tensor> effective() const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  torch::Tensor weight_sigma_, bias_sigma_, noise_;  // noise_ is f(ε_in), then f(ε_out).
};

}  // namespace wick
