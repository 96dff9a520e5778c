#pragma once
#include <wick/trainers/trainer.h>

namespace wick {

struct OnPolicyOptions {
  int64_t steps = 128;  // Of each environment, between rounds of updates.
  int64_t epochs = 4;
  std::optional<int64_t> minibatch_size;  // By default, the whole batch.
  /// A recurrent policy learns from sequences of this many steps, whole ones to a minibatch.
  int64_t sequence_length = 16;
};

/// Collects a batch, estimates its advantages, and passes over it a few times in minibatches.
class OnPolicyTrainer final : public Trainer {
 public:
  OnPolicyTrainer(Environments envs, Agent agent, const OnPolicyOptions& options = {},
                  RunOptions run = {});
  void expose(State& state) override;

 private:
  void iterate() override;
  std::string pace_text() const override;
  /// The epochs, over steps [count] or sequences [count, length].
  void pass_over(const TensorDict& steps);

  OnPolicyOptions passes_;
  Rng rng_;
};

}  // namespace wick
