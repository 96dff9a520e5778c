#pragma once
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/units.h>
#include <wick/objectives/functional.h>
#include <wick/objectives/loss_module.h>

namespace wick {

struct BCOptions {
  std::optional<Key> label;  // The action to imitate. By default it is under the actor's key.
  Reduction reduction = Reduction::kMean;
};

/// Behaviour cloning. It reads only observations and actions, and returns loss_bc.
class BCLoss : public LossModule {
 public:
  WICK_BUILT_IN

  /// -log π(a|s), for any kind of action.
  explicit BCLoss(std::shared_ptr<Actor> actor, const BCOptions& options = {});
  /// The distance of π(s) from a, in these units, averaged over the action's elements.
  BCLoss(std::shared_ptr<DeterministicActor> actor, Distance distance,
         Units units = Units::kStandard, const BCOptions& options = {});

  TensorDict forward(const TensorDict& batch) override;
  Keys in_keys() const override;

 private:
  BCLoss(const BCOptions& options, std::shared_ptr<NetworkPolicy> actor);
  torch::Tensor error(const TensorDict& batch, const torch::Tensor& label) const;

  std::shared_ptr<NetworkPolicy> actor_;
  Key label_;
  Reduction reduction_;
  std::optional<Distance> distance_;
  std::shared_ptr<StandardAction> standard_;  // Null where it would change nothing.
};

}  // namespace wick
