#pragma once
#include <wick/modules/exploration_base.h>
#include <wick/modules/keyed.h>

namespace wick {

/// Collects for a policy, and carries the state of recurrent networks that the policy does not run,
/// such as a critic's. Batches and replay then hold that state as they do the policy's own. Each
/// recurrent layer needs a state key of its own.
class MemoryKeeper final : public Exploration {
 public:
  WICK_BUILT_IN

  MemoryKeeper(std::shared_ptr<Policy> policy, Sequence::Stages networks);

  TensorDict act(const TensorDict& step) override { return remembering(step, policy()->act(step)); }
  TensorDict explore(const TensorDict& step, Rng& rng) override {
    return remembering(step, policy()->explore(step, rng));
  }
  CompositeSpec state_spec() const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  TensorDict remembering(const TensorDict& step, TensorDict decided) const;

  Sequence::Stages networks_;
};

}  // namespace wick
