#include <wick/config/detail/groups_config.h>

#include <wick/config/detail/agent_config.h>
#include <wick/config/detail/built_in.h>
#include <wick/config/detail/sections.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/group_policy.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/groups.h>

namespace wick::detail {
namespace {

/// How many agents of this group each of its teams has.
int64_t checked_team_size(const Config& loss, const MultiAgentSpec& spec, size_t group) {
  const int64_t first = spec.first_of(group), end = spec.first_of(group + 1);
  const auto team_of = [&](int64_t agent) {
    MultiAgentSpec::Agents team = spec.team_of(agent);
    if (std::erase_if(team, [&](int64_t other) { return other < first || other >= end; }) > 0)
      loss.note("name", "mixes each group by itself, although a team has agents of several");
    return team;
  };
  const int64_t size = std::ssize(team_of(first));
  for (int64_t agent = first; agent < end; agent += size) {
    const MultiAgentSpec::Agents team = team_of(agent);
    if (std::ssize(team) != size || team.front() != agent || team.back() != agent + size - 1)
      loss.fail("name",
                "this loss needs the teams of a group to be of one size, and each one's agents "
                "to follow each other. Reorder them, or make each team a group.");
  }
  return size;
}

void read_group(const Config& config, const Registry& registry, const MultiAgentSpec& spec,
                size_t index, AgentSetup& setup) {
  const AgentGroup& group = spec.groups[index];
  const Config loss = config.section("loss"), agents = config.section("agents");
  const bool for_teams = pick_named(loss, registry.losses()).for_teams;
  AgentsKeys keys{.reward = for_teams ? AgentsKeys::Reward::kTeam : AgentsKeys::Reward::kOwn};
  agents.read(keys.fields());
  if (for_teams && keys.reward == AgentsKeys::Reward::kOwn)
    agents.note_unused("reward", "on a loss for teams, which learns from the team's");
  if (config.section("replay").has_value("from"))
    config.section("replay").fail("from",
                                  "several agents cannot start from saved steps. Remove it.");

  const int64_t team_size = for_teams ? checked_team_size(loss, spec, index) : 1;
  const int64_t count = keys.share_weights ? group.count : team_size;
  const EnvSpec seen{keys.ids ? group.agent_spec().observation : group.observation, group.action,
                     spec.max_episode_steps};
  for (int64_t first = spec.first_of(index); first < spec.first_of(index + 1); first += count) {
    AgentSetup own{.run = {.seed = derive_seed(setup.run.seed, "group", first),
                           .total_frames = setup.run.total_frames},
                   .num_envs = setup.num_envs * count};
    Context context(config, registry, seen, own.num_envs, own.run);
    context.set_group({group.name, group.count, team_size, keys.share_weights, spec.state_spec()});
    InitialSteps none(config);
    read_learning(context, none, own);
    setup.groups.push_back({.name = count == group.count ? group.name : spec.name_of(first),
                            .first = first,
                            .count = count,
                            .agent = std::move(own.agent),
                            .loop = std::move(own.loop),
                            .learner = std::move(own.run.learner),
                            .team_reward = keys.reward == AgentsKeys::Reward::kTeam,
                            .reads_state = context.reads_state(),
                            .reads_place = keys.ids});
  }
}

/// Each member of `policy` takes the saved one for the same agent, or a saved single agent's.
void load_members(Policy& policy, const std::filesystem::path& path) {
  if (load_safetensors(path).metadata["wick.architecture"] == describe_policy(policy))
    return load_weights(policy, path);
  const std::shared_ptr<Policy> saved = Policy::load(path, default_device());
  const auto* lineup = dynamic_cast<const Lineup*>(saved.get());
  for (const auto& group : dynamic_cast<Lineup&>(policy).groups()) {
    for (int64_t place = 0; const auto& own : group->policies()) {
      Policy& source = lineup ? *lineup->policy(group->group(), place++) : *saved;
      check_same_architecture(describe_policy(source), describe_policy(*own));
      load_state_dict(*own, state_dict(source));
    }
  }
}

}  // namespace

void read_groups(const Config& root, const Registry& registry, const MultiAgentSpec& spec,
                 AgentSetup& setup) {
  const Config groups = root.section("groups");
  for (size_t index = 0; index < spec.groups.size(); ++index) {
    const std::string& name = spec.groups[index].name;
    const Config own = groups.section(name);
    // Defaults may depend on the spec, so each of several groups has its own resolved config.
    read_group(groups.has_value(name) || spec.groups.size() > 1 ? own.over(root) : root, registry,
               spec, index, setup);
  }
  setup.agent = joint_agent(spec, setup.groups);
}

void load_group_weights(const Config& root, const WarmStart& start, const AgentSetup& setup) {
  const Config init = root.section("init");
  if (start.critics)
    init.fail("critics", "several agents can take only their policies. Remove it.");
  report_errors_at(init, "from",
                   [&] { load_members(*setup.agent.policy, policy_file_in(start.from)); });
  for (const GroupAgent& group : setup.groups) group.agent.loss->sync_targets();
}

}  // namespace wick::detail
