#include <wick/trainers/multi_agent.h>

#include <wick/collectors/detail/agent_feed.h>
#include <wick/modules/group_policy.h>
#include <wick/trainers/detail/groups.h>

namespace wick {
namespace {

const MultiAgentSpec& agents_of(const Environments& envs) {
  TORCH_CHECK_VALUE(envs.training || envs.source, "A trainer needs environments.");
  const EnvSpec& spec = envs.source ? envs.source->spec() : envs.training->spec();
  return *not_null(spec.agents, "A MultiAgentTrainer needs environments of several agents.");
}

Environments with_arena(Environments envs, uint64_t seed) {
  if (envs.training && find_envs<Arena>(*envs.training).empty()) {
    envs.training = std::make_shared<Arena>(std::move(envs.training),
                                            ArenaOptions{.seed = communicator().own_seed(seed)});
  }
  return envs;
}

}  // namespace

MultiAgentTrainer::MultiAgentTrainer(const Environments& envs,
                                     const std::vector<GroupAgent>& groups, const RunOptions& run,
                                     const std::optional<SelfPlayOptions>& self_play)
    : Trainer(self_play ? with_arena(envs, run.seed) : envs,
              detail::joint_agent(agents_of(envs), groups, self_play),
              {.steps = detail::common_steps(groups),
               .updates_normalizers = false,
               .name = "several agents",
               .moves_batches = false},
              detail::joint_options(run)) {
  check_memory({});
  const int64_t num_envs = envs.source ? envs.source->num_envs() : envs.training->size();
  for (const GroupAgent& group : groups) {
    const auto feed = std::make_shared<detail::AgentFeed>(
        spec(),
        detail::FeedOptions{group.first, group.count, detail::team_size(group), group.team_reward,
                            group.reads_state, num_envs, detail::piece_length(group)});
    groups_.push_back({group, feed, detail::add_group_trainer(*this, group, feed, run)});
  }
}

Trainer& MultiAgentTrainer::trainer(std::string_view name) const {
  const auto found =
      std::ranges::find_if(groups_, [&](const Group& group) { return group.setup.name == name; });
  TORCH_CHECK_VALUE(found != groups_.end(), "There is no GroupAgent named \"", name, "\".");
  return *found->trainer;
}

void MultiAgentTrainer::update_team_normalizers(const Group& team,
                                                const TensorDict& rollout) const {
  const MultiAgentSpec& agents = *spec().agents;
  const size_t index = agents.group_of(team.setup.first);
  const AgentGroup& group = agents.groups[index];
  const int64_t first = team.setup.first - agents.first_of(index);
  using at::indexing::Slice;
  const TensorDict own = agent_steps(rollout, group.name, group.count)
                             .index({Slice(), Slice(), Slice(first, first + team.setup.count)});
  const torch::Tensor acts = own.at("acts").squeeze(-1);
  if (ranks().any(!acts.any().item<bool>())) return;
  Keys read = group.agent_spec().observation.keys();
  if (own.contains("discarded")) read.emplace_back("discarded");
  team.trainer->update_normalizers(own.select(read)[acts]);
}

void MultiAgentTrainer::note_left_out(const Group& group) {
  if (group.feed->has_dropped() && !std::exchange(has_noted_drop_, true)) {
    note("an agent of \"" + group.setup.name +
         "\" was cut off without a last observation, so its last action is not learnt from. To "
         "keep it, observe the agent in that step, and set its `waits` if it is not its turn");
  }
  if (group.feed->has_forfeited() && !std::exchange(has_noted_forfeit_, true)) {
    note("an agent of \"" + group.setup.name +
         "\" got a reward after it had terminated, so it learns that leaving forfeits those. If it "
         "should share in them, stop observing it instead of setting its `terminated`");
  }
}

void MultiAgentTrainer::iterate() {
  const TensorDict rollout = collect().to(Device());
  for (const Group& group : groups_) {
    group.feed->add(rollout);
    note_left_out(group);
    if (has_normalizers() && detail::team_size(group.setup))
      update_team_normalizers(group, rollout);
    const int64_t batch_frames = detail::steps_of(group.setup) * group.feed->num_envs();
    if (group.feed->unseen_frames() >= batch_frames || is_finished()) group.trainer->advance();
  }
}

}  // namespace wick
