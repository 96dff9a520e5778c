#pragma once
#include <wick/trainers/group_agent.h>
#include <wick/trainers/self_play.h>

namespace wick {

namespace detail {
class AgentFeed;
}

/// Trains the agents of a MultiAgentEnv. It collects joint rollouts, and gives each GroupAgent the
/// steps of its own agents, in a single-agent trainer. So any loss serves, and each may have
/// another. A frame is a step of an environment, however many agents act in it.
///
/// Its policy, which it evaluates and saves, is a Lineup.
class MultiAgentTrainer final : public Trainer {
 public:
  /// The `groups` cover the agents in order. With `self_play` it puts the training environments in
  /// an Arena; those of a source of batches must be in one already.
  MultiAgentTrainer(const Environments& envs, const std::vector<GroupAgent>& groups,
                    const RunOptions& run = {},
                    const std::optional<SelfPlayOptions>& self_play = {});

  /// The trainer of the GroupAgent of this name, for its learner or its replay buffer.
  Trainer& trainer(std::string_view name) const;

 private:
  struct Group {
    GroupAgent setup;
    std::shared_ptr<detail::AgentFeed> feed;
    std::unique_ptr<Trainer> trainer;
  };

  void iterate() override;
  /// Says once what the group's steps lack.
  void note_left_out(const Group& group);
  /// A team's networks read the steps of single agents, which its own trainer never has.
  void update_team_normalizers(const Group& team, const TensorDict& rollout) const;

  std::vector<Group> groups_;
  bool has_noted_drop_ = false, has_noted_forfeit_ = false;
};

}  // namespace wick
