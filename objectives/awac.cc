#include <wick/objectives/awac.h>

#include <wick/objectives/iql.h>
#include <wick/objectives/soft_actor.h>

namespace wick {

AWACLoss::AWACLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const AWACOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues,
               {.target = options.target,
                .loss_function = options.loss_function,
                .action = action_key_of(actor)}),
      actor_(register_module("actor", std::move(actor))),
      temperature_(register_coefficient("temperature", options.temperature)) {
  if (const Spec* action = actor_->continuous_action()) critics_.check_units(*action);
}

TensorDict AWACLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, actor_->action_key());
  const auto policy = actor_->distribution(batch);
  torch::Tensor target, baseline;
  {
    const torch::NoGradGuard no_grad;
    const torch::Tensor next_action = actor_->distribution(next_step(batch, *actor_->network()))
                                          ->rsample(noise(batch, "next_action", taken))
                                          .action;
    target = td_target(
        batch, critics_.target_values(next_step(batch, critics_.targets()), next_action).amin(0));
    baseline =
        critics_.values(batch, policy->rsample(noise(batch, "action", taken)).action).amin(0);
  }
  const torch::Tensor values = critics_.values(batch, taken);
  const torch::Tensor advantage = values.detach().amin(0) - baseline;
  return {{"loss_actor",
           reduced(advantage_weighted_loss(policy->log_prob(taken), advantage, temperature_))},
          {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
          {"pred_value", values.detach().mean()},
          {"td_error", largest_error(values, target).square()}};
}

std::vector<ParameterGroup> AWACLoss::parameter_groups() const {
  return groups_by_child(*this, {critics_.parameter_group()});
}

}  // namespace wick
