#pragma once
#include <wick/core/state.h>
#include <wick/core/tensor_dict.h>
#include <wick/envs/env.h>

namespace wick {

class LossModule;
class TrainingRun;

/// What a hook asks for after an update.
enum class AfterUpdate {
  kGoOn,
  kEndEpoch,  // Skip the rest of this pass over the batch. Off-policy, it is the same as kEndBatch.
  kEndBatch,  // Skip every update that is left before the next batch.
};

/// Code of your own in a run's loop. Override what you need. The run gives you its learner, its
/// environments and its frames. List whatever changes in `expose`, and the run resumes exactly.
///
/// With several ranks, each needs the same hooks, and they must all change the learner alike.
class Hook : public Stateful {
 public:
  /// Before each batch is collected. The schedules have been moved already.
  virtual void before_batch(TrainingRun& /*run*/) {}
  /// May add to each collected batch, or change it, before anything else sees it. Replace tensors
  /// with `set`, instead of writing into them.
  virtual void after_collect(TrainingRun& /*run*/, TensorDict& /*batch*/) {}
  /// The same just before advantages are estimated; off-policy, for each sample.
  virtual void before_estimate(TrainingRun& /*run*/, TensorDict& /*batch*/) {}
  /// Gets each update's batch, and the terms of the loss. With several ranks, a term of one number
  /// is their mean, and all do the most that any asks for.
  virtual AfterUpdate after_update(TrainingRun& /*run*/, const TensorDict& /*batch*/,
                                   const TensorDict& /*terms*/) {
    return AfterUpdate::kGoOn;
  }
  /// May add to each row of the log, before it is written. What is there already stays as it is.
  virtual void add_metrics(TrainingRun& /*run*/, Metrics& /*row*/) {}
  /// Gets each row of the log. If it returns true, the run finishes there.
  virtual bool end_early(TrainingRun& /*run*/, const Metrics& /*row*/) { return false; }
  /// A loss that the hook itself trains and saves. The run then updates its Normalizers, and gives
  /// it the `compile` setting.
  virtual LossModule* own_loss() const { return nullptr; }

  void expose(State& /*state*/) override {}
};

}  // namespace wick
