#pragma once
#include <wick/replay/holdout.h>
#include <wick/trainers/hook.h>

namespace wick {

/// Logs each term of an OffPolicyTrainer's loss on the steps that its sampler holds back, as
/// "holdout/<term>". The loss runs in evaluation mode, and must draw no random numbers.
class HoldoutLoss final : public Hook {
 public:
  explicit HoldoutLoss(std::shared_ptr<HoldoutSampler> sampler) : sampler_(std::move(sampler)) {}

  void add_metrics(TrainingRun& run, Metrics& row) override;

 private:
  std::shared_ptr<HoldoutSampler> sampler_;
};

}  // namespace wick
