#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/td_loss.h>

namespace wick {

struct QTargetOptions {
  /// Without a rule, the detached online network is its own target.
  std::optional<TargetRule> target = TargetRule{.tau = 1, .period = 100};
  bool double_dqn = false;  // The online network picks the next action, and the target values it.
  std::string name = "value";  // For a loss that has several.
};

/// A Q-value actor with its target network, and the choice of the next action. As a member of a
/// loss, it registers "value" and "target_value" in that loss.
class QTarget {
 public:
  QTarget(TDLoss& owner, std::shared_ptr<QValueActor> actor, const QTargetOptions& options = {});

  struct Bootstrap {
    torch::Tensor output;  // The target network's, after each step.
    torch::Tensor action;  // The index of the best legal action there.
  };
  /// Both are detached.
  Bootstrap bootstrap(const TensorDict& batch) const;

  const QValueActor& actor() const { return *actor_; }

 private:
  const TDLoss& owner_;
  std::shared_ptr<QValueActor> actor_;
  std::shared_ptr<TensorDictModule> target_;
  bool online_picks_;  // Whether the online network, as a separate one, picks the next action.
};

}  // namespace wick
