#include <wick/objectives/bc.h>

#include <wick/core/checks.h>

namespace wick {

BCLoss::BCLoss(const BCOptions& options, std::shared_ptr<NetworkPolicy> actor)
    : actor_(register_module("actor", not_null(std::move(actor), "BCLoss needs an actor."))),
      label_(options.label.value_or(actor_->action_key())),
      reduction_(options.reduction) {}

BCLoss::BCLoss(std::shared_ptr<Actor> actor, const BCOptions& options)
    : BCLoss(options, std::move(actor)) {}

BCLoss::BCLoss(std::shared_ptr<DeterministicActor> actor, Distance distance, Units units,
               const BCOptions& options)
    : BCLoss(options, std::move(actor)) {
  distance_ = distance;
  const detail::ActionBounds& bounds = static_cast<DeterministicActor&>(*actor_).bounds();
  if (units == Units::kEnvironment || !StandardAction::changes(bounds.spec)) return;
  standard_ = register_module("units", std::make_shared<StandardAction>(bounds.spec));
  standard_->to(bounds.low.device(), bounds.low.scalar_type());
}

torch::Tensor BCLoss::error(const TensorDict& batch, const torch::Tensor& label) const {
  if (!distance_) return -static_cast<const Actor&>(*actor_).distribution(batch)->log_prob(label);
  const auto in_units = [&](const torch::Tensor& x) {
    return standard_ ? standard_->forward(x) : x;
  };
  const torch::Tensor action = static_cast<const DeterministicActor&>(*actor_).action(batch);
  return distance(in_units(action), in_units(label), *distance_).mean(-1);
}

TensorDict BCLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor label = required(batch, label_, "the demonstrations").detach();
  return {{"loss_bc", reduce(error(batch, label), reduction_)}};
}

Keys BCLoss::in_keys() const {
  if (!is_built_in(*this)) return {};  // A subclass may read anything.
  Keys keys = actor_->network()->in_keys();
  for (const Key& key : {label_, actor_->mask_key()}) {
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  return keys;
}

}  // namespace wick
