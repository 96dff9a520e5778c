#include <wick/objectives/iql.h>

#include <wick/core/checks.h>

namespace wick {

torch::Tensor expectile_loss(const torch::Tensor& difference, const Operand& expectile) {
  const torch::Tensor tau = expectile.to(difference.options());
  return torch::where(difference < 0, 1 - tau, tau) * difference.square();
}

IQLLoss::IQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues,
                 std::shared_ptr<Critic> value, const IQLOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues,
               {.target = options.target,
                .loss_function = options.loss_function,
                .action = not_null(actor, "IQLLoss needs an actor.")->action_key()}),
      actor_(register_module("actor", std::move(actor))),
      value_(
          register_module("value", not_null(std::move(value), "IQLLoss needs a value network."))),
      temperature_(register_coefficient("temperature", options.temperature)),
      expectile_(register_coefficient("expectile", options.expectile)) {
  if (const Spec* action = actor_->continuous_action()) critics_.check_units(*action);
}

TensorDict IQLLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, actor_->action_key());
  torch::Tensor target, action_value;
  {
    const torch::NoGradGuard no_grad;
    target = td_target(batch, value_->value(next_step(batch, *value_->network())));
    action_value = critics_.target_values(batch, taken).amin(0);
  }
  const torch::Tensor advantage = action_value - value_->value(batch);
  const torch::Tensor weight = (temperature_ * advantage.detach()).exp().clamp_max(100);
  const torch::Tensor log_prob = actor_->distribution(batch)->log_prob(taken);
  const torch::Tensor values = critics_.values(batch, taken);
  return {{"loss_actor", reduced(-weight * log_prob)},
          {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
          {"loss_value", reduced(expectile_loss(advantage, expectile_))},
          {"entropy", -log_prob.detach().mean()},
          {"td_error", largest_error(values, target).square()}};
}

std::vector<ParameterGroup> IQLLoss::parameter_groups() const {
  return groups_by_child(*this, {critics_.parameter_group()});
}

}  // namespace wick
