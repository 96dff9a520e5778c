#include <wick/objectives/q_ensemble.h>

#include <wick/modules/detail/action_range.h>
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

torch::Tensor stacked_outputs(const QEnsemble::Networks& networks, const TensorDict& step) {
  std::vector<torch::Tensor> outputs;
  for (const auto& network : networks) outputs.push_back(network->output(step));
  return torch::stack(outputs);
}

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
  return ensemble_values(targets_, step, options_.action, action);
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
  std::vector<torch::Tensor> values;
  for (const auto& network : networks)
    values.push_back(Critic::value_of(network->output(step), step));
  return torch::stack(values);
}

torch::Tensor largest_error(const torch::Tensor& values, const torch::Tensor& target) {
  return (values.detach() - target).abs().amax(0);
}

}  // namespace wick
