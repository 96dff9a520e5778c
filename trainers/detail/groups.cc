#include <wick/trainers/detail/groups.h>

#include <wick/modules/detail/random_start.h>
#include <wick/modules/group_policy.h>
#include <wick/replay/hindsight.h>

#include <numeric>

namespace wick::detail {
namespace {

class IdleLoss final : public LossModule {
 public:
  WICK_BUILT_IN

  TensorDict forward(const TensorDict& /*batch*/) override {
    TORCH_CHECK_VALUE(false, "In a run of several agents, each group has a loss of its own.");
  }
  std::vector<ParameterGroup> parameter_groups() const override { return {}; }
};

/// The policy of each of the group's agents. `own` is its policy or its explorer.
GroupPolicy::Policies for_each_agent(const GroupAgent& group, const std::shared_ptr<Policy>& own,
                                     const Spec& action, int64_t warmup_frames) {
  const auto* team = dynamic_cast<const GroupPolicy*>(own.get());
  TORCH_CHECK_VALUE((team != nullptr) == team_size(group).has_value() &&
                        group.count % team_size(group).value_or(1) == 0,
                    "\"", group.name, "\" has ", group.count,
                    " agents. For teams, its policy and its explorer must both be a GroupPolicy "
                    "whose count divides that.");
  GroupPolicy::Policies distinct = team ? team->policies() : GroupPolicy::Policies{own};
  for (auto& policy : distinct) {
    if (warmup_frames > 0) policy = std::make_shared<RandomStart>(policy, action, warmup_frames);
  }
  GroupPolicy::Policies each;
  while (std::ssize(each) < group.count) each.push_back(distinct[each.size() % distinct.size()]);
  return each;
}

std::shared_ptr<Lineup> joint_policy(const MultiAgentSpec& spec,
                                     const std::vector<GroupAgent>& groups, bool explores) {
  GroupPolicy::Policies all;
  for (const GroupAgent& group : groups) {
    const auto* replays = std::get_if<OffPolicyOptions>(&group.loop);
    std::ranges::copy(for_each_agent(group, explores ? group.agent.acting() : group.agent.policy,
                                     spec.groups[spec.group_of(group.first)].action,
                                     explores && replays ? replays->warmup_frames : 0),
                      std::back_inserter(all));
  }
  Lineup::Groups lineup;
  for (size_t i = 0; i < spec.groups.size(); ++i) {
    GroupPolicy::Policies own(all.begin() + spec.first_of(i), all.begin() + spec.first_of(i + 1));
    if (std::ranges::count(own, own[0]) == std::ssize(own)) own.resize(1);
    lineup.push_back(std::make_shared<GroupPolicy>(spec.groups[i].name, spec.groups[i].count, own));
  }
  // A critic that has a memory runs while the agents act.
  const bool needs_state = explores && std::ranges::any_of(groups, [](const GroupAgent& group) {
                             return group.reads_state && !group.agent.memory_spec().empty();
                           });
  return std::make_shared<Lineup>(std::move(lineup), needs_state ? state_parts(spec) : Keys());
}

void check_covers(const MultiAgentSpec& spec, const std::vector<GroupAgent>& groups) {
  int64_t next = 0;
  for (const GroupAgent& group : groups) {
    TORCH_CHECK_VALUE(group.agent.policy && group.agent.loss, "\"", group.name,
                      "\" needs a loss and a policy.");
    TORCH_CHECK_VALUE(
        group.first == next && group.count > 0 &&
            spec.group_of(next) == spec.group_of(next + group.count - 1),
        "\"", group.name, "\" must start at agent ", next,
        ", and keep to one group. Give the GroupAgents in the order of their agents.");
    next += group.count;
  }
  TORCH_CHECK_VALUE(next == spec.count(), "Agent ", spec.name_of(next),
                    " has no GroupAgent. Add one.");
}

void check_teams_are_sides(const MultiAgentSpec& spec, const std::vector<GroupAgent>& groups) {
  const bool is_one_team = std::ssize(spec.team_of(0)) == spec.count();
  for (const GroupAgent& group : groups) {
    TORCH_CHECK_VALUE(!is_one_team || !(group.team_reward || team_size(group)), "\"", group.name,
                      "\" learns from its team's reward, and all agents are one team, so in "
                      "self-play a win and a loss would cancel. Give the environment `teams`.");
  }
}

}  // namespace

Agent joint_agent(const MultiAgentSpec& spec, const std::vector<GroupAgent>& groups,
                  const std::optional<SelfPlayOptions>& self_play) {
  check_covers(spec, groups);
  if (self_play) check_teams_are_sides(spec, groups);
  Agent agent{.loss = std::make_shared<IdleLoss>(),
              .policy = joint_policy(spec, groups, false),
              .explorer = joint_policy(spec, groups, true)};
  if (self_play) agent.hooks.add("self_play", std::make_shared<SelfPlay>(agent.policy, *self_play));
  return agent;
}

RunOptions joint_options(RunOptions run) {
  run.learner = {};
  run.log.warnings = false;
  return run;
}

std::unique_ptr<Trainer> add_group_trainer(TrainingRun& whole, const GroupAgent& group,
                                           std::shared_ptr<BatchSource> source, RunOptions run) {
  run = {.seed = derive_seed(run.seed, "group", group.first),
         .total_frames = run.total_frames,
         .threads = run.threads,
         .fast_path = run.fast_path,
         .learner = group.learner,
         .log = run.log,
         .compile = run.compile};
  const Environments envs{.source = std::move(source)};
  std::unique_ptr<Trainer> trainer;
  if (const auto* replays = std::get_if<OffPolicyOptions>(&group.loop)) {
    TORCH_CHECK_VALUE(!replays->offline, "Several agents cannot learn offline.");
    TORCH_CHECK_VALUE(replays->burn_in == 0 || !team_size(group),
                      "A team has no burn_in. Remove it.");
    trainer = std::make_unique<OffPolicyTrainer>(envs, group.agent, *replays, run);
  } else {
    OnPolicyOptions loop = std::get<OnPolicyOptions>(group.loop);
    loop.whole_minibatches = true;
    trainer = std::make_unique<OnPolicyTrainer>(envs, group.agent, loop, run);
  }
  whole.add_run(group.name, *trainer);
  return trainer;
}

int64_t steps_of(const GroupAgent& group) {
  return std::visit([](const auto& loop) { return loop.steps; }, group.loop);
}

int64_t common_steps(const std::vector<GroupAgent>& groups) {
  int64_t steps = 0;
  for (const GroupAgent& group : groups) steps = std::gcd(steps, steps_of(group));
  return steps;
}

std::optional<int64_t> team_size(const GroupAgent& group) {
  const auto* team = dynamic_cast<const GroupPolicy*>(group.agent.policy.get());
  return team ? std::optional(team->count()) : std::nullopt;
}

int64_t piece_length(const Agent& agent, const OffPolicyOptions& loop) {
  // Hindsight takes its goals from anywhere later in the episode.
  if (dynamic_cast<const HindsightSampler*>(loop.replay.sampler.get())) return INT64_MAX;
  const bool is_recurrent = agent.policy && !agent.memory_spec().empty();
  return std::max<int64_t>(
      is_recurrent ? 2 * (loop.burn_in + loop.sequence_length) : 8 * (loop.replay.n_step - 1), 1);
}

int64_t piece_length(const GroupAgent& group) {
  const auto* replays = std::get_if<OffPolicyOptions>(&group.loop);
  return replays ? piece_length(group.agent, *replays) : 1;
}

}  // namespace wick::detail
