#pragma once
#include <wick/collectors/evaluate.h>
#include <wick/core/communicator.h>
#include <wick/core/safetensors.h>
#include <wick/trainers/agent.h>
#include <wick/trainers/detail/best_policy.h>
#include <wick/trainers/detail/best_so_far.h>
#include <wick/trainers/detail/curriculum_state.h>
#include <wick/trainers/detail/normalizers.h>
#include <wick/trainers/detail/warnings.h>
#include <wick/trainers/run_options.h>

#include <chrono>
#include <set>

namespace wick {

namespace detail {
class RunFolder;
}

/// What a run must know of the loop inside it.
struct LoopOptions {
  int64_t steps = 128;        // Of each environment, in a collected batch.
  int64_t warmup_frames = 0;  // Collected with random actions.
  /// Whether Normalizers are updated from the collected batch at the end of each iteration. If not,
  /// the loop calls `update_normalizers` when it suits.
  bool updates_normalizers = true;
  /// Whatever sets how many updates a batch gets, in words. Ranks that differ in it are refused.
  std::string description;
  /// A checkpoint resumes only in a loop of the same name.
  std::string name = "own";
  /// Whether a collected batch goes to the policy's device. If not, it stays beside the
  /// environments, which suits a replay buffer.
  bool moves_batches = true;
};

/// Everything around a training loop: it collects and learns when asked, and logs, evaluates and
/// saves as each falls due. The two trainers are loops in one, and yours can be too:
///
///   TrainingRun run(envs, agent, {.steps = 1}, options);
///   run.keep("replay", replay);
///   run.train([&] {
///     replay.extend(run.collect());
///     run.learn(run.prepare(replay.sample(256)));
///   });
///
/// One that is made in a CommunicatorScope trains together with the other ranks, from rank 0's
/// weights. Frames then count every rank's steps, and batch sizes are of each rank. Every rank must
/// make the same updates, and should seed its environments and buffers with `own_seed`.
class TrainingRun : public Stateful {
 public:
  TrainingRun(Environments envs, Agent agent, LoopOptions loop, RunOptions options = {});
  ~TrainingRun() override;

  /// Gets each row of the log: frames, updates, seconds, episode statistics and the loss's terms.
  std::function<void(const Metrics&)> on_log;
  /// Gets lines for the user, such as which gear is in use.
  std::function<void(const std::string&)> on_note;
  /// Asked between iterations. If it says so, the run saves a checkpoint and returns.
  std::function<bool()> should_stop;
  /// Asked during evaluations, with the same effect. A resumed run makes that evaluation again.
  std::function<bool()> should_interrupt;

  /// Sets those two so that Ctrl-C, SIGTERM or SIGHUP stops the run. It installs handlers for the
  /// whole process, under which a second Ctrl-C or SIGTERM kills it.
  void stop_on_signals();

  /// Adds a variable of your loop to the checkpoints: anything that State::add takes. It must
  /// outlive the run. A ReplayBuffer named "replay" gets a file of its own. Call it before
  /// `resume`.
  template <class T>
  void keep(const std::string& name, T& variable) {
    keep_with([name, &variable](State& state) { state.add(name, variable); });
  }
  /// The same for a second learner, such as a model's. The run also seeds its loss, moves its
  /// schedules, updates its Normalizers, starts it alike on all ranks, and logs under "<name>/".
  void add_learner(const std::string& name, Learner& learner);
  /// The same for a whole run inside this one, such as that of one group of agents. It has no
  /// folder, and your loop calls its `advance`. This run begins, logs and saves it, and counts its
  /// updates. If there are several, the columns of each are under "<name>/".
  void add_run(const std::string& name, TrainingRun& inner);

  /// Takes up the run in the options' folder at its checkpoint, or at the start if it has none.
  /// Build the run as the first one was built. A checkpoint that is damaged or does not fit
  /// changes neither it nor the folder.
  void resume();

  /// One iteration. It must call `collect` or `count_frames`.
  using Iterate = c10::function_ref<void()>;
  /// Iterates up to `total_frames`. It seeds LibTorch's global generator, for modules that use it.
  Summary train(Iterate iterate);

  /// @name Within an iteration
  /// @{

  /// The next batch [envs, time], cut short at the end of the run. The following call rewrites it.
  const TensorDict& collect();
  /// Counts frames that were not collected, for a loop that learns from stored steps alone.
  void count_frames(int64_t count);
  /// Moves a batch to the loss's device, and gives it to the hooks' `before_estimate`.
  TensorDict prepare(TensorDict batch);

  struct Update {
    TensorDict terms;
    AfterUpdate next;  // What the hooks ask for.
  };
  /// One update of the agent's loss.
  Update learn(const TensorDict& batch);

  /// Updates each Normalizer in the agent's networks with its input for these steps.
  void update_normalizers(const TensorDict& batch) const { normalizers_.update(batch); }
  /// The log's next row gets the mean of the values that were given for this name.
  void record(const std::string& name, double value);
  /// Gives the environments these opponents for the next batch. See Arena.
  void set_opponents(std::shared_ptr<const Opponents> opponents);
  /// Gives a line to `on_note`.
  void note(const std::string& line) const;
  /// @}

  int64_t frames() const { return source_->frames() * ranks_.size() + idle_frames_; }
  const RunOptions& options() const { return options_; }
  const Agent& agent() const { return agent_; }
  Learner& learner() { return learner_; }
  const EnvSpec& spec() const { return source_->spec(); }
  /// The training environments; see `find_envs`. It throws if a BatchSource keeps them to itself.
  BatchedEnv& envs() const;
  Communicator& ranks() const { return ranks_; }
  torch::Device loss_device() const;

  /// @name For a caller that owns the outer loop
  /// `train` opens the scopes of the options' threads and gears, and then makes these calls.
  /// @{
  void begin();
  /// One iteration, and whatever falls due after it. Returns whether the run was asked to stop.
  bool advance(Iterate iterate);
  bool is_finished() const { return frames() >= options_.total_frames || ended_early(); }
  Summary finish(bool stopped);
  /// Writes a checkpoint and the policy now. Call it between iterations.
  void save();
  /// Leaves the time since the last iteration out of the training time.
  void skip_time() { timed_until_ = Clock::now(); }
  /// @}

  void expose(State& state) override;

 protected:
  /// Whether it is still too early to update, so that evaluations use up no patience.
  virtual bool is_warming_up() const;
  /// Called after resuming from a checkpoint that left out "replay".
  virtual void refill_replay() {}
  /// Gives the training environments, or else fresh ones. It is empty if there are neither.
  std::function<std::shared_ptr<BatchedEnv>()> envs_to_ask() const;
  bool has_normalizers() const { return !normalizers_.empty(); }

  struct MemoryNeed {
    double bytes;
    std::string what, option;
  };
  /// Throws unless the collected batches and these further `needs` fit in memory together.
  void check_memory(std::vector<MemoryNeed> needs) const;

 private:
  using Clock = std::chrono::steady_clock;

  void check_setup();
  void check_begun() const;
  void keep_with(std::function<void(State&)> expose_one);
  /// The agent's loss, and those of the added learners.
  std::vector<const LossModule*> losses() const;
  /// This run and those inside it, each with what its saved names start with.
  std::vector<std::pair<std::string, TrainingRun*>> runs();
  int64_t updates() const;
  std::shared_ptr<Policy> collecting_policy() const;
  AfterUpdate ask_hooks(const TensorDict& batch, const TensorDict& terms);
  void advance_curriculum();
  bool ended_early() const;
  /// Rank 0 alone logs, evaluates and has the folder.
  bool is_first_rank() const { return ranks_.rank() == 0; }
  void start_ranks_alike();

  int64_t log_interval() const;
  Metrics log(std::optional<double> eval_return = {});
  void add_inner_rows(Metrics& row);
  /// A note that must not be missed: without `on_note`, it is a LibTorch warning.
  void warn(const std::string& line) const;
  void add_episodes(Metrics& row);
  /// Moves what the environments have logged into `env_totals_`.
  void take_env_metrics();
  void add_env_metrics(Metrics& row, Metrics& weights);
  bool gives_warnings() const { return options_.log.warnings && on_note && is_first_rank(); }
  void give_warnings(const Metrics& row);
  void add_own_metrics(Metrics& row);
  /// Says how the loss and the policy last ran, unless it has said so before.
  void note_plans();

  /// Nothing if it was interrupted.
  std::optional<double> evaluate_periodically();
  /// Makes the one that a stop interrupted, if any. Returns false if it is interrupted again.
  bool repeat_evaluation();
  EpisodeStats evaluate_policy(int64_t episodes);

  void open_folder();
  void check_continues(const Safetensors& checkpoint) const;
  void restore(const Safetensors& checkpoint);
  /// What must stay the same for a resumed run to repeat bit for bit.
  std::string platform() const;

  Communicator& ranks_ = communicator();
  Environments envs_;
  Agent agent_;
  LoopOptions loop_;
  RunOptions options_;
  std::shared_ptr<BatchSource> source_;
  std::shared_ptr<Policy> random_policy_;
  Learner learner_;
  std::vector<std::pair<std::string, Learner*>> added_learners_;
  std::vector<std::pair<std::string, TrainingRun*>> inner_runs_;
  std::vector<std::function<void(State&)>> kept_;
  detail::Normalizers normalizers_;
  TensorDict batch_, hooked_batch_;  // As collected, and as the hooks left it.
  bool has_moved_on_ = false;        // Whether this iteration has collected or counted frames.

  detail::BestSoFar evaluations_;
  detail::BestPolicy best_policy_{options_.folder};
  detail::CurriculumState curriculum_{options_.curriculum};
  detail::Warnings warnings_;
  RunProgress progress_;  // Of the latest batch.
  detail::MetricTotals recorded_, env_totals_;
  Metrics evaluation_log_;  // What the environments logged in an evaluation, for the next row.
  Clock::time_point timed_until_, saved_at_;
  double seconds_ = 0;
  int64_t logged_frames_ = 0, saved_frames_ = -1;
  int64_t logged_updates_ = 0, log_rows_ = 0, idle_frames_ = 0;
  bool has_begun_ = false, cut_noted_ = false, is_inner_ = false;
  std::set<std::string> plans_noted_, columns_noted_;
  std::string inexact_since_;  // When and why it stopped matching an unbroken run, if it has.
  std::unique_ptr<detail::RunFolder> folder_;
};

}  // namespace wick
