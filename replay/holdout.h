#pragma once
#include <wick/replay/samplers.h>

namespace wick {

/// Draws uniformly from a buffer that no longer changes, apart from evenly spread episodes that it
/// holds back: a `share` of the steps, and at most about 10,000. Long episodes count in pieces.
class HoldoutSampler final : public Sampler {
 public:
  explicit HoldoutSampler(double share);

  void set_use(const SamplerUse& use) override { window_ = use.window; }
  int64_t draw(const ReplayStorage& storage, Rng& rng) override;

  using Episodes = std::vector<std::vector<int64_t>>;
  /// The slots of each episode that is held back, in order.
  const Episodes& held_back(const ReplayStorage& storage);

 private:
  bool is_clear(const ReplayStorage& storage, int64_t slot, int64_t steps) const;

  double share_;
  int64_t window_ = 1, written_ = -1;  // The latter as of the last choice.
  Episodes episodes_;
  std::vector<bool> is_held_;
};

}  // namespace wick
