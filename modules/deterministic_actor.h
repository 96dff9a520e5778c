#pragma once
#include <wick/modules/actors.h>

namespace wick {

struct DeterministicActorOptions {
  ActorKeys keys;
};

/// The network's output, squashed by tanh into the action's bounds. Wrap it in an Exploration to
/// collect with it.
class DeterministicActor : public NetworkPolicy {
 public:
  WICK_BUILT_IN

  DeterministicActor(const Network& network, const Spec& action,
                     const DeterministicActorOptions& options = {})
      : NetworkPolicy(network, options.keys), bounds_(*this, action, true) {}
  const detail::ActionBounds& bounds() const { return bounds_; }

  /// [*B, A], with gradients.
  virtual torch::Tensor action(const TensorDict& batch) const;

  TensorDict act(const TensorDict& step) override;
  /// As `act`, but not rounded, so that a little noise can reach the next whole number.
  TensorDict explore(const TensorDict& step, Rng& rng) override;

 private:
  TensorDict squashed(const TensorDict& step) const;
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  detail::ActionBounds bounds_;
};

inline std::shared_ptr<DeterministicActor> deterministic_actor(
    const Network& network, const Spec& action, const DeterministicActorOptions& options = {}) {
  return std::make_shared<DeterministicActor>(network, action, options);
}

}  // namespace wick
