#pragma once
#include <wick/core/key.h>
#include <wick/core/module.h>

namespace wick {

/// The mean and deviation of all the value targets so far. A critic that has one gives values of
/// about unit size, whatever the size of the returns (Yu et al. 2022, arXiv:2103.01955).
class ValueNorm final : public Module {
 public:
  WICK_BUILT_IN

  ValueNorm();

  torch::Tensor normalize(const torch::Tensor& value) const {
    return (value - mean_) / deviation();
  }
  torch::Tensor denormalize(const torch::Tensor& value) const {
    return value * deviation() + mean_;
  }

  /// Takes in one more minibatch, given the mean of its normalised targets and of their squares.
  void update(const torch::Tensor& mean, const torch::Tensor& mean_square);

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<ValueNorm>();
  }
  /// It is at least 0.01, so that the first reward of a sparse task is not magnified without limit.
  torch::Tensor deviation() const { return variance_.clamp_min(1e-4).sqrt(); }

  torch::Tensor mean_, variance_, batches_;
};

/// Such as "state_value_normalized".
inline Key normalized_key(const Key& value) { return value.str() + "_normalized"; }

}  // namespace wick
