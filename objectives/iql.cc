#include <wick/objectives/iql.h>

#include <wick/modules/detail/action_range.h>
#include <wick/objectives/detail/shared_options.h>

namespace wick {

torch::Tensor expectile_loss(const torch::Tensor& difference, const Operand& expectile) {
  const torch::Tensor tau = expectile.to(difference.options());
  return torch::where(difference < 0, 1 - tau, tau) * difference.square();
}

IQLLoss::IQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues,
                 std::shared_ptr<Critic> value, const IQLOptions& options)
    : EnsembleLoss(detail::td_options(options), networks_of(qvalues), options.target,
                   options.loss_function),
      actor_(std::move(actor)),
      value_(std::move(value)),
      temperature_(register_coefficient("temperature", options.temperature)),
      expectile_(register_coefficient("expectile", options.expectile)) {
  TORCH_CHECK_VALUE(actor_ && value_, "IQLLoss needs an actor and a value network.");
  TORCH_CHECK_VALUE(options.expectile > 0 && options.expectile < 1 && options.temperature >= 0,
                    "IQLLoss needs 0 < expectile < 1 and temperature ≥ 0, found ",
                    options.expectile, " and ", options.temperature, ".");
  register_module("actor", actor_);
  register_module("value", value_);
  if (const Spec* action = detail::continuous_action_of(actor_.get())) check_units(*action);
}

TensorDict IQLLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const Key& key = actor_->action_key();
  const torch::Tensor action = stored_action(batch, key);
  torch::Tensor target, worth;
  {
    const torch::NoGradGuard no_grad;
    target = td_target(batch, value_->value(next_step(batch)));
    worth = lowest_target(batch, key, action);
  }
  const torch::Tensor advantage = worth - value_->value(batch);
  const torch::Tensor weight = (temperature_ * advantage.detach()).exp().clamp_max(100);
  const torch::Tensor log_prob = actor_->distribution(batch)->log_prob(action);
  const torch::Tensor values = action_values(qvalues(), batch, key, action);
  return {{"loss_actor", reduced(-weight * log_prob)},
          {"loss_qvalue", qvalue_loss(batch, values, target)},
          {"loss_value", reduced(expectile_loss(advantage, expectile_))},
          {"entropy", -log_prob.detach().mean()},
          {"td_error", worst_error(values, target).square()}};
}

}  // namespace wick
