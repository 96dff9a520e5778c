#pragma once
#include <wick/modules/encoders.h>

namespace wick {

struct ImpalaNetOptions {
  std::vector<int64_t> shape;  // As for a ConvNet.
  bool channels_last = false;
  std::vector<int64_t> channels = {16, 32, 32};
  int64_t features = 256;
  Activation activation = Activation::kRelu;
  Init init = Init::kUniform;

  Fields fields() {
    return {Field("channels_last", channels_last, "The shape is [..., height, width, colours].")
                .by_default("true if the last dimension is at most 4"),
            {"channels", channels, kPositive, "The filters of each stage, which halves the image."},
            {"features", features, kPositive, "The width of the last, fully connected layer."},
            {"activation", activation, activation_names(), "What comes between the layers."}};
  }
};

/// The deep network of Espeholt et al. 2018 (arXiv:1802.01561), figure 3. Each stage is a
/// convolution, a max pool with a stride of 2, and two residual blocks of two convolutions, all
/// 3 × 3. One fully connected layer follows.
class ImpalaNet final : public Module {
 public:
  WICK_BUILT_IN

  ImpalaNet(ImpalaNetOptions options, Rng& rng);

  /// [*, *shape] -> [*, features]. A uint8 input is divided by 255.
  torch::Tensor forward(const torch::Tensor& input) const;

  const ImpalaNetOptions& options() const { return options_; }
  /// How many weights a network of these options has. It throws if they are inconsistent.
  static double count_weights(const ImpalaNetOptions& options);

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;

  struct Stage {
    ConvNet::Filter first;
    std::vector<std::pair<ConvNet::Filter, ConvNet::Filter>> blocks;
  };
  ImpalaNetOptions options_;
  std::vector<Stage> stages_;
  std::shared_ptr<Linear> last_;
};

}  // namespace wick
