#pragma once
#include <wick/replay/replay_buffer.h>
#include <wick/trainers/trainer.h>

namespace wick {

/// What a step's priority is, before the exponent α.
enum class Priority {
  kReported,  // The loss's td_error as it is, which DQN, TD3, DDPG and IQL square, as in TorchRL.
  kAbsolute,  // The absolute error for those too, as in Schaul et al. 2016.
};

struct OffPolicyOptions {
  int64_t steps = 1;              // Of each environment, between rounds of updates.
  int64_t warmup_frames = 1'000;  // Taken with random actions, before any update.
  double updates_per_frame = 1;   // Any ratio: 0.1 is an update every tenth frame.
  int64_t batch_size = 256;
  /// Images are stored once each. Its seed is the run's, its device is by default the loss's, and
  /// the loss's coefficient "gamma", if it has one, sets its gamma.
  ReplayOptions replay;
  std::optional<Schedule> beta_schedule;  // For prioritized replay.
  /// Collect nothing, and learn only from what `load_replay` has added. The run then has
  /// total_frames · updates_per_frame updates.
  bool offline = false;
  /// A recurrent policy learns from batch_size / sequence_length sequences of this many steps.
  int64_t sequence_length = 16;
  Priority priority = Priority::kReported;
};

/// Collects into a replay buffer, and learns from batches drawn from it. If the buffer has
/// priorities, they are set from the loss's td_error.
class OffPolicyTrainer final : public Trainer {
 public:
  OffPolicyTrainer(Environments envs, Agent agent, const OffPolicyOptions& options = {},
                   RunOptions run = {});

  ReplayBuffer& replay() { return replay_; }
  /// Adds saved steps, as demonstrations or for offline training. They must fit the environment.
  void load_replay(const std::filesystem::path& path);
  void expose(State& state) override;

 private:
  void iterate() override;
  bool is_warming_up() const override { return frames() <= learning_starts_; }
  std::string pace_text() const override;
  std::shared_ptr<Policy> collecting_policy() const override;
  bool refill_replay() override;
  /// The options of the buffer, once it is known to fit.
  ReplayOptions fitted(ReplayOptions replay) const;
  void check_starts(const std::filesystem::path& path, const TensorDict& saved) const;
  void gather();
  TensorDict sample();

  OffPolicyOptions pace_;
  ReplayBuffer replay_;
  std::shared_ptr<Policy> random_;
  Keys stored_;
  std::vector<int64_t> starts_;  // Of every choice in the observations and the action.
  bool remembers_;
  bool takes_root_;  // Of td_error, for a priority.
  // Updates are counted from this frame on, on top of these earlier ones.
  int64_t learning_starts_, earlier_updates_ = 0;
};

}  // namespace wick
