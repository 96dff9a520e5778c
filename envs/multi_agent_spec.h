#pragma once
#include <wick/envs/env.h>

#include <optional>

namespace wick {

/// Agents that observe and act alike, and so can share weights.
struct AgentGroup {
  std::string name;
  int64_t count = 1;
  /// Of one agent, as in an EnvSpec.
  CompositeSpec observation;
  Spec action;
  std::vector<std::string> names = {};  // Of its agents. By default <name>_0, <name>_1 and so on.

  /// One agent's specs, with its place in the group as the observation "agent".
  EnvSpec agent_spec() const;
};

/// Agents are numbered from 0, group after group. One that joins late has its number all along.
struct MultiAgentSpec {
  std::vector<AgentGroup> groups;
  /// What a centralised critic or a mixer sees. Without it, they see all observations, end to end.
  std::optional<Spec> state = {};
  /// The team of each agent, as any numbers. Without it, each group is a team.
  std::vector<int64_t> teams = {};
  /// Episodes are truncated after this many steps, whoever takes them; 0 means never.
  int64_t max_episode_steps = 0;

  using Agents = std::vector<int64_t>;

  int64_t count() const { return first_of(groups.size()); }
  /// The number of a group's first agent.
  int64_t first_of(size_t group) const;
  size_t group_of(int64_t agent) const;
  std::string name_of(int64_t agent) const;
  /// The agents of that one's team, itself included.
  Agents team_of(int64_t agent) const;
  /// Who plays against whom: the teams, or each agent by itself if there is only one team.
  std::vector<Agents> sides() const;
  /// The `state`, or what stands in for it.
  Spec state_spec() const;

  /// The specs of the whole as one environment, which is how batches hold it. Under a group's name
  /// are its observations, each with an agent dimension in front, and five columns [agents, 1]:
  /// "acts", "observed", "reward", "terminated" and "truncated". The "state" stands beside the
  /// groups. The action is every agent's, end to end, as float32.
  EnvSpec joint() const;
};

/// The reward of a step for some agents together: the mean over those that acted or got any. So a
/// reward that they all get counts once, however many have left.
class TeamReward {
 public:
  void add(bool acted, double reward) {
    sum_ += reward;
    count_ += acted || reward != 0 ? 1 : 0;
  }
  double value() const { return count_ > 0 ? sum_ / count_ : 0; }

 private:
  double sum_ = 0, count_ = 0;
};

namespace detail {
/// The spec of `count` such values, one above the other.
Spec stacked_spec(const Spec& each, int64_t count);
/// The joint keys that stand in for the state. Empty if the environment has its own.
Keys state_parts(const MultiAgentSpec& spec);
/// The steps with "state", if there are such `parts` to make it from.
TensorDict with_state(TensorDict steps, const Keys& parts);
}  // namespace detail

}  // namespace wick
