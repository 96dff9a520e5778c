#pragma once
#include <wick/envs/goals.h>
#include <wick/replay/samplers.h>

namespace wick {

struct HindsightOptions {
  enum class Strategy { kFuture, kFinal };
  double share = 0.8;  // The paper's four goals for each real one.
  Strategy strategy = Strategy::kFuture;

  Fields fields() {
    return {{"share", share, kFraction, "The share of the drawn steps that get another goal."},
            {"strategy",
             strategy,
             {{"future", Strategy::kFuture}, {"final", Strategy::kFinal}},
             "That goal is what any later step of the episode achieved, or what its last did."}};
  }
};

/// Hindsight experience replay, Andrychowicz et al. 2017 (arXiv:1707.01495). It draws uniformly,
/// and pretends that some steps aimed at a goal that their episode went on to achieve. The
/// environment, a GoalJudge, says what they would then have paid. In a loop of your own, call
/// `set_use` first.
class HindsightSampler final : public UniformSampler {
 public:
  explicit HindsightSampler(const HindsightOptions& options = {}) : options_(checked(options)) {}

  void set_use(const SamplerUse& use) override;
  void finish(const ReplayStorage& storage, std::span<const int64_t> slots, TensorDict& sample,
              Rng& rng) override;

 private:
  /// For goals [steps, *shape], on any device.
  std::vector<GoalOutcome> outcomes(const torch::Tensor& achieved,
                                    const torch::Tensor& desired) const;
  void check_rewards(std::span<const float> stored, std::span<const GoalOutcome> judged);

  HindsightOptions options_;
  Key achieved_ = "achieved_goal", desired_ = "desired_goal";
  std::shared_ptr<BatchedEnv> envs_;
  std::function<void(const std::string&)> on_note_;
  bool has_checked_ = false;
};

}  // namespace wick
