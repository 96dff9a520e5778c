#pragma once
// What every way of running a policy for data shares.
#include <wick/modules/policy.h>

namespace wick::detail {

/// Where the policy's weights are, if it has any.
torch::Device device_of(const Policy& policy, torch::Device otherwise);

/// What a policy that has decided a `step` remembers for the next. One that has no memory of its
/// own, as during a random warm-up, leaves the state as it was.
TensorDict next_state(const TensorDict& step, const CompositeSpec& state);

/// Modules such as dropout act as they will once deployed; each gets its own mode back after.
class ActingScope {
 public:
  explicit ActingScope(torch::nn::Module& policy);
  ~ActingScope();
  ActingScope(const ActingScope&) = delete;
  ActingScope& operator=(const ActingScope&) = delete;

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;  // Parents come before children.
};

}  // namespace wick::detail
