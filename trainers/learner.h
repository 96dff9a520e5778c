#pragma once
#include <wick/core/fields.h>
#include <wick/core/schedule.h>
#include <wick/envs/env.h>
#include <wick/objectives/loss_module.h>
#include <wick/optim/optimizers.h>

namespace wick {

/// How one group of parameters is updated.
struct UpdateOptions {
  OptimizerOptions optimizer = AdamOptions();
  std::optional<Schedule> lr_schedule;  // Replaces the optimizer's own rate.
  std::optional<double> max_grad_norm;
  std::optional<int64_t> period;

  Fields fields() {
    return {{"max_grad_norm", max_grad_norm, kPositive, "A limit on the gradients' joint L2 norm."},
            Field("period", period, kPositive,
                  "For one parameter group: it steps on every so many updates.")
                .by_default("the loss's")};
  }
};

struct LearnerOptions {
  UpdateOptions update;                         // For each of the loss's parameter groups,
  std::map<std::string, UpdateOptions> groups;  // except these.
  std::map<std::string, Schedule> schedules;    // For the loss's coefficients, by name.
};

/// A loss with its optimizers: the step from a batch to new weights, which every run uses.
class Learner final : public Stateful {
 public:
  Learner(std::shared_ptr<LossModule> loss, const LearnerOptions& options);

  /// Moves the schedules to this point of the run.
  void set_frames(int64_t frames);

  /// Backward, clip, step, and `after_update`. Returns the loss's terms. On the CPU a term that is
  /// not finite throws before any weight changes; elsewhere `take_metrics` finds it.
  ///
  /// With several ranks, which must start from the same weights, gradients are averaged before they
  /// are clipped, and so are `batch_statistics`. The log and `after_update` then get each term's
  /// mean over the ranks.
  TensorDict update(const TensorDict& batch);

  /// The means of the terms over the updates since the last call, with the learning rates and
  /// the scheduled coefficients. It reads them back from the device, and raises its faults.
  Metrics take_metrics();

  /// The terms of the latest update, each filled with its mean over the ranks. Empty for one rank.
  const TensorDict& means_over_ranks() const { return means_over_ranks_; }

  /// The names of the loss's parameter groups, and the optimizer of one.
  std::vector<std::string> group_names() const;
  Optimizer& optimizer(std::string_view group) const;
  /// The learning rate of one group; by default, of the first.
  double lr(std::string_view group = {}) const;
  /// Sets that of one group; by default, of all. Checkpoints keep it. It throws for a rate that
  /// has a schedule, which would undo it.
  void set_lr(double lr, std::string_view group = {});

  int64_t updates() const { return updates_; }
  /// Whether every learning rate has been scheduled down to 0 by this frame, for good.
  bool has_annealed(int64_t frames) const;
  LossModule& loss() const { return *loss_; }
  void expose(State& state) override;

 private:
  struct Group {
    std::string name;
    std::unique_ptr<Optimizer> optimizer;
    UpdateOptions options;
    int64_t period;
    Key norm_key;
  };
  /// A running sum, kept on the term's own device.
  struct Total {
    Key key;
    bool is_loss;
    double count = 0, on_host = 0;
    torch::Tensor on_device;
  };
  const Group& group_named(std::string_view name) const;
  void record(const Key& key, const torch::Tensor& term);
  /// Adds what `record` has set aside to the totals on the device, in one operator.
  void add_on_device();

  std::shared_ptr<LossModule> loss_;
  std::vector<Group> groups_;
  std::map<std::string, Schedule> schedules_;
  std::vector<Total> totals_;
  std::vector<torch::Tensor> device_totals_, device_terms_;
  TensorDict means_over_ranks_;
  int64_t updates_ = 0, frames_ = 0;
};

}  // namespace wick
