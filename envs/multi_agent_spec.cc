#include <wick/envs/multi_agent_spec.h>

#include <wick/core/detail/host.h>

#include <set>

namespace wick {
namespace {

constexpr std::string_view kAgentNames[] = {"acts", "agent", "observed", "state"};
constexpr std::string_view kJointNames[] = {"acts", "observed", "opponent", "score", "state"};

bool is_plain_name(const std::string& name) {
  return !name.empty() && name.find('.') == std::string::npos;
}

void check_group(const AgentGroup& group) {
  const std::string& name = group.name;
  TORCH_CHECK_VALUE(
      is_plain_name(name) && !detail::is_reserved_name(name) &&
          std::ranges::count(kJointNames, std::string_view(name)) == 0,
      "A group cannot be named \"", name,
      "\". Give it a name without dots that batches do not use, such as \"players\".");
  TORCH_CHECK_VALUE(group.count > 0 && !group.observation.empty(), "The group \"", name,
                    "\" needs at least one agent, and an observation.");
  TORCH_CHECK_VALUE(group.names.empty() || std::ssize(group.names) == group.count, "The group \"",
                    name, "\" has ", group.count, " agents and ", group.names.size(), " names.");
  TORCH_CHECK_VALUE(group.action.is_discrete() || group.action.dtype() == torch::kFloat,
                    "A continuous action must be float32, and that of \"", name, "\" is ",
                    group.action, ".");
  detail::check_observation_names({group.observation, group.action});
  for (const Key& key : group.observation.keys()) {
    TORCH_CHECK_VALUE(std::ranges::count(kAgentNames, std::string_view(key.levels()[0])) == 0,
                      "An observation of \"", name, "\" cannot be named \"", key,
                      "\": batches of several agents use that key. Rename it.");
  }
  const Spec* mask = group.observation.find("action_mask");
  const int64_t choices = c10::sum_integers(group.action.counts());
  TORCH_CHECK_VALUE(!mask || (mask->dtype() == torch::kBool && mask->shape().equals({choices})),
                    "The action_mask of \"", name, "\" must be a bool for each of its ", choices,
                    " choices, found ", *mask, ".");
}

void check_agents(const MultiAgentSpec& spec) {
  TORCH_CHECK_VALUE(!spec.groups.empty(), "A MultiAgentSpec needs at least one group.");
  std::set<std::string> groups, agents;
  for (const AgentGroup& group : spec.groups) {
    check_group(group);
    TORCH_CHECK_VALUE(groups.insert(group.name).second, "Two groups are named \"", group.name,
                      "\". Rename one.");
  }
  for (int64_t agent = 0; agent < spec.count(); ++agent) {
    const std::string name = spec.name_of(agent);
    TORCH_CHECK_VALUE(is_plain_name(name) && agents.insert(name).second, "The agent \"", name,
                      "\" needs a name of its own, without dots.");
  }
  TORCH_CHECK_VALUE(spec.teams.empty() || std::ssize(spec.teams) == spec.count(), "There are ",
                    spec.count(), " agents, and `teams` has ", spec.teams.size(),
                    " numbers. Give one for each agent.");
}

}  // namespace

EnvSpec AgentGroup::agent_spec() const {
  return {CompositeSpec(observation).set("agent", Spec::categorical(count)), action};
}

int64_t MultiAgentSpec::first_of(size_t group) const {
  int64_t first = 0;
  for (size_t earlier = 0; earlier < group; ++earlier) first += groups.at(earlier).count;
  return first;
}

size_t MultiAgentSpec::group_of(int64_t agent) const {
  TORCH_CHECK_VALUE(agent >= 0 && agent < count(), "There is no agent ", agent,
                    ": they are numbered from 0 to ", count() - 1, ".");
  size_t group = 0;
  while (agent >= groups[group].count) agent -= groups[group++].count;
  return group;
}

std::string MultiAgentSpec::name_of(int64_t agent) const {
  const size_t group = group_of(agent);
  const int64_t place = agent - first_of(group);
  const AgentGroup& own = groups[group];
  return own.names.empty() ? c10::str(own.name, "_", place) : own.names[place];
}

MultiAgentSpec::Agents MultiAgentSpec::team_of(int64_t agent) const {
  Agents team;
  for (int64_t other = 0; other < count(); ++other) {
    if (teams.empty() ? group_of(other) == group_of(agent) : teams[other] == teams.at(agent))
      team.push_back(other);
  }
  return team;
}

std::vector<MultiAgentSpec::Agents> MultiAgentSpec::sides() const {
  const bool is_one_team = std::ssize(team_of(0)) == count();
  std::vector<Agents> all;
  for (int64_t agent = 0; agent < count(); ++agent) {
    Agents side = is_one_team ? Agents{agent} : team_of(agent);
    if (side.front() == agent) all.push_back(std::move(side));
  }
  return all;
}

Spec MultiAgentSpec::state_spec() const {
  if (state) return *state;
  const EnvSpec whole = joint();
  int64_t size = 0;
  for (const Key& key : detail::state_parts(*this)) size += whole.observation.at(key).numel();
  return Spec::unbounded({size});
}

EnvSpec MultiAgentSpec::joint() const {
  check_agents(*this);
  CompositeSpec observation;
  int64_t action_size = 0;
  // JointRow and the PettingZoo worker rely on this order.
  for (const AgentGroup& group : groups) {
    const Key name = group.name;
    for (const auto& [key, leaf] : group.observation)
      observation.set(name / key, detail::stacked_spec(leaf, group.count));
    const Spec flag = Spec::unbounded({group.count, 1}, torch::kBool);
    observation.set(name / "acts", flag).set(name / "observed", flag);
    observation.set(name / "reward", Spec::unbounded({group.count, 1}));
    observation.set(name / "terminated", flag).set(name / "truncated", flag);
    action_size += group.count * group.action.numel();
  }
  if (state) observation.set("state", Spec::unbounded(state->shape(), state->dtype()));
  return {std::move(observation), Spec::unbounded({action_size}), max_episode_steps,
          std::make_shared<const MultiAgentSpec>(*this)};
}

Spec detail::stacked_spec(const Spec& each, int64_t count) {
  return Spec::unbounded(join_sizes(count, each.shape()), each.dtype());
}

Keys detail::state_parts(const MultiAgentSpec& spec) {
  Keys parts;
  if (spec.state) return parts;
  for (const AgentGroup& group : spec.groups) {
    for (const Key& key : group.observation.keys()) {
      if (key != "action_mask") parts.push_back(Key(group.name) / key);
    }
  }
  return parts;
}

TensorDict detail::with_state(TensorDict steps, const Keys& parts) {
  if (parts.empty()) return steps;
  std::vector<torch::Tensor> columns;
  for (const Key& key : parts)
    columns.push_back(steps.at(key).flatten(steps.dim()).to(torch::kFloat));
  return steps.set("state", columns.size() == 1 ? columns[0] : torch::cat(columns, -1));
}

}  // namespace wick
