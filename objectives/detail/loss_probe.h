#pragma once
#include <wick/core/detail/generator.h>
#include <wick/objectives/loss_module.h>

namespace wick::detail {

struct NamedParameters {
  std::vector<std::string> names;
  std::vector<torch::Tensor> tensors;
};

/// A loss and a batch, which can be run again and again from the state that they have now.
class LossProbe {
 public:
  LossProbe(LossModule& loss, TensorDict batch);

  LossModule& loss() const { return loss_; }
  const TensorDict& batch() const { return batch_; }

  /// Puts the loss back in that state, without gradients, and returns a new copy of the batch.
  TensorDict rewind() const;
  /// Puts everything back, gradients included, even after the loss has been moved.
  void restore() const;
  /// Rewinds, and returns the `summed_terms` of one `forward`.
  TensorDict terms() const;

  /// Each parameter that needs a gradient, once.
  NamedParameters parameters() const;
  bool is_in_target(const torch::Tensor& parameter) const;

 private:
  void reset_state() const;

  struct SavedTensor {
    torch::Tensor tensor, data, grad;
    bool requires_grad;
  };
  LossModule& loss_;
  TensorDict batch_;
  std::optional<torch::TensorOptions> placement_;
  GearReport gear_;
  NamedTensors state_;
  std::vector<SavedTensor> tensors_;
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;  // Parents come before their children.
  std::vector<SavedGenerator> generators_;
};

/// The terms to minimise, each summed to one number.
TensorDict summed_terms(const TensorDict& output);

/// ∂term / ∂input for each input, undefined where autograd has no path. The graph is kept.
std::vector<torch::Tensor> term_gradients(const torch::Tensor& term,
                                          const std::vector<torch::Tensor>& inputs);

/// Equal shapes and elements, with NaN equal to itself.
bool same_elements(const torch::Tensor& a, const torch::Tensor& b);

}  // namespace wick::detail
