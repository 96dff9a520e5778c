#pragma once
// Modules that turn an observation of any shape and type into a vector of features.
#include <wick/core/spec.h>
#include <wick/modules/mlp.h>

namespace wick {

/// [*, *shape] -> [*, features]. Numbers are laid end to end, and a choice becomes one-hot.
class Flatten final : public Module {
 public:
  WICK_BUILT_IN

  explicit Flatten(Spec spec) : spec_(std::move(spec)) {}

  torch::Tensor forward(const torch::Tensor& input) const;
  const Spec& spec() const { return spec_; }
  int64_t features() const;

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<Flatten>(spec_);
  }
  Spec spec_;
};

/// Changes nothing. As a keyed module of several inputs, it puts them side by side.
class Join final : public Module {
 public:
  WICK_BUILT_IN

  static torch::Tensor forward(const torch::Tensor& joined) { return joined; }

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<Join>();
  }
};

/// By default, the network of Mnih et al. 2015.
struct ConvNetOptions {
  /// Of one observation: [..., height, width], where all that comes first counts as channels.
  std::vector<int64_t> shape;
  bool channels_last = false;
  std::vector<int64_t> channels = {32, 64, 64};
  std::vector<int64_t> kernels = {8, 4, 3};
  std::vector<int64_t> strides = {4, 2, 1};
  int64_t features = 512;
  Activation activation = Activation::kRelu;
  Init init = Init::kUniform;
  std::vector<int64_t> padding, pooling;
  Norm norm = Norm::kNone;

  Fields fields() {
    return {Field("channels_last", channels_last, "The shape is [..., height, width, colours].")
                .by_default("true if the last dimension is at most 4"),
            {"channels", channels, kPositive, "The filters of each convolution."},
            {"kernels", kernels, kPositive, "The side of each convolution's filters."},
            {"strides", strides, kPositive, "The stride of each convolution."},
            {"padding", padding, kNotNegative,
             "The zeros around each convolution's input; [] is none."},
            {"pooling", pooling, kPositive,
             "The side of a max pool after each convolution; 1, or [] for all, is none."},
            {"features", features, kPositive, "The width of the last, fully connected layer."},
            {"activation", activation, activation_names(), "What follows each layer."},
            Field("norm", norm, norm_names(),
                  "What comes before each activation. A layer norm is over each pixel's channels.")
                .by_default("network.norm")};
  }
};

/// Convolutions, then one fully connected layer. Each is followed by any norm, the activation and
/// any pool. Its parameters are named as in the equivalent torch.nn.Sequential, which has a Flatten
/// in it.
class ConvNet final : public Module {
 public:
  WICK_BUILT_IN

  ConvNet(ConvNetOptions options, Rng& rng);

  /// [*, *shape] -> [*, features]. A uint8 input is divided by 255.
  torch::Tensor forward(const torch::Tensor& input) const;

  struct Filter {
    torch::Tensor weight, bias;  // [out, in, kernel, kernel] and [out]
    int64_t stride;
    int64_t padding = 0;

    torch::Tensor operator()(const torch::Tensor& images) const {
      return torch::conv2d(images, weight, bias, stride, padding);
    }
  };
  const ConvNetOptions& options() const { return options_; }
  const std::vector<Filter>& filters() const { return filters_; }
  const Linear& last() const { return *last_; }

  /// How many weights a network of these options has. It throws if they are inconsistent.
  static double count_weights(const ConvNetOptions& options);

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;

  ConvNetOptions options_;
  std::vector<Filter> filters_;
  std::shared_ptr<Linear> last_;
  std::vector<std::shared_ptr<NormLayer>> norms_;  // For each filter and then `last_`; or nulls.
};

inline std::shared_ptr<ConvNet> conv_net(ConvNetOptions options, Rng& rng) {
  return std::make_shared<ConvNet>(std::move(options), rng);
}

}  // namespace wick
