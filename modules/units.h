#pragma once
#include <wick/core/module.h>
#include <wick/core/spec.h>

namespace wick {

/// What a network or a loss measures continuous actions in. Batches and `Policy::act` always have
/// the environment's.
enum class Units {
  kEnvironment,
  kStandard,  // The action's range is -1 to 1, so what is learnt does not depend on its bounds.
};

/// The map between an action and its standard form: action = centre + radius · standard.
///
/// Where an element has no range to go by, its radius is 1, and its centre is the one bound that it
/// has, or else 0.
class StandardAction : public Module {
 public:
  WICK_BUILT_IN

  explicit StandardAction(Spec action);

  /// [*, A] in the environment's units -> [*, A] in standard ones.
  torch::Tensor forward(const torch::Tensor& action) const;
  torch::Tensor inverse(const torch::Tensor& standard) const {
    return centre_ + radius_ * standard;
  }

  const torch::Tensor& centre() const { return centre_; }
  const torch::Tensor& radius() const { return radius_; }

  /// Whether the action is continuous, and the map would change it.
  static bool changes(const Spec& action);

 private:
  std::shared_ptr<Module> rebuild(Cloner& /*cloner*/) const override {
    return std::make_shared<StandardAction>(spec_);
  }

  Spec spec_;
  torch::Tensor centre_, radius_;
};

}  // namespace wick
