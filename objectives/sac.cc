#include <wick/objectives/sac.h>

#include <wick/core/checks.h>
#include <wick/modules/detail/action_range.h>
#include <wick/objectives/dqn.h>

#include <cmath>

namespace wick {
namespace {

template <class Options>
QEnsembleOptions soft_critic_options(const Options& options, const Policy* actor) {
  return {.target = options.delay_qvalue ? std::optional(options.target) : std::nullopt,
          .loss_function = options.loss_function,
          .action = not_null(actor, "A SAC loss needs an actor.")->action_key()};
}

/// A squashing actor locks an element whose bounds are equal, so that one has no entropy.
int64_t free_elements(const Actor& actor, const Spec& action) {
  if (!dynamic_cast<const TanhNormalActor*>(&actor)) return action.numel();
  int64_t count = 0;
  for (size_t i = 0; i < action.low().size(); ++i)
    count += action.low()[i] < action.high()[i] ? 1 : 0;
  return count;
}

TemperatureOptions sac_temperature(const Actor& actor, const SACOptions& options) {
  TORCH_CHECK_VALUE(
      !dynamic_cast<const CategoricalActor*>(&actor),
      "SACLoss needs an actor of continuous actions. Use DiscreteSACLoss for discrete ones.");
  const Spec* action = actor.continuous_action();
  TORCH_CHECK_VALUE(action || options.target_entropy,
                    "SACLoss cannot tell the size of this actor's action. Set target_entropy.");
  TORCH_CHECK_VALUE(action || options.units == Units::kEnvironment,
                    "SACLoss cannot tell the range of this actor's action. Leave `units` out.");
  const double log_volume =
      options.units == Units::kStandard ? detail::ActionRange(*action).log_volume() : 0;
  return {.target_entropy = options.target_entropy
                                ? *options.target_entropy
                                : log_volume - static_cast<double>(free_elements(actor, *action)),
          .alpha_init = options.alpha_init,
          .fixed_alpha = options.fixed_alpha,
          .log_volume = log_volume};
}

/// E[log π] and E[min Q] under the actor's policy, for `values` [members, *B, actions].
std::pair<torch::Tensor, torch::Tensor> expectations(const Actor& actor, const TensorDict& step,
                                                     const torch::Tensor& values) {
  const auto distribution = actor.distribution(step);
  const auto& policy = dynamic_cast<const Categorical&>(*distribution);
  const torch::Tensor probs = policy.probs(), lowest = values.amin(0);
  check_same_shape("The actor's and the Q-networks' outputs", {probs, lowest});
  return {(probs * policy.finite_log_probs()).sum(-1), (probs * lowest).sum(-1)};
}

}  // namespace

SACLoss::SACLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const SACOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues, soft_critic_options(options, actor.get())),
      temperature_(*this, sac_temperature(*actor, options)),
      actor_(register_module("actor", std::move(actor))) {
  const Spec* action = actor_->continuous_action();
  if (!action) return;
  critics_.check_units(*action);
  if (options.units == Units::kEnvironment)
    detail::warn_of_units(*action, "This SACLoss", "Give it Units::kStandard");
}

// r + γ (min Q_target(s', a') - α log π(a'|s')),  a' ~ π(s')
torch::Tensor SACLoss::soft_target(const TensorDict& batch, const torch::Tensor& taken) {
  const torch::NoGradGuard no_grad;
  const auto [action, log_prob] = actor_->distribution(next_step(batch, *actor_->network()))
                                      ->rsample(noise(batch, "next_action", taken));
  const TensorDict next = next_step(batch, critics_.targets());
  const torch::Tensor next_value = critics_.target_values(next, action).amin(0);
  return td_target(batch, next_value - temperature_.cost(log_prob));
}

TensorDict SACLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, actor_->action_key());
  const torch::Tensor target = soft_target(batch, taken);
  const auto [action, log_prob] =
      actor_->distribution(batch)->rsample(noise(batch, "action", taken));
  const torch::Tensor action_value = std::get<0>(critics_.frozen_values(batch, action).min(0));
  const torch::Tensor values = critics_.values(batch, taken);
  return {{"loss_actor", reduced(temperature_.cost(log_prob) - action_value)},
          {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
          {"loss_alpha", reduced(temperature_.loss(log_prob))},
          {"alpha", temperature_.alpha()},
          {"entropy", -log_prob.detach().mean()},
          {"td_error", largest_error(values, target)}};
}

std::vector<ParameterGroup> SACLoss::parameter_groups() const {
  return groups_by_child(*this, {critics_.parameter_group()});
}

DiscreteSACLoss::DiscreteSACLoss(std::shared_ptr<CategoricalActor> actor,
                                 const std::vector<std::shared_ptr<QValueActor>>& qvalues,
                                 const Spec& action, const DiscreteSACOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues, soft_critic_options(options, actor.get())),
      temperature_(*this, {.target_entropy = options.target_entropy.value_or(
                               options.target_entropy_weight * std::log(action.count())),
                           .alpha_init = options.alpha_init,
                           .fixed_alpha = options.fixed_alpha}),
      actor_(register_module("actor", std::move(actor))),
      reader_(
          q_actor(qvalues[0]->network(), {actor_->one_hot(), actor_->keys(), actor_->start()})) {
  if (options.target_follows_mask) masked_weight_ = options.target_entropy_weight;
}

// r + γ E[min Q_target(s', a') - α log π(a'|s')]
torch::Tensor DiscreteSACLoss::soft_target(const TensorDict& batch) const {
  const torch::NoGradGuard no_grad;
  const Key& mask = actor_->mask_key();
  const torch::Tensor values = critics_.target_values(next_step(batch, critics_.targets(), mask));
  const auto [log_prob, next_value] =
      expectations(*actor_, next_step(batch, *actor_->network(), mask), values);
  return td_target(batch, next_value - temperature_.cost(log_prob));
}

torch::Tensor DiscreteSACLoss::reachable_target_entropy(const TensorDict& batch) const {
  const torch::Tensor& usual = temperature_.target_entropy();
  const torch::Tensor mask = actor_->mask(batch);
  if (!mask.defined() || !masked_weight_) return usual;
  const torch::Tensor reachable = *masked_weight_ * mask.sum(-1, false, usual.scalar_type()).log();
  return torch::where(mask.all(-1), usual, torch::minimum(usual, reachable));
}

TensorDict DiscreteSACLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor target = soft_target(batch);
  const torch::Tensor all_values = critics_.values(batch);
  const auto [log_prob, state_value] = expectations(*actor_, batch, all_values.detach());
  const torch::Tensor taken = reader_->stored_index(batch, all_values.size(-1));
  const torch::Tensor values =
      select_action(all_values, taken.expand(all_values.sizes().slice(0, all_values.dim() - 1)));
  return {{"loss_actor", reduced(temperature_.cost(log_prob) - state_value)},
          {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
          {"loss_alpha", reduced(temperature_.loss(log_prob, reachable_target_entropy(batch)))},
          {"alpha", temperature_.alpha()},
          {"entropy", -log_prob.detach().mean()},
          {"td_error", largest_error(values, target)}};
}

std::vector<ParameterGroup> DiscreteSACLoss::parameter_groups() const {
  return groups_by_child(*this, {critics_.parameter_group()});
}

}  // namespace wick
