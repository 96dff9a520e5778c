#pragma once
// What every way of running a policy for data shares.
#include <wick/graph/detail/compiler.h>
#include <wick/modules/policy.h>

namespace wick::detail {

/// Where the policy's weights are, if it has any.
torch::Device device_of(const Policy& policy, torch::Device otherwise);

/// What a policy that has decided a `step` remembers for the next. One that has no memory of its
/// own, as during a random warm-up, leaves the state as it was.
TensorDict next_state(const TensorDict& step, const CompositeSpec& state);

/// Runs a policy in an EvalScope, by a plan where it has one. Call it without gradients. With a
/// stream the policy explores, and with null it acts.
class PolicyRunner {
 public:
  explicit PolicyRunner(std::shared_ptr<Policy> policy);

  Policy& policy() const { return *policy_; }

  /// Results of the caller's own. With `any_rows`, steps of many sizes share a plan.
  TensorDict decide(const TensorDict& step, Rng* rng, bool any_rows = false);

  /// Starts a rollout, in which the weights stay as they are and `step` is rewritten in place.
  /// Returns the tensors that each `decide_again` rewrites, or nothing if there is no plan.
  std::optional<TensorDict> begin(const TensorDict& step, Rng* rng, int64_t steps);
  void decide_again() { compiler_.step(*rollout_); }

  /// As Compiler's, for the last decision.
  const graph::Compiler& compiler() const { return compiler_; }

 private:
  /// The policy's own function.
  struct Decision {
    PolicyRunner& runner;
    TensorDict operator()(const TensorDict& step) const;
  };
  graph::Request request(const TensorDict& step, Rng* rng);

  std::shared_ptr<Policy> policy_;
  graph::Compiler compiler_;
  Decision decision_{*this};
  Rng* rng_ = nullptr;
  std::optional<graph::Request> rollout_;
};

}  // namespace wick::detail
