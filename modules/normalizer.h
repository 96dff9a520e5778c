#pragma once
#include <wick/core/module.h>
#include <wick/core/running_stats.h>

namespace wick {

/// Standardises a network's input: clip((x - mean) / scale, ±clip). As part of the network, its
/// statistics move, save and export with the policy. Only `update` changes them.
class Normalizer final : public Module {
 public:
  WICK_BUILT_IN

  explicit Normalizer(int64_t features, double clip = 10);

  /// [*, features] -> the same.
  torch::Tensor forward(const torch::Tensor& input) const;
  /// Adds [*, features] to the statistics, along with what any other ranks are adding.
  void update(const torch::Tensor& values);
  std::optional<int64_t> input_statistics_count() const override { return stats_.count(); }
  void update_input_statistics(const torch::Tensor& input) override { update(input); }

  const RunningStats& stats() const { return stats_; }
  const torch::Tensor& mean() const { return mean_; }
  const torch::Tensor& scale() const { return scale_; }
  double clip() const { return clip_; }

  void expose(State& state) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  void check_features(const torch::Tensor& input) const;

  RunningStats stats_;
  double clip_;
  torch::Tensor mean_, scale_;
};

}  // namespace wick
