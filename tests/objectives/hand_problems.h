#pragma once
#include <wick/modules/mlp.h>
#include <wick/objectives/loss_module.h>

#include <torch/torch.h>

#include <vector>

// Networks and transitions that are small enough to work through by hand.
namespace wick::hand {

inline torch::Tensor floats(const std::vector<float>& values) { return torch::tensor(values); }
/// [n, 1]
inline torch::Tensor column(const std::vector<float>& values) {
  return floats(values).unsqueeze(-1);
}
/// [n, 1], true where the value is not 0.
inline torch::Tensor flags(const std::vector<float>& values) { return column(values) != 0; }

/// One layer, whose `weight` [out, in] is given row by row.
inline std::shared_ptr<MLP> affine(const std::vector<float>& weight,
                                   const std::vector<float>& bias) {
  const torch::Tensor offset = floats(bias);
  std::vector<std::shared_ptr<Linear>> layers;
  layers.push_back(
      std::make_shared<Linear>(floats(weight).reshape({offset.numel(), -1}).clone(), offset));
  return std::make_shared<MLP>(std::move(layers), Activation::kTanh);
}

/// Gives `outputs` for any observation of one number.
inline std::shared_ptr<MLP> constant(const std::vector<float>& outputs) {
  return affine(std::vector<float>(outputs.size(), 0.0F), outputs);
}

inline torch::Tensor weight_of(const MLP& network) { return network.layers().back()->weight(); }
inline torch::Tensor bias_of(const MLP& network) { return network.layers().back()->bias(); }

inline void overwrite(const torch::Tensor& tensor, double value) { tensor.detach().fill_(value); }

/// A step for each reward. Observations are [0], the action is index 0, and no episode ends.
inline TensorDict transitions(const std::vector<float>& rewards) {
  const auto rows = static_cast<int64_t>(rewards.size());
  TensorDict batch({}, std::vector<int64_t>(1, rows));
  batch.set("observation", torch::zeros({rows, 1}));
  batch.set("action", torch::zeros({rows}, torch::kLong));
  batch.set("next.observation", torch::zeros({rows, 1}));
  batch.set("next.reward", column(rewards));
  batch.set("next.terminated", torch::zeros({rows, 1}, torch::kBool));
  return batch;
}

/// The parameters of the loss's child with this name, such as "target_value".
inline std::vector<torch::Tensor> child_parameters(const LossModule& loss,
                                                   const std::string& name) {
  return loss.named_children()[name]->parameters();
}

}  // namespace wick::hand
