#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/td_loss.h>

namespace wick::detail {

/// What the three DQNs share: the network, its target, and the choice of the next action.
class QLearningLoss : public TDLoss {
 protected:
  /// Without a `rule`, the detached online network is its own target.
  QLearningLoss(TDLossOptions options, std::shared_ptr<QValueActor> actor,
                std::optional<TargetRule> rule, bool double_dqn);

  struct Bootstrap {
    torch::Tensor output;  // The target network's, after each step.
    torch::Tensor action;  // The index of the best legal action there.
  };
  Bootstrap bootstrap(const TensorDict& batch) const;
  const QValueActor& actor() const { return *actor_; }

 private:
  std::shared_ptr<QValueActor> actor_;
  std::shared_ptr<TensorDictModule> target_;
  bool online_picks_;  // Whether the online network, as a separate one, picks the next action.
};

}  // namespace wick::detail
