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
/// The one of this group or agent. The name may be empty if there is only one. Errors ask for it as
/// `option`.
Member member_named(Policy& policy, const EnvSpec& spec, const std::string& name,
                    const char* option);
/// A Lineup in which each group shares the policy that `make` gives for one of its agents.
std::shared_ptr<Lineup> lineup_of(const MultiAgentSpec& spec,
                                  c10::function_ref<std::shared_ptr<Policy>(const EnvSpec&)> make);
/// Throws unless a policy that was made for the first can play in the second.
void check_same_agents(const EnvSpec& trained, const EnvSpec& now);

}  // namespace wick::detail
