#pragma once
#include <wick/core/fields.h>
#include <wick/modules/linear.h>
#include <wick/modules/norms.h>

#include <vector>

namespace wick {

/// Gear 2 has no SiLU, GELU or Mish, so outside a plan an MLP that uses them runs in gear 1.
enum class Activation { kTanh, kRelu, kElu, kSilu, kGelu, kMish };

Choices<Activation> activation_names();

struct MLPOptions {
  int64_t in = 0;
  int64_t out = 0;
  std::vector<int64_t> hidden = {64, 64};
  Activation activation = Activation::kTanh;
  bool activate_last = false;  // As for a trunk that feeds other networks.
  Init init = Init::kUniform;  // Orthogonal hidden layers have a gain of √2.
  double output_gain = 1;      // Scales the last layer's first weights.
  double noisy_sigma = 0;      // If positive, every layer is a NoisyLinear; 0.5 is usual.
  Norm norm = Norm::kNone;
  double dropout = 0;

  /// Those that a config sets. The loss that asks for the network sets the rest.
  Fields fields() {
    return {{"hidden", hidden, kPositive, "The widths of the hidden layers; [] is linear."},
            Field("activation", activation, activation_names(), "What follows each hidden layer.")
                .by_default("tanh; relu off-policy"),
            Field("init", init, {{"uniform", Init::kUniform}, {"orthogonal", Init::kOrthogonal}},
                  "How the first weights are drawn; uniform is PyTorch's default.")
                .by_default("orthogonal; uniform off-policy"),
            Field("norm", norm, norm_names(), "What comes before each activation.")
                .by_default("none; layer for pqn"),
            {"dropout", dropout, kUnderOne,
             "The share of each hidden layer's outputs that an update drops, before the norm."}};
  }
};

/// A stack of fully connected layers. Each hidden one is followed by any dropout, any norm, and the
/// activation. Its parameters are named as in the equivalent torch.nn.Sequential: without dropout
/// or a norm, 0.weight, 0.bias, 2.weight and so on.
///
/// Without those two, and in CPU float32, the whole stack is one autograd node over Wick's kernels.
class MLP : public Module {
 public:
  WICK_BUILT_IN

  MLP(const MLPOptions& options, Rng& rng);
  MLP(std::vector<std::shared_ptr<Linear>> layers, Activation activation,
      bool activate_last = false, Norm norm = Norm::kNone, double dropout = 0);

  /// [*, in] -> [*, out]. The input is cast to the weights' type.
  torch::Tensor forward(const torch::Tensor& input) const;

  const std::vector<std::shared_ptr<Linear>>& layers() const { return layers_; }
  Activation activation() const { return activation_; }
  bool activate_last() const { return activate_last_; }
  Norm norm() const { return norm_; }
  double dropout() const { return dropout_; }
  int64_t in_features() const { return layers_.front()->weight().size(1); }
  int64_t out_features() const { return layers_.back()->weight().size(0); }

  void pretty_print(std::ostream& stream) const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;

  std::vector<std::shared_ptr<Linear>> layers_;
  Activation activation_;
  bool activate_last_;
  Norm norm_;
  double dropout_;
  std::vector<std::shared_ptr<NormLayer>> norms_;  // For each activated layer, if there is a norm.
};

inline std::shared_ptr<MLP> mlp(const MLPOptions& options, Rng& rng) {
  return std::make_shared<MLP>(options, rng);
}

torch::Tensor activate(const torch::Tensor& x, Activation activation);

}  // namespace wick
