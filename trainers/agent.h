#pragma once
#include <wick/envs/env.h>
#include <wick/objectives/estimators.h>
#include <wick/objectives/loss_module.h>
#include <wick/trainers/hook.h>

namespace wick {

/// Where your own code joins a run's loop: as a Hook, or as one of four plain functions, which run
/// first. Those have no state of their own, so keep what they change in the loss.
struct Hooks {
  /// May change each collected batch before its advantages are estimated; off-policy, each sample
  /// before its targets are. Replace tensors with `set`, instead of writing into them.
  std::function<void(TensorDict& batch)> before_estimate;
  /// Gets each update's batch, and the terms of the loss.
  std::function<void(const TensorDict& batch, const TensorDict& terms)> after_update;
  /// May add to each row of the log, before it is written.
  std::function<void(Metrics& row)> add_metrics;
  /// Gets each row of the log. If it returns true, the run finishes there.
  std::function<bool(const Metrics& row)> end_early;

  /// They run in this order. Each one's state is saved under "hooks.<name>".
  std::vector<std::pair<std::string, std::shared_ptr<Hook>>> named;
  void add(std::string name, std::shared_ptr<Hook> hook) {
    named.emplace_back(std::move(name), std::move(hook));
  }
};

/// What is trained.
struct Agent {
  std::shared_ptr<LossModule> loss;
  std::shared_ptr<Policy> policy;             // It is evaluated and saved.
  std::shared_ptr<ValueEstimator> estimator;  // On-policy only; null if the loss needs none.
  std::shared_ptr<Policy> explorer;           // Collects in the policy's place, if it is given.
  Hooks hooks;

  const std::shared_ptr<Policy>& acting() const { return explorer ? explorer : policy; }
  /// The states that its networks learn with: the policy's, and those of any other recurrent
  /// network that the explorer runs. What an explorer remembers only for itself is not among them.
  CompositeSpec memory_spec() const;
};

}  // namespace wick
