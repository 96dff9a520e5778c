#pragma once
#include <wick/modules/group_policy.h>
#include <wick/objectives/dqn.h>

namespace wick {

/// Q-learning for a team with one reward: the team's value, mixed from the values of its agents'
/// actions, is regressed on r + γ · the target mixer's value of their best next actions.
///
/// With a QMixer it is QMIX (Rashid et al. 2018, arXiv:1803.11485). Without a mixer the values are
/// added, which is VDN (Sunehag et al. 2018, arXiv:1706.05296). td_error is squared.
///
/// A step is the team's. Each agent's keys are under the group's name, with an agent dimension, and
/// one whose "acts" is false there has the value 0. "state" and "next.reward" stand beside them.
class QMixLoss : public TDLoss {
 public:
  WICK_BUILT_IN

  /// The team's policies are QValueActors. A mixer of plain tensors gets the agents' values
  /// [*B, agents] and the state; one with keys of its own finds those under "local_values".
  QMixLoss(const std::shared_ptr<GroupPolicy>& team, const std::optional<Network>& mixer,
           const DQNOptions& options = {});

  TensorDict forward(const TensorDict& batch) override;
  bool squares_td_error() const override { return true; }

 private:
  /// "value" and "next_value" for each agent.
  TensorDict local_values(const TensorDict& batch) const;

  std::shared_ptr<GroupPolicy> team_;
  std::vector<QTarget> agents_;
  std::shared_ptr<TensorDictModule> mixer_, target_mixer_;  // Null for VDN.
  Distance distance_;
};

}  // namespace wick
