#include <wick/objectives/iql.h>

#include <wick/core/checks.h>
#include <wick/objectives/dqn.h>

namespace wick {

torch::Tensor expectile_loss(const torch::Tensor& difference, const Operand& expectile) {
  const torch::Tensor tau = expectile.to(difference.options());
  return torch::where(difference < 0, 1 - tau, tau) * difference.square();
}

torch::Tensor advantage_weighted_loss(const torch::Tensor& log_prob, const torch::Tensor& advantage,
                                      const Operand& temperature) {
  check_same_shape("advantage_weighted_loss", {log_prob, advantage});
  return -(temperature.to(advantage.options()) * advantage.detach()).exp().clamp_max(100) *
         log_prob;
}

template <class QValues>
IQLLoss::IQLLoss(const IQLOptions& options, std::shared_ptr<Actor> actor, const QValues& qvalues,
                 std::shared_ptr<Critic> value)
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

IQLLoss::IQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues,
                 std::shared_ptr<Critic> value, const IQLOptions& options)
    : IQLLoss(options, std::move(actor), qvalues, std::move(value)) {}

DiscreteIQLLoss::DiscreteIQLLoss(const std::shared_ptr<CategoricalActor>& actor,
                                 const std::vector<std::shared_ptr<QValueActor>>& qvalues,
                                 std::shared_ptr<Critic> value, const IQLOptions& options)
    : IQLLoss(options, actor, qvalues, std::move(value)) {
  reader_ = q_actor(qvalues[0]->network(), {actor->one_hot(), actor->keys(), actor->start()});
}

torch::Tensor IQLLoss::stored_values(const TensorDict& batch, bool of_targets) const {
  if (!reader_) {
    const torch::Tensor taken = taken_action(batch, actor_->action_key());
    return of_targets ? critics_.target_values(batch, taken) : critics_.values(batch, taken);
  }
  const torch::Tensor all = of_targets ? critics_.target_values(batch) : critics_.values(batch);
  return select_action(
      all, reader_->stored_index(batch, all.size(-1)).expand(all.sizes().slice(0, all.dim() - 1)));
}

TensorDict IQLLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, actor_->action_key());
  torch::Tensor target, action_value;
  {
    const torch::NoGradGuard no_grad;
    target = td_target(batch, value_->value(next_step(batch, *value_->network())));
    action_value = stored_values(batch, /*of_targets=*/true).amin(0);
  }
  const torch::Tensor advantage = action_value - value_->value(batch);
  const torch::Tensor log_prob = actor_->distribution(batch)->log_prob(taken);
  const torch::Tensor values = stored_values(batch, /*of_targets=*/false);
  return {{"loss_actor", reduced(advantage_weighted_loss(log_prob, advantage, temperature_))},
          {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
          {"loss_value", reduced(expectile_loss(advantage, expectile_))},
          {"entropy", -log_prob.detach().mean()},
          {"td_error", largest_error(values, target).square()}};
}

std::vector<ParameterGroup> IQLLoss::parameter_groups() const {
  return groups_by_child(*this, {critics_.parameter_group()});
}

}  // namespace wick
