#pragma once
#include <wick/modules/layers.h>
#include <wick/modules/mlp.h>

namespace wick {

struct ResidualMLPOptions {
  int64_t in = 0;
  int64_t out = 0;
  int64_t width = 128;
  int64_t blocks = 1;
  int64_t expansion = 4;
  Activation activation = Activation::kRelu;
  double dropout = 0;
  Init init = Init::kUniform;
  double output_gain = 1;  // Scales the last layer's first weights.

  Fields fields() {
    return {{"width", width, kPositive, "The features that pass from block to block."},
            {"blocks", blocks, {.low = 1, .high = 256}, "The residual blocks."},
            {"expansion",
             expansion,
             {.low = 1, .high = 256},
             "A block's hidden layer is this many times as wide."},
            {"activation", activation, activation_names(), "What follows that hidden layer."},
            {"dropout", dropout, kUnderOne, "The share of its outputs that an update drops."}};
  }
};

/// The network of SimBa, Lee et al. 2025 (arXiv:2410.09754): a linear layer, blocks of
///   x + MLP(LayerNorm(x)),
/// a LayerNorm and a linear layer. The paper also puts a Normalizer before it.
class ResidualMLP final : public Layer<ResidualMLP, ResidualMLPOptions> {
 public:
  WICK_BUILT_IN

  ResidualMLP(const ResidualMLPOptions& options, Rng& rng);

  /// [*, in] -> [*, out]
  torch::Tensor forward(const torch::Tensor& input) const;

  /// How many weights the matrices of such a network have.
  static double count_weights(const ResidualMLPOptions& options);

 private:
  struct Block {
    std::shared_ptr<LayerNorm> norm;
    std::shared_ptr<MLP> mlp;
  };
  std::shared_ptr<MLP> first_;
  std::vector<Block> blocks_;
  std::shared_ptr<LayerNorm> last_norm_;
  std::shared_ptr<Linear> last_;
};

}  // namespace wick
