#pragma once
#include <wick/trainers/group_agent.h>
#include <wick/trainers/self_play.h>

// What the runs of several agents share, whoever owns the loop.
namespace wick::detail {

/// The agent of the whole run. Its policy and its explorer are Lineups, and its loss has nothing to
/// learn, since each group has a run of its own.
Agent joint_agent(const MultiAgentSpec& spec, const std::vector<GroupAgent>& groups,
                  const std::optional<SelfPlayOptions>& self_play = {});

/// The options of such a run. Its warnings are left to the groups.
RunOptions joint_options(RunOptions run);

/// The trainer of one group, added to the run of the whole. `run` is as the user gave it.
std::unique_ptr<Trainer> add_group_trainer(TrainingRun& whole, const GroupAgent& group,
                                           std::shared_ptr<BatchSource> source, RunOptions run);

int64_t steps_of(const GroupAgent& group);
/// The steps after which each group's batch may be full.
int64_t common_steps(const std::vector<GroupAgent>& groups);
/// How many agents make one of its steps, if it learns as a team.
std::optional<int64_t> team_size(const GroupAgent& group);
/// N-step returns and sequences stop where a piece of an episode does, so pieces are longer.
int64_t piece_length(const Agent& agent, const OffPolicyOptions& loop);
int64_t piece_length(const GroupAgent& group);

}  // namespace wick::detail
