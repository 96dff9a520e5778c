#pragma once
#include <wick/replay/data_set.h>
#include <wick/trainers/trainer.h>

namespace wick {

/// What a step's priority is, before the exponent α.
enum class Priority {
  kReported,  // The loss's td_error as it is, which DQN, TD3, DDPG and IQL square, as in TorchRL.
  kAbsolute,  // The absolute error for those too, as in Schaul et al. 2016.
};

/// A buffer beside the trainer's own, such as one of demonstrations, or one that a hook fills from
/// a model. It needs the keys that the trainer stores. Checkpoints always have it.
struct SecondReplay {
  std::shared_ptr<ReplayBuffer> buffer;
  double share = 0.5;  // Of each batch, once the buffer has steps.
};

struct OffPolicyOptions {
  int64_t steps = 1;
  int64_t warmup_frames = 1'000;
  double updates_per_frame = 1;
  int64_t batch_size = 256;
  /// Images are stored once each. Its seed is the run's, its device is by default the loss's, and
  /// the loss's coefficient "gamma", if it has one, sets its gamma.
  ReplayOptions replay;
  std::optional<Schedule> beta_schedule;  // For prioritized replay.
  bool offline = false;
  int64_t sequence_length = 16;
  Priority priority = Priority::kReported;
  /// Stored beside the `transition_keys`: what the policy returns, or a hook's `after_collect`
  /// adds.
  Keys extra_keys;
  std::optional<SecondReplay> second_replay;
  int64_t burn_in = 0;

  Fields fields() {
    return {
        {"steps", steps, kPositive, "Steps of each environment between rounds of updates."},
        {"warmup_frames", warmup_frames, kNotNegative,
         "Frames of random actions before any update."},
        Field("updates_per_frame", updates_per_frame, kPositive,
              "Any ratio: 0.1 is an update every tenth frame.")
            .in_configs({.low = 0, .high = 1e6, .open_low = true}),
        {"batch_size", batch_size, kPositive, "The steps that are drawn for an update."},
        Field("sequence_length", sequence_length,
              "For a recurrent policy, they are drawn in sequences of this many.")
            .in_configs({.low = 1, .high = 1e5}),
        Field("burn_in", burn_in, kNotNegative,
              "Steps before each sequence, which only bring the stored memory up to date.")
            .in_configs({.low = 0, .high = 1e5}),
        Field(
            "offline", offline,
            "Collect nothing, and make total_frames · updates_per_frame updates from loaded steps.")
            .by_default("true for bc, cql, discrete_cql and discrete_iql")};
  }
};

/// What a replay buffer needs of a collected batch: the observations before and after each step,
/// the action, the reward, the flags and a recurrent policy's state. What else a policy records
/// would be stale, and the random one of a warm-up records nothing.
Keys transition_keys(const EnvSpec& spec, const Policy& policy);

/// Collects into a replay buffer, and learns from batches drawn from it. If the buffer has
/// priorities, they are set from the loss's td_error.
class OffPolicyTrainer final : public Trainer {
 public:
  OffPolicyTrainer(Environments envs, Agent agent, const OffPolicyOptions& options = {},
                   RunOptions run = {});

  ReplayBuffer& replay() { return replay_; }
  /// Adds saved steps, as demonstrations or for offline training. They must fit the environment.
  void load_replay(const std::filesystem::path& path) { load_replay(DataSet(path)); }
  /// It returns the data set's notes.
  std::vector<std::string> load_replay(const DataSet& data);
  void expose(State& state) override;

 private:
  void iterate() override;
  bool is_warming_up() const override { return frames() <= learning_starts_; }
  void refill_replay() override;

  /// The options of the buffer, once it is known to fit.
  ReplayOptions fitted(ReplayOptions replay) const;
  /// Gives the Normalizers the steps from number `first` on, unless the run has begun.
  void add_to_statistics(const ReplayBuffer& buffer, int64_t first) const;
  void gather();
  /// The updates that the frames so far call for, and that have not been made.
  int64_t updates_due();
  TensorDict draw(ReplayBuffer& buffer, int64_t rows) const;
  /// The sample without its steps of burn-in.
  TensorDict burnt_in(const TensorDict& sample) const;
  AfterUpdate update();

  OffPolicyOptions loop_;
  ReplayBuffer replay_;
  Keys stored_;
  std::vector<int64_t> starts_;  // Of every choice in the observations and the action.
  CompositeSpec memory_;         // Empty unless a network is recurrent.
  std::shared_ptr<detail::graph::Compiler> burn_in_plans_;  // Null without a burn-in.
  bool takes_root_;                                         // Of td_error, for a priority.
  bool only_imitates_;  // Whether it is offline, and reads nothing under "next".
  // Updates are counted from this frame on, on top of these earlier ones.
  int64_t learning_starts_, earlier_updates_ = 0;
};

}  // namespace wick
