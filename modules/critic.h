#pragma once
#include <wick/core/spec.h>
#include <wick/modules/keyed.h>
#include <wick/modules/value_norm.h>

namespace wick {

/// A network that gives one value a step.
class Critic final : public Module {
 public:
  WICK_BUILT_IN

  /// `inputs` are read by a network that has no keys of its own. With a `norm`, the network gives
  /// normalised values, and a policy-gradient loss keeps the norm up to date.
  Critic(const Network& network, Keys inputs, std::shared_ptr<ValueNorm> norm = nullptr);

  /// [*B]
  torch::Tensor value(const TensorDict& batch) const {
    const torch::Tensor output = value_of(network_->output(batch), batch);
    return norm_ ? norm_->denormalize(output) : output;
  }
  /// The network's `output`, which is [*B] or [*B, 1], as [*B].
  static torch::Tensor value_of(const torch::Tensor& output, const TensorDict& batch);

  const std::shared_ptr<TensorDictModule>& network() const { return network_; }
  const std::shared_ptr<ValueNorm>& norm() const { return norm_; }

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  std::shared_ptr<TensorDictModule> network_;
  std::shared_ptr<ValueNorm> norm_;
};

/// V(s).
inline std::shared_ptr<Critic> value_critic(const Network& network, Keys inputs = {"observation"}) {
  return std::make_shared<Critic>(network, std::move(inputs));
}

/// V(s), from a network that learns normalised targets.
inline std::shared_ptr<Critic> normalized_value_critic(const Network& network,
                                                       Keys inputs = {"observation"}) {
  return std::make_shared<Critic>(network, std::move(inputs), std::make_shared<ValueNorm>());
}

/// Q(s, a), for continuous actions. A network of one tensor gets the two side by side.
inline std::shared_ptr<Critic> q_critic(const Network& network,
                                        Keys inputs = {"observation", "action"}) {
  return std::make_shared<Critic>(network, std::move(inputs));
}

/// The same, for a network of plain tensors that sees the action in standard units.
std::shared_ptr<Critic> q_critic(const Network& network, const Spec& action);

}  // namespace wick
