#include <wick/objectives/td3.h>

#include <wick/core/checks.h>
#include <wick/modules/detail/action_range.h>

namespace wick {
namespace {

/// TD3's terms under the names that TorchRL gives DDPG's.
TensorDict as_ddpg(const TensorDict& terms) {
  const torch::Tensor value = terms.at("pred_value")[0], target = terms.at("target_value");
  return {{"loss_actor", terms.at("loss_actor")}, {"loss_value", terms.at("loss_qvalue")},
          {"td_error", terms.at("td_error")},     {"pred_value", value},
          {"pred_value_max", value.max()},        {"target_value", target},
          {"target_value_max", target.max()}};
}

QEnsembleOptions td3_critic_options(const TD3Options& options, const Policy* actor) {
  const TargetRule rule = options.target.with_delay(options.policy_delay);
  return {.target = options.delay_qvalue ? std::optional(rule) : std::nullopt,
          .loss_function = options.loss_function,
          .action = not_null(actor, "This loss needs an actor.")->action_key()};
}

}  // namespace

torch::Tensor smooth_action(const torch::Tensor& action, const torch::Tensor& noise,
                            const Operand& sigma, const Operand& limit, const torch::Tensor& low,
                            const torch::Tensor& high) {
  check_same_shape("smooth_action", {action, noise});
  const torch::Tensor bound = limit.to(action.options());
  return (action + (high - low) / 2 * (sigma.to(action.options()) * noise).clamp(-bound, bound))
      .clamp(low, high);
}

TD3Loss::TD3Loss(std::shared_ptr<DeterministicActor> actor, const Critics& qvalues,
                 const TD3Options& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues, td3_critic_options(options, actor.get())),
      actor_(register_module("actor", std::move(actor))),
      target_actor_(options.delay_actor
                        ? register_target(actor_, options.target.with_delay(options.policy_delay))
                        : actor_),
      policy_noise_(register_coefficient("policy_noise", options.policy_noise)),
      noise_clip_(register_coefficient("noise_clip", options.noise_clip)),
      policy_delay_(options.policy_delay) {
  critics_.check_units(action_spec());
}

std::vector<ParameterGroup> TD3Loss::parameter_groups() const {
  std::vector<ParameterGroup> groups = groups_by_child(*this, {critics_.parameter_group()});
  for (ParameterGroup& group : groups) {
    if (group.name == "actor") group.period = policy_delay_;
  }
  return groups;
}

// min Q_target(s', a'), where a' is the target actor's action with clipped noise.
torch::Tensor TD3Loss::smoothed_next_value(const TensorDict& batch, const torch::Tensor& taken) {
  const torch::NoGradGuard no_grad;
  const TensorDict next = next_step(batch, *target_actor_->network());
  const torch::Tensor action =
      smooth_action(target_actor_->action(next), noise(batch, "next_action", taken), policy_noise_,
                    noise_clip_, actor_->bounds().low, actor_->bounds().high);
  return critics_.target_values(next_step(batch, critics_.targets()), action).amin(0);
}

TensorDict TD3Loss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, actor_->action_key());
  const torch::Tensor next_value = smoothed_next_value(batch, taken);
  const torch::Tensor target = td_target(batch, next_value);
  const torch::Tensor values = critics_.values(batch, taken);
  TensorDict terms{{"loss_qvalue", weighted(batch, critics_.loss(values, target))},
                   {"td_error", largest_error(values, target).square()},
                   {"pred_value", values.detach()},
                   {"target_value", target},
                   {"next_state_value", next_value}};
  const torch::Tensor action = actor_->action(batch);
  const torch::Tensor loss =
      actor_loss(action, taken, critics_.frozen_values(batch, action), terms);
  return terms.set("loss_actor", reduced(loss));
}

torch::Tensor TD3Loss::actor_loss(const torch::Tensor& /*action*/, const torch::Tensor& /*stored*/,
                                  const torch::Tensor& values, TensorDict& terms) const {
  terms.set("state_action_value_actor", values.detach());
  return -values[0];
}

DDPGLoss::DDPGLoss(std::shared_ptr<DeterministicActor> actor, std::shared_ptr<Critic> value,
                   const DDPGOptions& options)
    : TD3Loss(std::move(actor), {std::move(value)},
              {.gamma = options.gamma,
               .loss_function = options.loss_function,
               .policy_noise = 0,
               .noise_clip = 0,
               .policy_delay = 1,
               .delay_actor = options.delay_actor,
               .delay_qvalue = options.delay_value,
               .target = {.tau = options.target.tau, .period = options.target.period},
               .normalize_weights = options.normalize_weights,
               .reduction = options.reduction,
               .keys = options.keys}) {}

TensorDict DDPGLoss::forward(const TensorDict& batch) { return as_ddpg(TD3Loss::forward(batch)); }

TD3BCLoss::TD3BCLoss(std::shared_ptr<DeterministicActor> actor, const Critics& qvalues,
                     const TD3BCOptions& options)
    : TD3Loss(std::move(actor), qvalues,
              {.gamma = options.gamma,
               .loss_function = options.loss_function,
               .policy_noise = options.policy_noise,
               .noise_clip = options.noise_clip,
               .policy_delay = options.policy_delay,
               .delay_actor = options.delay_actor,
               .delay_qvalue = options.delay_qvalue,
               .target = options.target,
               .normalize_weights = options.normalize_weights,
               .reduction = options.reduction,
               .keys = options.keys}),
      alpha_(register_coefficient("alpha", options.alpha)) {
  const Spec& action = action_spec();
  if (options.units == Units::kEnvironment) {
    detail::warn_of_units(action, "This TD3BCLoss", "Give it Units::kStandard");
  } else if (StandardAction::changes(action)) {
    standard_ = register_module("units", std::make_shared<StandardAction>(action));
    standard_->to(alpha_.device(), alpha_.scalar_type());
  }
}

torch::Tensor TD3BCLoss::actor_loss(const torch::Tensor& action, const torch::Tensor& stored,
                                    const torch::Tensor& values, TensorDict& terms) const {
  const auto in_units = [&](const torch::Tensor& x) {
    return standard_ ? standard_->forward(x) : x;
  };
  const torch::Tensor value = values[0];
  const torch::Tensor imitation =
      distance(in_units(action), in_units(stored), Distance::kL2).mean(-1);
  const torch::Tensor lambda = alpha_ / value.detach().abs().mean().clamp_min(1e-8);
  terms.set("state_action_value_actor", value.detach())
      .set("bc_loss", imitation.detach().mean())
      .set("lmbd", lambda);
  return imitation - lambda * value;
}

}  // namespace wick
