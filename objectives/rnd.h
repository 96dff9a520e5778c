#pragma once
#include <wick/modules/encoders.h>
#include <wick/modules/keyed.h>
#include <wick/modules/normalizer.h>
#include <wick/objectives/loss_module.h>

namespace wick {

/// Random network distillation, Burda et al. 2018 (arXiv:1810.12894). A predictor learns to match a
/// fixed random network on each step's next observation, so its error is large where the agent has
/// seldom been. Returns loss_predictor, and each step's error. A NoveltyBonus pays that error.
class RNDLoss : public LossModule {
 public:
  WICK_BUILT_IN

  /// Both networks read `features(observation)` numbers: those observations flattened, joined and
  /// standardised.
  RNDLoss(const Network& predictor, const Network& fixed, const CompositeSpec& observation);
  static int64_t features(const CompositeSpec& observation);

  TensorDict forward(const TensorDict& batch) override;
  Keys in_keys() const override;
  /// Adds the batch to the statistics, since a fixed network cannot adapt to its inputs' scale.
  void observe(const TensorDict& batch) { normalizer_->update(joined(batch)); }

 private:
  torch::Tensor joined(const TensorDict& batch) const;

  std::vector<std::pair<Key, std::shared_ptr<Flatten>>> inputs_;
  std::shared_ptr<TensorDictModule> predictor_, fixed_;
  std::shared_ptr<Normalizer> normalizer_;
};

}  // namespace wick
