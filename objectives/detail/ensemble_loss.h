#pragma once
#include <wick/objectives/td_loss.h>

namespace wick::detail {

/// The base of losses with an actor and an ensemble of Q-networks of any size. Its parameter
/// groups are "actor", "qvalue", and one for any other child or parameter that it registers.
class EnsembleLoss : public TDLoss {
 public:
  std::vector<ParameterGroup> parameter_groups() const override;

 protected:
  using Networks = std::vector<std::shared_ptr<TensorDictModule>>;
  /// Without a `rule`, the detached online networks serve as their own targets.
  EnsembleLoss(TDLossOptions options, Networks qvalues, std::optional<TargetRule> rule,
               Distance distance);

  template <class Owner>
  static Networks networks_of(const std::vector<std::shared_ptr<Owner>>& owners) {
    Networks networks;
    networks.reserve(owners.size());
    for (const auto& owner : owners) networks.push_back(owner ? owner->network() : nullptr);
    return networks;
  }
  const Networks& qvalues() const { return qvalues_; }
  const Networks& target_qvalues() const { return targets_; }
  Distance qvalue_distance() const { return distance_; }

  /// Warns if the Q-networks read this action in units that are far from standard.
  void check_units(const Spec& action) const;

  static torch::Tensor stored_action(const TensorDict& batch, const Key& key);
  /// Each network's value of `action`, [members, *B].
  static torch::Tensor action_values(const Networks& networks, TensorDict step, const Key& key,
                                     const torch::Tensor& action);
  /// The same for the online networks, with gradients to the action alone.
  torch::Tensor judge(const TensorDict& batch, const Key& key, const torch::Tensor& action) const;
  /// min Q_target(step, action), [*B].
  torch::Tensor lowest_target(const TensorDict& step, const Key& key,
                              const torch::Tensor& action) const;
  /// The distances of `values` [members, *B] from `target`, summed over members and weighted.
  torch::Tensor qvalue_loss(const TensorDict& batch, const torch::Tensor& values,
                            const torch::Tensor& target) const;
  /// The largest |value - target| of any member, [*B].
  static torch::Tensor worst_error(const torch::Tensor& values, const torch::Tensor& target);

 private:
  Networks qvalues_, targets_;
  std::vector<torch::Tensor> qvalue_parameters_;
  Distance distance_;
};

}  // namespace wick::detail
