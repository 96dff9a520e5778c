#pragma once
#include <wick/modules/q_actors.h>
#include <wick/objectives/td_loss.h>

namespace wick {

struct QEnsembleOptions {
  /// Without a rule, the detached online networks serve as their own targets.
  std::optional<TargetRule> target = TargetRule{.tau = 0.005};
  Distance loss_function = Distance::kL2;
  Key action = "action";        // Where the networks read a continuous action.
  std::string name = "qvalue";  // The members are qvalue0, target_qvalue0, qvalue1 and so on.
  bool target_dropout = false;  // Whether the targets' MLPs drop outputs too, as in DroQ.
};

/// Any number of Q-networks with their targets, as a member of a loss. It registers them in that
/// loss, which then moves, saves and updates them.
///
/// Off the CPU, members that end in MLPs of one shape run as one batched product for each layer. On
/// the CPU a plan does better with each member's own fused layers.
class QEnsemble {
 public:
  using Networks = std::vector<std::shared_ptr<TensorDictModule>>;

  /// Networks that value one continuous action.
  QEnsemble(LossModule& owner, const Critics& critics, QEnsembleOptions options = {});
  /// Networks that value every discrete action at once.
  QEnsemble(LossModule& owner, const std::vector<std::shared_ptr<QValueActor>>& actors,
            QEnsembleOptions options = {});

  /// Each member's Q(s, a), [members, *B].
  torch::Tensor values(const TensorDict& step, const torch::Tensor& action) const;
  /// The same with gradients to the action alone, for an actor's loss.
  torch::Tensor frozen_values(const TensorDict& step, const torch::Tensor& action) const;
  /// Each member's Q_target(s, a). Call it without gradients.
  torch::Tensor target_values(const TensorDict& step, const torch::Tensor& action) const;
  /// The same for only the `members` with these int64 indices.
  torch::Tensor target_values(const TensorDict& step, const torch::Tensor& action,
                              const torch::Tensor& members) const;

  /// The first three for networks with several outputs, such as quantiles: [members, *B, outputs].
  torch::Tensor outputs(TensorDict step, const torch::Tensor& action) const;
  torch::Tensor frozen_outputs(const TensorDict& step, const torch::Tensor& action) const;
  torch::Tensor target_outputs(TensorDict step, const torch::Tensor& action,
                               const torch::Tensor& members = {}) const;

  /// For discrete actions: each member's Q(s, ·) or Q_target(s, ·), [members, *B, actions].
  torch::Tensor values(const TensorDict& step) const;
  torch::Tensor target_values(const TensorDict& step) const;

  /// The distances of `values` [members, *B] from `target` [*B], summed over the members.
  torch::Tensor loss(const torch::Tensor& values, const torch::Tensor& target) const;

  /// The weights of all the members, for `groups_by_child`.
  ParameterGroup parameter_group() const { return {options_.name, parameters_}; }
  /// Warns if the networks read this action in units that are far from standard.
  void check_units(const Spec& action) const;

  int64_t size() const { return std::ssize(networks_); }
  const Networks& networks() const { return networks_; }
  const Networks& targets() const { return targets_; }
  const QEnsembleOptions& options() const { return options_; }

 private:
  void add_members(LossModule& owner, Networks networks);

  const LossModule* owner_ = nullptr;
  QEnsembleOptions options_;
  Networks networks_, targets_;
  std::vector<torch::Tensor> parameters_;
};

/// Each network's value of `action`, which it reads under `key`; [members, *B].
torch::Tensor ensemble_values(const QEnsemble::Networks& networks, TensorDict step, const Key& key,
                              const torch::Tensor& action);

/// The largest |value - target| of any member, detached.
// values [members, *B], target [*B] -> [*B]
torch::Tensor largest_error(const torch::Tensor& values, const torch::Tensor& target);

}  // namespace wick
