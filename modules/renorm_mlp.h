#pragma once
#include <wick/modules/layers.h>
#include <wick/modules/mlp.h>

namespace wick {

struct RenormMLPOptions {
  int64_t in = 0;
  int64_t out = 0;
  std::vector<int64_t> hidden = {256, 256};
  Activation activation = Activation::kRelu;
  double momentum = 0.01;
  int64_t warmup_steps = 100'000;
  Init init = Init::kUniform;
  double output_gain = 1;  // Scales the last layer's first weights.

  Fields fields() {
    return {{"hidden", hidden, kPositive, "The widths of the hidden layers."},
            {"activation", activation, activation_names(), "What follows each hidden layer."},
            {"momentum", momentum, kPositiveFraction,
             "The weight of each batch in the running statistics."},
            {"warmup_steps", warmup_steps, kNotNegative,
             "Batches of plain batch norm, before renormalisation starts."}};
  }
};

/// The network of CrossQ: fully connected layers, with batch renormalisation before each of them.
class RenormMLP final : public Layer<RenormMLP, RenormMLPOptions> {
 public:
  WICK_BUILT_IN

  RenormMLP(const RenormMLPOptions& options, Rng& rng);

  /// [*, in] -> [*, out]
  torch::Tensor forward(const torch::Tensor& input) const;

  /// How many weights the matrices of such a network have.
  static double count_weights(const RenormMLPOptions& options);

 private:
  std::vector<std::shared_ptr<BatchNorm>> norms_;
  std::vector<std::shared_ptr<Linear>> layers_;
};

}  // namespace wick
