#include <wick/objectives/sac.h>

#include <wick/core/checks.h>
#include <wick/objectives/dqn.h>

#include <cmath>

namespace wick {
namespace {

template <class Options>
QEnsembleOptions soft_critic_options(const Options& options, const Policy* actor,
                                     bool target_dropout = false) {
  return {.target = options.delay_qvalue ? std::optional(options.target) : std::nullopt,
          .loss_function = options.loss_function,
          .action = not_null(actor, "A SAC loss needs an actor.")->action_key(),
          .target_dropout = target_dropout};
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
      critics_(*this, qvalues, soft_critic_options(options, actor.get(), options.target_dropout)),
      soft_(*this, std::move(actor), critics_, soft_actor_options(options)) {}

// r + γ (min Q_target(s', a') - α log π(a'|s')),  a' ~ π(s')
torch::Tensor SACLoss::soft_target(const TensorDict& batch, const torch::Tensor& taken) {
  const torch::NoGradGuard no_grad;
  const auto [action, log_prob] = soft_.next_sample(batch, noise(batch, "next_action", taken));
  const TensorDict next = next_step(batch, critics_.targets());
  const torch::Tensor next_value = critics_.target_values(next, action).amin(0);
  return td_target(batch, next_value - entropy_weight().cost(log_prob));
}

TensorDict SACLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, soft_.actor().action_key());
  const torch::Tensor target = soft_target(batch, taken);
  TensorDict terms;
  if (!soft_.is_waiting()) {
    const auto [action, log_prob] = soft_.sample(batch, noise(batch, "action", taken));
    terms = soft_.terms(log_prob, std::get<0>(critics_.frozen_values(batch, action).min(0)));
  }
  const torch::Tensor values = critics_.values(batch, taken);
  return terms.set("loss_qvalue", weighted(batch, critics_.loss(values, target)))
      .set("td_error", largest_error(values, target));
}

std::vector<ParameterGroup> SACLoss::parameter_groups() const { return soft_.parameter_groups(); }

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
