#pragma once
#include <wick/modules/policy.h>

namespace wick {

/// Wraps a policy, and changes only how it explores. Schedules follow the collector's frames.
class Exploration : public Policy {
 public:
  TensorDict act(const TensorDict& step) override { return policy_->act(step); }
  void set_frames(int64_t frames) override;
  CompositeSpec state_spec() const override { return policy_->state_spec(); }
  bool has_state_for_each_row() const override { return policy_->has_state_for_each_row(); }
  void expose(State& state) override;

  const std::shared_ptr<Policy>& policy() const { return policy_; }

 protected:
  explicit Exploration(std::shared_ptr<Policy> policy);

  int64_t frames() const { return frames_; }
  /// `action`, with the state of the wrapped policy's result. The rest of that no longer applies.
  TensorDict replacing(const TensorDict& result, const torch::Tensor& action) const;

 private:
  std::shared_ptr<Policy> policy_;
  int64_t frames_ = 0;
};

}  // namespace wick
