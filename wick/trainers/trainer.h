#pragma once
#include <wick/collectors/evaluate.h>
#include <wick/core/safetensors.h>
#include <wick/modules/normalizer.h>
#include <wick/objectives/estimators.h>
#include <wick/trainers/learner.h>

#include <filesystem>

namespace wick {

namespace detail {
class RunFolder;
}

/// What is trained.
struct Agent {
  std::shared_ptr<LossModule> loss;
  std::shared_ptr<Policy> policy;             // It is evaluated and saved.
  std::shared_ptr<ValueEstimator> estimator;  // On-policy only; null if the loss needs none.
  std::shared_ptr<Policy> explorer;           // Collects in the policy's place, if it is given.

  const std::shared_ptr<Policy>& acting() const { return explorer ? explorer : policy; }
};

struct Environments {
  std::shared_ptr<BatchedEnv> training;
  /// Makes fresh ones to score the policy in. Without it, the training ones are reset and used.
  std::function<std::shared_ptr<BatchedEnv>()> evaluation;
};

struct CheckpointOptions {
  /// By default, every five minutes or so. There is always one at the end, and on stopping early.
  std::optional<int64_t> every_frames;
  bool replay = true;  // If false, a resumed run fills its buffer anew.
};

/// What both trainers take.
struct RunOptions {
  uint64_t seed = 0;
  int64_t total_frames = 100'000;  // Rounded up to a whole step of every environment.
  int threads = 1;
  bool fast_path = true;
  LearnerOptions learner;
  std::optional<int64_t> log_every_frames;  // By default, a hundredth of the run.
  int64_t eval_episodes = 100;              // Of the final policy; 0 skips them.
  CheckpointOptions checkpoint;
  /// Where to write the run's files, if anywhere. It must be new or empty, unless the run resumes.
  std::filesystem::path folder;
  std::string config;  // If given, it is kept in the folder as config.yaml.
};

struct Summary {
  int64_t frames = 0, updates = 0;
  double train_seconds = 0;  // Without start-up and evaluation.
  EpisodeStats evaluation = summarize({});
  bool stopped = false;  // By `should_stop`, before the end and without an evaluation.

  double frames_per_second() const { return static_cast<double>(frames) / train_seconds; }
};

/// The loop that both trainers share: iterate, log, then evaluate and save.
///
/// A Normalizer in the agent's networks is updated from each batch, after it has been learnt from.
class Trainer : public Stateful {
 public:
  ~Trainer() override;

  /// Gets each row of the log: frames, updates, seconds, episode statistics and the loss's terms.
  std::function<void(const Metrics&)> on_log;
  /// Gets lines worth showing, such as which gear is in use.
  std::function<void(const std::string&)> on_note;
  /// Asked between iterations. If it says so, the trainer saves a checkpoint and returns.
  std::function<bool()> should_stop;

  /// Takes up the run in the options' folder at its checkpoint, or at the start if it has none.
  /// Build the trainer as the first one was built. A checkpoint that is damaged or does not fit
  /// changes neither it nor the folder.
  void resume();

  /// Trains to `total_frames`. It seeds LibTorch's global generator, for modules that draw from it.
  Summary train();

  int64_t frames() const { return collector_.frames() + idle_frames_; }
  const RunOptions& options() const { return options_; }
  void expose(State& state) override;

 protected:
  Trainer(Environments envs, Agent agent, RunOptions options, int64_t steps);

  /// Collects one batch and learns from it.
  virtual void iterate() = 0;
  /// Called after resuming from a checkpoint without replay. Returns whether any was lost.
  virtual bool refill_replay() { return false; }
  /// Counts frames that were not collected, for a run that learns from stored steps alone.
  void skip_frames(int64_t count) { idle_frames_ += count; }
  torch::Device loss_device() const;

  /// The next batch, cut short at the end of the run. It is rewritten by the following call.
  const TensorDict& collect();
  /// One update.
  TensorDict learn(const TensorDict& batch);
  void update_normalizers(const TensorDict& batch);

  const Agent& agent() const { return agent_; }
  Learner& learner() { return learner_; }
  Collector& collector() { return collector_; }

 private:
  void log();
  void open_folder();
  void save();
  void restore(const Safetensors& checkpoint);
  /// What must stay the same for a resumed run to repeat bit for bit.
  std::string platform() const;
  EpisodeStats evaluate_policy();
  void note(const std::string& line) const;

  Environments envs_;
  Agent agent_;
  RunOptions options_;
  int64_t steps_;
  Collector collector_;
  Learner learner_;
  std::vector<std::pair<Key, std::shared_ptr<Normalizer>>> normalizers_;
  TensorDict batch_;
  double seconds_ = 0;
  int64_t log_rows_ = 0, idle_frames_ = 0;
  bool gear_noted_ = false;
  std::string inexact_since_;  // When and why it stopped matching an unbroken run, if it has.
  std::unique_ptr<detail::RunFolder> folder_;
};

}  // namespace wick
