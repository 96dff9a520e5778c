#pragma once
#include <wick/collectors/evaluate.h>
#include <wick/core/communicator.h>
#include <wick/core/safetensors.h>
#include <wick/trainers/agent.h>
#include <wick/trainers/detail/best_policy.h>
#include <wick/trainers/detail/best_so_far.h>
#include <wick/trainers/detail/normalizers.h>
#include <wick/trainers/learner.h>

#include <chrono>
#include <filesystem>
#include <set>

namespace wick {

namespace detail {
class RunFolder;
}

struct Environments {
  std::shared_ptr<BatchedEnv> training;
  /// Makes fresh ones to score the policy in. Without it, the training ones are reset and used.
  std::function<std::shared_ptr<BatchedEnv>()> evaluation;
  /// Gathers the batches instead of a Collector, in which case `training` is null.
  std::shared_ptr<BatchSource> source;
};

struct CheckpointOptions {
  /// By default, every five minutes or so. There is always one at the end, and on stopping early.
  std::optional<int64_t> every_frames;
  bool replay = true;  // If false, a resumed run fills its buffer anew.
};

struct EvalOptions {
  int64_t episodes = 100;  // Of the final policy; 0 skips them.
  /// Evaluate during the run too, and keep the best policy so far in the run's folder.
  std::optional<int64_t> every_frames;
  int64_t periodic_episodes = 10;
  std::optional<double> target_return;  // The run ends once such an evaluation reaches it,
  std::optional<int64_t> patience;      // or after this many in a row without a new best.
  /// Where an episode is cut short. By default, only in an environment without a time limit: at
  /// 10,000 steps, or at four times the length of training episodes if that is more.
  std::optional<int64_t> max_episode_steps;
};

struct LogOptions {
  std::optional<int64_t> every_frames;  // By default, a hundredth of the run.
};

/// What both trainers take.
struct RunOptions {
  uint64_t seed = 0;
  int64_t total_frames = 100'000;  // Rounded up to a whole step of every environment.
  int threads = 1;
  bool fast_path = true;
  LearnerOptions learner;
  LogOptions log;
  EvalOptions eval;
  CheckpointOptions checkpoint;
  /// Where to write the run's files, if anywhere. It must be new or empty, unless the run resumes.
  std::filesystem::path folder;
  std::string config;       // If given, it is kept in the folder as config.yaml.
  bool pretrained = false;  // Whether the first weights were loaded. It changes only the notes.
  /// If set, it is given to the `compile` of the agent's loss and policies.
  std::optional<bool> compile;
};

struct Summary {
  int64_t frames = 0, updates = 0;
  double train_seconds = 0;  // Without start-up and evaluation.
  EpisodeStats evaluation = summarize({});
  bool stopped = false;      // By `should_stop` or `should_interrupt`, without an evaluation.
  bool ended_early = false;  // By a target, by patience or by a hook.
  std::optional<double> best_return;  // Of the periodic evaluations,
  int64_t best_frames = 0;            // and when it was reached.
  int ranks = 1;

  double frames_per_second() const { return static_cast<double>(frames) / train_seconds; }
};

/// The loop that both trainers share: iterate, log, then evaluate and save.
///
/// A Normalizer anywhere in the agent's networks is updated from each collected batch: on-policy,
/// after that has been learnt from.
///
/// One that is made in a CommunicatorScope trains together with the other ranks, from rank 0's
/// weights. Frames then count every rank's steps, and batch sizes are of each rank.
class Trainer : public Stateful {
 public:
  ~Trainer() override;

  /// Gets each row of the log: frames, updates, seconds, episode statistics and the loss's terms.
  std::function<void(const Metrics&)> on_log;
  /// Gets lines worth showing, such as which gear is in use.
  std::function<void(const std::string&)> on_note;
  /// Asked between iterations. If it says so, the trainer saves a checkpoint and returns.
  std::function<bool()> should_stop;
  /// Asked during evaluations, with the same effect. A resumed run makes that evaluation again.
  std::function<bool()> should_interrupt;

  /// Takes up the run in the options' folder at its checkpoint, or at the start if it has none.
  /// Build the trainer as the first one was built. A checkpoint that is damaged or does not fit
  /// changes neither it nor the folder.
  void resume();

  /// Trains to `total_frames`. It seeds LibTorch's global generator, for modules that draw from it.
  Summary train();

  int64_t frames() const { return source_->frames() * ranks_.size() + idle_frames_; }
  const RunOptions& options() const { return options_; }
  void expose(State& state) override;

 private:
  friend class OnPolicyTrainer;
  friend class OffPolicyTrainer;
  friend class EmbeddedAgent;

  Trainer(Environments envs, Agent agent, RunOptions options, int64_t steps);

  /// Collects one batch and learns from it.
  virtual void iterate() = 0;
  /// Whether it is still too early to update.
  virtual bool is_warming_up() const { return false; }
  /// What sets how many updates a batch gets, in words.
  virtual std::string pace_text() const = 0;
  /// The policy for the next batch.
  virtual std::shared_ptr<Policy> collecting_policy() const { return agent_.acting(); }
  /// Called after resuming from a checkpoint without replay. Returns whether any was lost.
  virtual bool refill_replay() { return false; }
  /// Counts frames that were not collected, for a run that learns from stored steps alone.
  void skip_frames(int64_t count) { idle_frames_ += count; }
  torch::Device loss_device() const;

  /// The next batch, cut short at the end of the run. It is rewritten by the following call.
  const TensorDict& collect();
  /// One update.
  TensorDict learn(const TensorDict& batch);
  const detail::Normalizers& normalizers() const { return normalizers_; }

  struct MemoryNeed {
    double bytes;
    std::string what, option;
  };
  /// Throws unless the collected batches and these further `needs` fit in memory together.
  void check_memory(std::vector<MemoryNeed> needs) const;

  const Agent& agent() const { return agent_; }
  Learner& learner() { return learner_; }
  const EnvSpec& spec() const { return source_->spec(); }
  Communicator& ranks() const { return ranks_; }

  using Clock = std::chrono::steady_clock;

  // `train` is `begin`, then `advance` until the run is finished or stopped, then `finish`.
  void begin();
  /// Returns whether `should_stop` has said so.
  bool advance();
  Summary finish(bool stopped);
  bool ended_early() const;
  bool is_finished() const { return frames() >= options_.total_frames || ended_early(); }

  /// Whether this is rank 0, which alone logs, evaluates and has the folder.
  bool leads() const { return ranks_.rank() == 0; }
  void start_ranks_alike();
  int64_t log_interval() const;
  void log(std::optional<double> eval_return = {});
  /// Nothing if it was interrupted.
  std::optional<double> evaluate_periodically();

  void open_folder();
  void save();
  void restore(const Safetensors& checkpoint);
  /// What must stay the same for a resumed run to repeat bit for bit.
  std::string platform() const;
  EpisodeStats evaluate_policy(int64_t episodes);
  void note(const std::string& line) const;
  /// Says how the loss and the policy last ran, unless it has said so before.
  void note_plans();

  Communicator& ranks_ = communicator();
  Environments envs_;
  Agent agent_;
  RunOptions options_;
  int64_t steps_;
  std::shared_ptr<BatchSource> source_;
  Learner learner_;
  detail::Normalizers normalizers_;
  TensorDict batch_;
  detail::BestSoFar record_;
  detail::BestPolicy best_policy_{options_.folder};
  Clock::time_point timed_until_, saved_at_;
  double seconds_ = 0;
  int64_t logged_frames_ = 0, saved_frames_ = -1;
  int64_t log_rows_ = 0, idle_frames_ = 0;
  bool cut_noted_ = false;
  std::set<std::string> plans_noted_;
  std::string inexact_since_;  // When and why it stopped matching an unbroken run, if it has.
  std::unique_ptr<detail::RunFolder> folder_;
};

}  // namespace wick
