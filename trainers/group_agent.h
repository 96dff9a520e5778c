#pragma once
#include <wick/envs/multi_agent_spec.h>
#include <wick/trainers/off_policy.h>
#include <wick/trainers/on_policy.h>

#include <variant>

namespace wick {

/// What learns for some agents of one group: a single-agent Agent, whose weights they share, and
/// its loop. It sees each agent's own observations, and the agent's place in its group as "agent".
///
/// If the policy is a GroupPolicy of so many agents, as for a QMixLoss, each so many in a row are a
/// team, and a step is the team's.
struct GroupAgent {
  std::string name;              // For the log and the checkpoint.
  int64_t first = 0, count = 1;  // The agents, by their numbers.
  Agent agent;
  /// Its `steps` are of each environment, and its batch sizes count the steps of single agents.
  std::variant<OnPolicyOptions, OffPolicyOptions> loop = {};
  LearnerOptions learner = {};
  bool team_reward = false;  // Each agent learns from its team's reward, instead of its own.
  bool reads_state = false;  // Its steps also have the "state".
  bool reads_place = true;   // If not, an EmbeddedAgent does not ask for "agent".
};

}  // namespace wick
