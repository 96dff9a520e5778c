#pragma once
#include <wick/core/execution.h>
#include <wick/trainers/group_agent.h>
#include <wick/trainers/self_play.h>
#include <future>

namespace wick {

namespace detail {
class GroupRecorders;
class Recorder;
}  // namespace detail

enum class Learning {
  kInline,     // Inside the `act` or `observe` that fills a batch.
  kOnRequest,  // Only inside `learn`.
  /// On a thread of its own, so that `act` never waits for an update. The policy must be
  /// cloneable. Hooks and the trainer's callbacks run on that thread.
  kBackground,
};

struct EmbeddedOptions {
  /// A batch is full at this many times the trainer's `steps`. Any number of agents may act.
  int64_t agents = 1;
  Learning learning = Learning::kInline;
  /// Set it if the simulator is restored to the moment of the save, so that episodes go on. There
  /// are then no timed checkpoints, which would be of another moment.
  bool simulator_resumes = false;
  /// Makes environments to score the policy in. Without it, there is no evaluation.
  std::function<std::shared_ptr<BatchedEnv>()> evaluation;
  /// In the background: while this many full batches are waiting, new decisions are not kept.
  /// By default two, or as many as make 1,000 steps.
  std::optional<int64_t> max_waiting_batches;
};

/// One policy for any number of agents, in a simulator that owns the loop. Each agent's steps
/// follow its id, whoever else acts in between. An id that is new, or whose episode has ended,
/// starts an episode by acting.
///
/// It learns, logs and saves through a trainer. At `total_frames` the run finishes, and the policy
/// goes on acting, frozen. Call it from one thread at a time.
///
/// One that is made in a CommunicatorScope learns together with the other ranks. It needs
/// Learning::kOnRequest, and every rank must call `learn`, `save` and `resume` at the same moments.
class EmbeddedAgent {
 public:
  EmbeddedAgent(EnvSpec spec, Agent agent, const OnPolicyOptions& loop, RunOptions run = {},
                const EmbeddedOptions& options = {});
  EmbeddedAgent(EnvSpec spec, Agent agent, const OffPolicyOptions& loop, RunOptions run = {},
                const EmbeddedOptions& options = {});

  /// For groups that differ, or for self-play. Each GroupAgent has ids of its own, and its batch is
  /// full at `steps` × its `count` × the options' `agents`. Frames count the steps of all.
  EmbeddedAgent(const MultiAgentSpec& spec, const std::vector<GroupAgent>& groups,
                RunOptions run = {}, const EmbeddedOptions& options = {},
                const std::optional<SelfPlayOptions>& self_play = {});
  EmbeddedAgent(const EmbeddedAgent&) = delete;
  EmbeddedAgent& operator=(const EmbeddedAgent&) = delete;

  /// `inputs` has the spec's observations, with a row for each id; they are copied. Returns
  /// actions [ids, *action shape] on the CPU, within the spec's bounds.
  torch::Tensor act(c10::IntArrayRef ids, const TensorDict& inputs) {
    return act_for({}, ids, inputs);
  }
  /// The same, for a spec with one observation.
  torch::Tensor act(c10::IntArrayRef ids, const torch::Tensor& observation) {
    return act(ids, TensorDict{{"observation", observation}});
  }

  /// Rewards add up on an agent's latest decision until it acts again; one that has not acted in
  /// this episode is ignored. `last_inputs`, as for `act`, is read where an episode ends. A
  /// truncated episode's last decision can be learnt from only if it is given.
  void observe(c10::IntArrayRef ids, c10::ArrayRef<Outcome> outcomes,
               const TensorDict& last_inputs = {}) {
    observe_for({}, ids, outcomes, last_inputs);
  }

  /// `act` and `observe` for the GroupAgent of this name. If it reads the "state" or "agent", they
  /// are among the inputs.
  torch::Tensor act_for(std::string_view group, c10::IntArrayRef ids, const TensorDict& inputs);
  void observe_for(std::string_view group, c10::IntArrayRef ids, c10::ArrayRef<Outcome> outcomes,
                   const TensorDict& last_inputs = {});
  /// With self-play: has one opponent from the pool play these ids through their next episodes. Act
  /// and observe for them as usual. The learner has won if their return is negative. It returns
  /// false for the share of `mirror` games, in which the learner keeps them.
  bool draw_opponent(std::string_view group, c10::IntArrayRef ids);

  /// Whether a full batch is waiting.
  bool is_ready() const;
  /// Learns from the steps that are waiting, however many, once any update in the background has
  /// ended. It learns nothing while frozen.
  void learn();
  /// The decisions that were not kept, because the background thread had fallen behind.
  int64_t skipped_decisions() const;

  /// While frozen, it acts without randomness, and neither learns nor keeps new steps.
  void set_frozen(bool frozen);
  bool is_frozen() const { return frozen_ || summary_.has_value(); }
  /// Set once the run has finished.
  const std::optional<Summary>& summary() const { return summary_; }

  /// Writes a checkpoint and the policy to the run's folder, with the steps that are waiting.
  void save();
  /// Takes up the run in that folder. Call it before anything else.
  void resume();

  /// For `frames`; and for `on_log` and `on_note`, which must be set before the first call.
  Trainer& trainer() { return *trainer_; }

 private:
  explicit EmbeddedAgent(const EmbeddedOptions& options);
  /// For a batch of so many frames.
  std::shared_ptr<detail::Recorder> make_recorder(EnvSpec spec, const Agent& agent, int64_t frames,
                                                  int64_t min_length, uint64_t seed) const;
  /// Makes the recorder of an agent without groups.
  Environments record(EnvSpec spec, const Agent& agent, int64_t steps, int64_t min_length,
                      uint64_t seed);
  RunOptions run_for(RunOptions run) const;
  /// What a round of learning, on whichever thread, has to report.
  struct Round {
    bool stopped = false;
    std::optional<Summary> summary;
  };
  Round run_round(bool learns);
  void take(const Round& round);
  /// Takes the background round's report or exception, if it has ended. Returns whether it has.
  bool settle(bool wait);
  void begin();
  void learn_if_due();

  EmbeddedOptions options_;
  std::shared_ptr<detail::GroupRecorders> recorders_;
  std::shared_ptr<Hook> self_play_;  // Null if there is none.
  std::unique_ptr<Trainer> trainer_;
  std::optional<detail::KeptThreads> threads_;
  std::optional<Summary> summary_;
  bool begun_ = false, frozen_ = false;
  std::future<Round> background_;  // Last, so that it is waited for before the rest goes.
};

}  // namespace wick
