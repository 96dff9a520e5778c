#pragma once
#include <wick/core/fields.h>
#include <wick/core/module.h>

// Layers that normalise the last dimension, and then scale and shift it by learnt weights.
namespace wick {

enum class Norm { kNone, kLayer, kBatch, kBatchRenorm };

Choices<Norm> norm_names();

/// The base of the norms. Its parameters are `weight` and `bias`, as in PyTorch.
class NormLayer : public Module {
 public:
  /// [*, features] -> [*, features]
  virtual torch::Tensor forward(const torch::Tensor& input) const = 0;

  const torch::Tensor& weight() const { return weight_; }
  const torch::Tensor& bias() const { return bias_; }

 protected:
  explicit NormLayer(int64_t features);
  void check_width(const torch::Tensor& input) const;

 private:
  torch::Tensor weight_, bias_;
};

/// Ba et al. 2016 (arXiv:1607.06450): by the mean and deviation of each row. It has no mode.
class LayerNorm final : public NormLayer {
 public:
  WICK_BUILT_IN

  explicit LayerNorm(int64_t features) : NormLayer(features) {}
  torch::Tensor forward(const torch::Tensor& input) const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
};

struct BatchNormOptions {
  double momentum = 0.1;
  bool renormalize = false;
  int64_t warmup_steps = 10'000;
  double max_r = 3;
  double max_d = 5;

  Fields fields() {
    return {
        {"momentum", momentum, kPositiveFraction, "The weight of each batch in the statistics."},
        {"renormalize", renormalize, "Correct each batch towards the running statistics."},
        {"warmup_steps", warmup_steps, kNotNegative, "Batches before that correction starts."},
        {"max_r", max_r, {.low = 1}, "The limit on its scale."},
        {"max_d", max_d, kNotNegative, "The limit on its shift."}};
  }
};

/// Ioffe and Szegedy 2015 (arXiv:1502.03167). In training mode it normalises each feature over all
/// the rows, and moves its running statistics towards theirs. In evaluation mode, and for a lone
/// row, it uses the running statistics.
///
/// With `renormalize` it is batch renormalisation (Ioffe 2017, arXiv:1702.03275, algorithm 1):
///   x̂ = (x - μ_B) / σ_B · r + d,  r = clip(σ_B / σ),  d = clip((μ_B - μ) / σ)
/// where r and d have no gradient.
class BatchNorm final : public NormLayer {
 public:
  WICK_BUILT_IN

  explicit BatchNorm(int64_t features, const BatchNormOptions& options = {});
  torch::Tensor forward(const torch::Tensor& input) const override;

  const BatchNormOptions& options() const { return options_; }
  std::vector<torch::Tensor> batch_statistics() const override { return {mean_, variance_}; }

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  /// r and d, for [rows, features].
  std::pair<torch::Tensor, torch::Tensor> corrections(const torch::Tensor& rows) const;

  BatchNormOptions options_;
  torch::Tensor mean_, variance_, batches_;
};

/// Null for Norm::kNone. Batch renormalisation gets a momentum of 0.01.
std::shared_ptr<NormLayer> norm_layer(Norm norm, int64_t features);

}  // namespace wick
