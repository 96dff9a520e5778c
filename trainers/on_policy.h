#pragma once
#include <wick/trainers/trainer.h>

namespace wick {

struct OnPolicyOptions {
  int64_t steps = 128;
  int64_t epochs = 4;
  std::optional<int64_t> minibatch_size;
  int64_t sequence_length = 16;
  std::optional<double> target_kl;   // For a KLEarlyStop.
  std::optional<double> desired_kl;  // For a KLAdaptiveLR.
  /// Whether an epoch leaves out its last minibatch if that is short. It suits batches whose size
  /// varies, where that one could be tiny, and would need a new plan each time.
  bool whole_minibatches = false;

  Fields fields() {
    return {{"steps", steps, kPositive, "Steps of each environment in a batch."},
            Field("epochs", epochs, kPositive, "Passes over each batch.")
                .by_default("4 for the PPO losses, else 1"),
            {"minibatch_size", minibatch_size, kPositive,
             "Frames in an update; null is the whole batch."},
            Field("sequence_length", sequence_length, kPositive,
                  "A recurrent policy learns from sequences of this many steps.")
                .in_configs({.low = 1, .high = 1e5}),
            {"target_kl", target_kl, kPositive,
             "PPO: a batch's epochs end once the policy has moved 1.5 times this far."},
            {"desired_kl", desired_kl, kPositive,
             "PPO: the learning rate adapts, so that the policy moves about this far."}};
  }
};

/// Collects a batch, estimates its advantages, and passes over it a few times in minibatches.
/// Normalizers are updated from a batch after it has been learnt from.
class OnPolicyTrainer final : public Trainer {
 public:
  OnPolicyTrainer(Environments envs, Agent agent, const OnPolicyOptions& options = {},
                  RunOptions run = {});
  void expose(State& state) override;

 private:
  void iterate() override;
  /// What the loss learns from: steps [count], or sequences [count, length].
  TensorDict rows_to_learn(const TensorDict& batch) const;
  AfterUpdate run_epoch(const TensorDict& rows);

  OnPolicyOptions loop_;
  Rng rng_;
};

}  // namespace wick
