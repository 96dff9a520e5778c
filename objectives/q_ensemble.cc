#include <wick/objectives/q_ensemble.h>

#include <wick/modules/detail/action_range.h>
#include <wick/modules/detail/batched_mlps.h>
#include <wick/modules/mlp.h>
#include <wick/modules/units.h>

#include <algorithm>

namespace wick {
namespace {

template <class Holder>
QEnsemble::Networks networks_in(const std::vector<std::shared_ptr<Holder>>& holders) {
  QEnsemble::Networks networks;
  for (const auto& holder : holders) networks.push_back(holder ? holder->network() : nullptr);
  return networks;
}

torch::Tensor stacked_outputs(const QEnsemble::Networks& networks, const TensorDict& step,
                              const torch::Tensor& members = {}) {
  if (members.defined() || (!step.empty() && !step.begin()->value.is_cpu())) {
    if (auto together = detail::batched_outputs(networks, step, members)) return *together;
  }
  std::vector<torch::Tensor> outputs;
  for (const auto& network : networks) outputs.push_back(network->output(step));
  const torch::Tensor all = torch::stack(outputs);
  return members.defined() ? all.index_select(0, members) : all;
}

/// [members, *B] or [members, *B, 1] -> [members, *B]
torch::Tensor one_value_each(const torch::Tensor& outputs, const TensorDict& step) {
  Critic::value_of(outputs[0], step);  // It has the error for any other shape.
  return outputs.dim() == step.dim() + 1 ? outputs : outputs.squeeze(-1);
}

/// While it lives, the MLPs of these networks drop outputs, though their norms learn nothing.
class DropoutScope {
 public:
  explicit DropoutScope(const QEnsemble::Networks& networks) {
    const auto is_idle_mlp = [](const Module& module) {
      return dynamic_cast<const MLP*>(&module) && !module.is_training();
    };
    for (const auto& network : networks)
      std::ranges::copy(find_modules(*network, is_idle_mlp), std::back_inserter(mlps_));
    for (const auto& layers : mlps_) {
      layers->train();
      for (const auto& child : layers->children()) child->eval();
    }
  }
  ~DropoutScope() {
    for (const auto& layers : mlps_) layers->eval();
  }
  DropoutScope(const DropoutScope&) = delete;
  DropoutScope& operator=(const DropoutScope&) = delete;

 private:
  std::vector<std::shared_ptr<Module>> mlps_;
};

}  // namespace

QEnsemble::QEnsemble(LossModule& owner, const Critics& critics, QEnsembleOptions options)
    : options_(std::move(options)) {
  add_members(owner, networks_in(critics));
}

QEnsemble::QEnsemble(LossModule& owner, const std::vector<std::shared_ptr<QValueActor>>& actors,
                     QEnsembleOptions options)
    : options_(std::move(options)) {
  add_members(owner, networks_in(actors));
}

void QEnsemble::add_members(LossModule& owner, Networks networks) {
  owner_ = &owner;
  networks_ = std::move(networks);
  TORCH_CHECK_VALUE(!networks_.empty() && std::ranges::count(networks_, nullptr) == 0,
                    "This loss needs at least one Q-network, and none that is null.");
  for (const auto& network : networks_) {
    TORCH_CHECK_VALUE(
        std::ranges::count(networks_, network) == 1,
        "The same Q-network is given twice. Build each member of the ensemble separately.");
    owner.register_module(options_.name + std::to_string(targets_.size()), network);
    targets_.push_back(options_.target ? owner.register_target(network, *options_.target)
                                       : network);
    std::ranges::copy(network->parameters(), std::back_inserter(parameters_));
  }
}

torch::Tensor QEnsemble::values(const TensorDict& step, const torch::Tensor& action) const {
  return ensemble_values(networks_, step, options_.action, action);
}

torch::Tensor QEnsemble::frozen_values(const TensorDict& step, const torch::Tensor& action) const {
  const FreezeScope critics(parameters_);
  return values(step, action);
}

torch::Tensor QEnsemble::target_values(const TensorDict& step, const torch::Tensor& action) const {
  return one_value_each(target_outputs(step, action), step);
}

torch::Tensor QEnsemble::target_values(const TensorDict& step, const torch::Tensor& action,
                                       const torch::Tensor& members) const {
  return one_value_each(target_outputs(step, action, members), step);
}

torch::Tensor QEnsemble::outputs(TensorDict step, const torch::Tensor& action) const {
  return stacked_outputs(networks_, step.set(options_.action, action));
}

torch::Tensor QEnsemble::frozen_outputs(const TensorDict& step, const torch::Tensor& action) const {
  const FreezeScope critics(parameters_);
  return outputs(step, action);
}

torch::Tensor QEnsemble::target_outputs(TensorDict step, const torch::Tensor& action,
                                        const torch::Tensor& members) const {
  const DropoutScope dropping(options_.target_dropout && owner_->is_training() ? targets_
                                                                               : Networks());
  return stacked_outputs(targets_, step.set(options_.action, action), members);
}

torch::Tensor QEnsemble::values(const TensorDict& step) const {
  return stacked_outputs(networks_, step);
}

torch::Tensor QEnsemble::target_values(const TensorDict& step) const {
  return stacked_outputs(targets_, step);
}

torch::Tensor QEnsemble::loss(const torch::Tensor& values, const torch::Tensor& target) const {
  TORCH_CHECK_VALUE(values.dim() > 0 && values.sizes().slice(1) == target.sizes(),
                    "QEnsemble::loss: the values ", values.sizes(), " do not fit the target ",
                    target.sizes(), ". Give it [members, *B] and [*B].");
  return distance(values, target.expand_as(values), options_.loss_function).sum(0);
}

void QEnsemble::check_units(const Spec& action) const {
  const auto standardizes = [](const Module& module) {
    return dynamic_cast<const StandardAction*>(&module) != nullptr;
  };
  if (find_modules(*networks_[0], standardizes).empty())
    detail::warn_of_units(action, "This Q-network", "Make it with q_critic(network, action)");
}

torch::Tensor ensemble_values(const QEnsemble::Networks& networks, TensorDict step, const Key& key,
                              const torch::Tensor& action) {
  step.set(key, action);
  if (!action.is_cpu()) {
    if (auto together = detail::batched_outputs(networks, step))
      return one_value_each(*together, step);
  }
  std::vector<torch::Tensor> values;
  for (const auto& network : networks)
    values.push_back(Critic::value_of(network->output(step), step));
  return torch::stack(values);
}

torch::Tensor largest_error(const torch::Tensor& values, const torch::Tensor& target) {
  return (values.detach() - target).abs().amax(0);
}

}  // namespace wick
