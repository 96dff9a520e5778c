#include <wick/collectors/detail/agent_feed.h>

#include <wick/core/communicator.h>
#include <wick/core/detail/host.h>
#include <wick/envs/detail/joint_row.h>
#include <wick/modules/group_policy.h>

namespace wick::detail {
namespace {

/// One agent's observations.
CompositeSpec fed_observation(const MultiAgentSpec& spec, const FeedOptions& options) {
  CompositeSpec leaves = spec.groups[spec.group_of(options.first)].agent_spec().observation;
  if (options.team_size) leaves.set("acts", Spec::unbounded({1}, torch::kBool));
  if (options.has_state) leaves.set("state", spec.state_spec());
  return leaves;
}

EnvSpec fed_spec(const EnvSpec& joint, const FeedOptions& options) {
  const AgentGroup& group = joint.agents->groups[joint.agents->group_of(options.first)];
  const CompositeSpec own = fed_observation(*joint.agents, options);
  if (!options.team_size) return {own, group.action, joint.max_episode_steps};
  CompositeSpec team;
  for (const auto& [key, leaf] : own) {
    key == "state" ? team.set(key, leaf)
                   : team.set(Key(group.name) / key, stacked_spec(leaf, *options.team_size));
  }
  return {team, Spec::unbounded({*options.team_size * group.action.numel()}),
          joint.max_episode_steps};
}

}  // namespace

/// Each has a row for every step of every environment, and the first two for every unit too.
struct AgentFeed::Rollout {
  std::shared_ptr<const TensorDict> now, next;
  AgentColumn<bool> acted, acts, observed, terminated, truncated;
  AgentColumn<float> reward;
  std::span<bool> is_first, all_terminated, all_done;
};

AgentFeed::AgentFeed(const EnvSpec& joint, const FeedOptions& options)
    : joint_(joint),
      options_(options),
      group_(joint.agents->groups[joint.agents->group_of(options.first)]),
      first_place_(options.first - joint.agents->first_of(joint.agents->group_of(options.first))),
      unit_size_(options.team_size.value_or(1)),
      units_(options.count / unit_size_),
      observed_(fed_observation(*joint.agents, options).keys()),
      spec_(fed_spec(joint, options)),
      presence_(options.num_envs * options.count),
      trajectories_(spec_.observation.keys(), options.min_length) {
  for (int64_t agent = options.first; agent < options.first + options.count; agent += unit_size_) {
    const bool is_shared = options.team_reward || options.team_size;
    rewarded_.push_back(is_shared ? joint.agents->team_of(agent) : MultiAgentSpec::Agents{agent});
  }
}

TensorDict AgentFeed::unit_rows(const TensorDict& agents, const Keys& keys) const {
  TensorDict rows({}, {agents.batch_size()[0] * units_});
  for (const Key& key : keys) {
    const torch::Tensor own = agents.at(key).narrow(1, first_place_, options_.count);
    const bool is_stacked = options_.team_size && key != "state";
    torch::Tensor units = own.unflatten(1, {units_, unit_size_});
    if (!is_stacked) units = units.select(2, 0);
    rows.set(is_stacked ? key_in_group(group_.name, key) : key,
             units.clone(torch::MemoryFormat::Contiguous).flatten(0, 1));
  }
  return rows;
}

AgentFeed::Rollout AgentFeed::read(const TensorDict& steps) const {
  const MultiAgentSpec& spec = *joint_.agents;
  const Keys parts = options_.has_state ? state_parts(spec) : Keys();
  const TensorDict after = steps.nested("next");
  const TensorDict agents = agent_steps(with_state(steps, parts), group_.name, group_.count);
  TensorDict next = agent_steps(with_state(after, parts), group_.name, group_.count);
  // An agent that is cut off has a future, although it does not act again.
  if (options_.team_size)
    next.set("acts", next.at("acts") |
                         (next.at("observed") & next.at("truncated") & ~next.at("terminated")));

  Keys kept = observed_;  // And whatever the policies returned.
  for (const Key& key : agents.keys()) {
    const Key in_environment = Key(group_.name) / (key.is_under("next") ? key.below("next") : key);
    if (steps.find(key_in_group(group_.name, key)) && !joint_.observation.find(in_environment))
      kept.push_back(key);
  }
  TensorDict now = unit_rows(agents, kept);
  now.set("is_init", host_empty({now.numel(), 1}, torch::kBool).zero_());
  return {std::make_shared<const TensorDict>(now),
          std::make_shared<const TensorDict>(unit_rows(next, observed_)),
          {spec, steps, "acts"},
          {spec, after, "acts"},
          {spec, after, "observed"},
          {spec, after, "terminated"},
          {spec, after, "truncated"},
          {spec, after, "reward"},
          elements<bool>(now.at("is_init")),
          elements<bool>(after.at("terminated")),
          elements<bool>(after.at("done"))};
}

void AgentFeed::add_step(const Rollout& rollout, int64_t row, int64_t env, int64_t unit) {
  const int64_t id = env * units_ + unit, place = row * units_ + unit;
  bool acted = false, acts = false, is_observed = false, is_cut_off = false, goes_on = false;
  for (int64_t i = unit * unit_size_; i < (unit + 1) * unit_size_; ++i) {
    const int64_t agent = options_.first + i;
    uint8_t& presence = presence_[env * options_.count + i];
    const bool terminated = rollout.terminated(row, agent),
               truncated = rollout.truncated(row, agent);
    const bool played = presence == kInPlay || rollout.acted(row, agent);
    if (played) presence = terminated ? kTerminated : truncated ? kAway : kInPlay;
    acted |= rollout.acted(row, agent);
    acts |= rollout.acts(row, agent);
    is_observed |= rollout.observed(row, agent);
    is_cut_off |= played && truncated && !terminated;
    goes_on |= presence == kInPlay || rollout.acts(row, agent);
  }
  TeamReward reward;
  for (const int64_t agent : rewarded_[unit])
    reward.add(rollout.acted(row, agent), rollout.reward(row, agent));
  if (acted) {
    rollout.is_first[place] = !trajectories_.is_under_way(id);
    trajectories_.decide(id, {rollout.now, place}, /*exploring=*/true, /*learnt_from=*/true);
  } else if (!trajectories_.is_under_way(id)) {
    has_forfeited_ |=
        reward.value() != 0 && presence_[env * options_.count + unit * unit_size_] == kTerminated;
    return;
  }

  Outcome outcome{.reward = reward.value()};
  outcome.terminated = goes_on ? rollout.all_terminated[row] : !is_cut_off;
  outcome.truncated = !outcome.terminated && (!goes_on || rollout.all_done[row]);
  has_dropped_ |= outcome.truncated && !is_observed;
  trajectories_.observe(id, outcome, is_observed ? AgentRow{rollout.next, place} : AgentRow(),
                        acts);
}

void AgentFeed::add(const TensorDict& rollout) {
  const TensorDict steps =
      rollout.flatten().apply([](const auto& leaf) { return leaf.contiguous(); });
  const Rollout all = read(steps);
  const std::span<bool> starts = elements<bool>(steps.at("is_init"));
  const torch::Tensor* discarded = steps.find("discarded");
  const int64_t length = rollout.batch_size()[1];
  for (int64_t row = 0; row < steps.numel(); ++row) {
    const int64_t env = row / length;
    if (starts[row]) std::fill_n(presence_.begin() + env * options_.count, options_.count, kAway);
    for (int64_t unit = 0; unit < units_; ++unit) {
      // An episode is still under way here only if the collector has restarted.
      if (starts[row]) trajectories_.abandon(env * units_ + unit);
      if (discarded && elements<bool>(*discarded)[row]) {
        trajectories_.observe(env * units_ + unit, {.discard = true}, {});
      } else {
        add_step(all, row, env, unit);
      }
    }
  }
  added_frames_ += steps.numel();
}

void AgentFeed::collect_into(TensorDict& batch, std::optional<int64_t> /*steps*/) {
  const bool must_wait = communicator().any(trajectories_.waiting() == 0);
  batch = must_wait ? TensorDict({}, {1, 0}) : trajectories_.take_steps();
  frames_ = added_frames_;
}

void AgentFeed::expose(State& state) {
  state.add("frames", frames_);
  state.add("added_frames", added_frames_);
  state.add("presence", presence_);
  state.add("trajectories", trajectories_);
}

}  // namespace wick::detail
