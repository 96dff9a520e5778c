#pragma once
#include <wick/collectors/detail/agent_rows.h>
#include <wick/collectors/detail/episode_queue.h>
#include <wick/collectors/episodes.h>
#include <wick/core/state.h>
#include <wick/core/tensor_dict.h>

#include <map>

namespace wick::detail {

/// Joins the decisions and outcomes of agents that come and go into steps, by id.
class Trajectories final : public Stateful {
 public:
  /// An episode's steps wait until there are `min_length` of them, or until it ends.
  Trajectories(Keys observations, int64_t min_length)
      : observations_(std::move(observations)), min_length_(min_length) {}

  bool is_under_way(int64_t id) const { return tracks_.contains(id); }
  /// The agent has seen `row`, which completes its last decision. If `learnt_from`, what it then
  /// decided, also in `row`, begins the next step.
  /// An episode is reported only if all of its decisions were `exploring`.
  void decide(int64_t id, AgentRow row, bool exploring, bool learnt_from);
  /// `last`, which may be empty, is what the agent saw as its episode ended. Or if it `acts_next`,
  /// it is what it will decide on, which completes its step at once.
  void observe(int64_t id, const Outcome& outcome, AgentRow last, bool acts_next = false);
  /// Ends its episode unreported, if it has one, and keeps the complete steps.
  void abandon(int64_t id);
  /// Ends every episode unreported, and keeps its complete steps.
  void abandon();

  /// How many steps `take_steps` would give.
  int64_t waiting() const { return waiting_; }
  /// [1, steps]: pieces of episodes end to end, each done at its last step.
  TensorDict take_steps();
  std::vector<Episode> take_episodes() { return episodes_.take(); }

  void expose(State& state) override;

 private:
  struct Step {
    AgentRow now, next;
    double reward = 0;
    bool terminated = false, truncated = false;
  };
  struct Track {
    std::vector<Step> steps;
    Step open;  // The latest decision, whose rewards are adding up.
    double total = 0;
    int64_t length = 0;
    bool whole = true;  // Every decision was exploring.
  };

  int64_t counted(const Track& track) const;
  void complete(Track& track, AgentRow next, bool terminated);
  void release(Track& track);
  TensorDict as_batch(const std::vector<Step>& steps) const;
  NamedTensors save() const;
  void load(const NamedTensors& saved);

  Keys observations_;
  int64_t min_length_;
  std::map<int64_t, Track> tracks_;
  std::vector<Step> released_;
  EpisodeQueue episodes_;
  int64_t waiting_ = 0;
};

}  // namespace wick::detail
