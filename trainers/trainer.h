#pragma once
#include <wick/trainers/training_run.h>

namespace wick {

/// A run that has its own loop, such as an OnPolicyTrainer or an OffPolicyTrainer.
class Trainer : public TrainingRun {
 public:
  /// Trains to `total_frames`.
  Summary train() {
    return TrainingRun::train([this] { iterate(); });
  }
  /// For a caller that owns the outer loop: see TrainingRun::advance.
  bool advance() {
    return TrainingRun::advance([this] { iterate(); });
  }

 protected:
  Trainer(Environments envs, Agent agent, LoopOptions loop, RunOptions options)
      : TrainingRun(std::move(envs), std::move(agent), std::move(loop), std::move(options)) {}

  /// Collects one batch and learns from it.
  virtual void iterate() = 0;
};

}  // namespace wick
