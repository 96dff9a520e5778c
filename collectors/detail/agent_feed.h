#pragma once
#include <wick/collectors/batch_source.h>
#include <wick/collectors/detail/trajectories.h>
#include <wick/envs/multi_agent_spec.h>

namespace wick::detail {

struct FeedOptions {
  int64_t first = 0, count = 1;  // The agents, which are of one group.
  /// If set, so many agents in a row make one step together, under their group's name.
  std::optional<int64_t> team_size;
  bool team_reward = false;
  bool has_state = false;
  int64_t num_envs = 1;
  int64_t min_length = 1;  // See Trajectories.
};

/// Turns joint rollouts [envs, time] into the steps of some of their agents, as a single-agent
/// trainer takes them. An agent's step runs from one of its actions to the next, and has every
/// reward in between. One that is not complete waits for the next rollout.
class AgentFeed final : public BatchSource {
 public:
  AgentFeed(const EnvSpec& joint, const FeedOptions& options);

  /// The rollout is on the host, and is copied from.
  void add(const TensorDict& rollout);
  /// The frames of the rollouts since the last batch.
  int64_t unseen_frames() const { return added_frames_ - frames_; }
  /// Whether a step was left out, because it was truncated and nothing was observed after it.
  bool has_dropped() const { return has_dropped_; }
  /// Whether an agent got a reward after it had terminated, which no step then holds.
  bool has_forfeited() const { return has_forfeited_; }

  const EnvSpec& spec() const override { return spec_; }
  int64_t num_envs() const override { return options_.num_envs; }
  /// [1, steps], as Trajectories gives them. It is empty unless every rank has some.
  void collect_into(TensorDict& batch, std::optional<int64_t> steps) override;
  /// Those of the environments, however many agents act in each.
  int64_t frames() const override { return frames_; }
  std::vector<Episode> take_episodes() override { return trajectories_.take_episodes(); }
  Metrics take_metrics() override { return {}; }
  void set_policy(std::shared_ptr<Policy> /*policy*/) override {}
  void restart() override { trajectories_.abandon(); }
  bool can_save_state() const override { return true; }
  void expose(State& state) override;

 private:
  struct Rollout;
  enum Presence : uint8_t { kAway, kInPlay, kTerminated };

  /// Copies of these keys, with a row for each step and unit. A unit is an agent, or a team.
  TensorDict unit_rows(const TensorDict& agents, const Keys& keys) const;
  Rollout read(const TensorDict& steps) const;
  void add_step(const Rollout& rollout, int64_t row, int64_t env, int64_t unit);

  EnvSpec joint_;
  FeedOptions options_;
  const AgentGroup& group_;
  int64_t first_place_, unit_size_, units_;
  Keys observed_;  // The spec's observations, as `agent_steps` names them.
  EnvSpec spec_;
  std::vector<MultiAgentSpec::Agents> rewarded_;  // For each unit: whose rewards make its own.
  std::vector<uint8_t> presence_;  // [envs, count]. An agent is in play once it has acted.
  Trajectories trajectories_;
  int64_t frames_ = 0, added_frames_ = 0;
  bool has_dropped_ = false, has_forfeited_ = false;
};

}  // namespace wick::detail
