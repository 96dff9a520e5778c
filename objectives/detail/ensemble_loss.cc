#include <wick/objectives/detail/ensemble_loss.h>

#include <wick/core/checks.h>
#include <wick/modules/detail/action_range.h>
#include <wick/modules/units.h>

#include <algorithm>

namespace wick::detail {

EnsembleLoss::EnsembleLoss(TDLossOptions options, Networks qvalues, std::optional<TargetRule> rule,
                           Distance distance)
    : TDLoss(std::move(options)), qvalues_(std::move(qvalues)), distance_(distance) {
  TORCH_CHECK_VALUE(!qvalues_.empty() && std::ranges::count(qvalues_, nullptr) == 0,
                    "This loss needs at least one Q-network, and none that is null.");
  for (const auto& network : qvalues_) {
    TORCH_CHECK_VALUE(
        std::ranges::count(qvalues_, network) == 1,
        "The same Q-network is given twice. Build each member of the ensemble separately.");
    register_module("qvalue" + std::to_string(targets_.size()), network);
    targets_.push_back(rule ? register_target(network, *rule) : network);
    std::ranges::copy(network->parameters(), std::back_inserter(qvalue_parameters_));
  }
}

std::vector<ParameterGroup> EnsembleLoss::parameter_groups() const {
  std::vector<ParameterGroup> groups;
  std::vector<torch::Tensor> taken;
  // A weight that two networks share stays with the first group that has it.
  const auto add = [&](const std::string& name, const std::vector<torch::Tensor>& parameters) {
    ParameterGroup group{name, {}};
    for (const torch::Tensor& parameter : parameters) {
      const auto same = [&](const torch::Tensor& other) { return other.is_same(parameter); };
      if (parameter.requires_grad() && std::ranges::none_of(taken, same)) {
        group.parameters.push_back(taken.emplace_back(parameter));
      }
    }
    if (!group.parameters.empty()) groups.push_back(std::move(group));
  };
  add("qvalue", qvalue_parameters_);
  for (const auto& child : named_children()) add(child.key(), child.value()->parameters());
  for (const auto& own : named_parameters(false)) add(own.key(), {own.value()});
  return groups;
}

void EnsembleLoss::check_units(const Spec& action) const {
  for (const auto& module : qvalues_[0]->modules(false)) {
    if (dynamic_cast<const StandardAction*>(module.get())) return;
  }
  warn_of_units(action, "This Q-network", "Make it with q_critic(network, action)");
}

torch::Tensor EnsembleLoss::stored_action(const TensorDict& batch, const Key& key) {
  return required(batch, key, "the collector").detach();
}

torch::Tensor EnsembleLoss::action_values(const Networks& networks, TensorDict step, const Key& key,
                                          const torch::Tensor& action) {
  step.set(key, action);
  std::vector<torch::Tensor> values;
  values.reserve(networks.size());
  for (const auto& network : networks)
    values.push_back(Critic::value_of(network->output(step), step));
  return torch::stack(values);
}

torch::Tensor EnsembleLoss::judge(const TensorDict& batch, const Key& key,
                                  const torch::Tensor& action) const {
  const FreezeScope critics(qvalue_parameters_);
  return action_values(qvalues_, batch, key, action);
}

torch::Tensor EnsembleLoss::lowest_target(const TensorDict& step, const Key& key,
                                          const torch::Tensor& action) const {
  return action_values(targets_, step, key, action).amin(0);
}

torch::Tensor EnsembleLoss::qvalue_loss(const TensorDict& batch, const torch::Tensor& values,
                                        const torch::Tensor& target) const {
  return weighted(batch, distance(values, target.expand_as(values), distance_).sum(0));
}

torch::Tensor EnsembleLoss::worst_error(const torch::Tensor& values, const torch::Tensor& target) {
  return (values.detach() - target).abs().amax(0);
}

}  // namespace wick::detail
