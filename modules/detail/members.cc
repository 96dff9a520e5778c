#include <wick/modules/detail/members.h>

namespace wick::detail {
namespace {

std::string agents_in_words(const EnvSpec& spec) {
  if (!spec.agents) return "one agent";
  std::vector<std::string> groups;
  for (const AgentGroup& group : spec.agents->groups)
    groups.push_back(c10::str(group.count, " \"", group.name, "\" that observe ", group.observation,
                              " and choose ", group.action));
  return c10::Join(", and ", groups);
}

}  // namespace

std::vector<Member> members_of(Policy& policy, const EnvSpec& spec) {
  const auto* lineup = dynamic_cast<const Lineup*>(&policy);
  if (!lineup || !spec.agents) return {{"", &policy, spec}};
  const MultiAgentSpec& agents = *spec.agents;
  std::vector<Member> members;
  for (size_t index = 0; index < lineup->groups().size(); ++index) {
    const AgentGroup& group = agents.groups.at(index);
    const GroupPolicy::Policies& policies = lineup->groups()[index]->policies();
    for (int64_t agent = agents.first_of(index); const auto& own : policies) {
      members.push_back({policies.size() > 1 ? agents.name_of(agent++) : group.name, own.get(),
                         group.agent_spec()});
    }
  }
  return members;
}

Member member_named(Policy& policy, const EnvSpec& spec, const std::string& name,
                    const char* option) {
  TORCH_CHECK_VALUE(spec.agents || name.empty(), option,
                    " applies only to a run of several agents.");
  const std::vector<Member> members = members_of(policy, spec);
  if (name.empty() && members.size() == 1) return members[0];
  std::string group;
  for (int64_t agent = 0; agent < spec.agents->count(); ++agent) {
    if (spec.agents->name_of(agent) == name)
      group = spec.agents->groups[spec.agents->group_of(agent)].name;
  }
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (member.name == name || member.name == group) return member;
    names.push_back(member.name);
  }
  TORCH_CHECK_VALUE(false, name.empty() ? "This takes one policy" : "No policy is named " + name,
                    ", and the run has ", c10::Join(", ", names), ". Name one with ", option, ".");
}

std::shared_ptr<Lineup> lineup_of(const MultiAgentSpec& spec,
                                  c10::function_ref<std::shared_ptr<Policy>(const EnvSpec&)> make) {
  Lineup::Groups groups;
  for (const AgentGroup& group : spec.groups) {
    groups.push_back(std::make_shared<GroupPolicy>(
        group.name, group.count, GroupPolicy::Policies{make(group.agent_spec())}));
  }
  return std::make_shared<Lineup>(std::move(groups));
}

void check_same_agents(const EnvSpec& trained, const EnvSpec& now) {
  const auto is_alike = [](const AgentGroup& first, const AgentGroup& second) {
    return first.name == second.name && has_same_layout(first.agent_spec(), second.agent_spec());
  };
  TORCH_CHECK_VALUE(trained.agents && now.agents &&
                        std::ranges::equal(trained.agents->groups, now.agents->groups, is_alike),
                    "The policy was made for ", agents_in_words(trained),
                    ", and the environment has ", agents_in_words(now),
                    ". Play it in one that has the same agents.");
}

}  // namespace wick::detail
