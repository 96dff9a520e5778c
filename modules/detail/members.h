#pragma once
#include <wick/envs/multi_agent_spec.h>
#include <wick/modules/group_policy.h>

namespace wick::detail {

/// A policy of single agents.
struct Member {
  std::string name;  // Its group's, or its agent's if each has its own.
  Policy* policy;
  EnvSpec spec;
};

/// Those in a Lineup. Any other policy is its own only member, with no name.
std::vector<Member> members_of(Policy& policy, const EnvSpec& spec);
/// A Lineup in which each group shares the policy that `make` gives for one of its agents.
std::shared_ptr<Lineup> lineup_of(const MultiAgentSpec& spec,
                                  c10::function_ref<std::shared_ptr<Policy>(const EnvSpec&)> make);
/// Throws unless a policy that was made for the first can play in the second.
void check_same_agents(const EnvSpec& trained, const EnvSpec& now);

}  // namespace wick::detail
