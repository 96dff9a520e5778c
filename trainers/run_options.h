#pragma once
#include <wick/collectors/batch_source.h>
#include <wick/collectors/episodes.h>
#include <wick/envs/batched_env.h>
#include <wick/trainers/curriculum.h>
#include <wick/trainers/learner.h>

#include <filesystem>

// What a run takes, and what it returns.
namespace wick {

struct Environments {
  std::shared_ptr<BatchedEnv> training;
  /// Makes fresh ones to score the policy in. Without it, the training ones are reset and used.
  std::function<std::shared_ptr<BatchedEnv>()> evaluation;
  /// Gathers the batches instead of a Collector, in which case `training` is null.
  std::shared_ptr<BatchSource> source;
};

struct CheckpointOptions {
  std::optional<int64_t> every_frames;
  bool replay = true;

  Fields fields() {
    return {Field("every_frames", every_frames, kPositive,
                  "Frames between checkpoints. There is always one at the end, and on stopping.")
                .by_default("about every five minutes"),
            {"replay", replay, "Off-policy: if false, a resumed run fills its buffer anew."}};
  }
};

struct EvalOptions {
  int64_t episodes = 100;
  std::optional<int64_t> every_frames;
  int64_t periodic_episodes = 10;
  std::optional<double> target_return;
  std::optional<int64_t> patience;
  std::optional<int64_t> max_episode_steps;

  Fields fields() {
    return {
        {"episodes", episodes, kNotNegative, "Episodes of the final policy; 0 skips them."},
        {"max_episode_steps", max_episode_steps, kPositive,
         "Where an episode is cut short. If null, only in an environment without a time limit: at "
         "10,000 steps, or four times the training episodes' length if that is more."},
        {"every_frames", every_frames, kPositive,
         "Evaluate during the run too, and keep the best policy so far."},
        {"periodic_episodes", periodic_episodes, kPositive, "Episodes of each such evaluation."},
        {"target_return", target_return, "End the run once such an evaluation reaches this."},
        {"patience", patience, kPositive, "End it after this many without a new best."}};
  }
};

struct LogOptions {
  std::optional<int64_t> every_frames;
  bool warnings = true;  // They go to `on_note`.

  Fields fields() {
    return {Field("every_frames", every_frames, kPositive,
                  "Frames between rows of the log; at most one row a batch.")
                .by_default("a hundredth of the run"),
            {"warnings", warnings, "Say so, once each, at signs that the run is going wrong."}};
  }
};

/// What every run takes.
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
  /// Gets the config in a checkpoint before a resume loads that, and throws if `config` has changed
  /// too much. `make_agent` sets it.
  std::function<void(const std::string& saved)> check_saved_config;
  Curriculum curriculum;  // For the training environments, which must follow settings.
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

}  // namespace wick
