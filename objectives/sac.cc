#include <wick/objectives/sac.h>

#include <wick/core/checks.h>
#include <wick/modules/detail/action_range.h>
#include <wick/objectives/detail/shared_options.h>
#include <wick/objectives/dqn.h>

#include <cmath>

namespace wick {
namespace {

template <class Options>
std::optional<TargetRule> qvalue_rule(const Options& options) {
  return options.delay_qvalue ? std::optional(options.target) : std::nullopt;
}

double log_volume_of(const Actor* actor, const SACOptions& options) {
  if (options.units == Units::kEnvironment) return 0;
  const Spec* action = detail::continuous_action_of(actor);
  TORCH_CHECK_VALUE(action,
                    "SACLoss cannot tell the range of this actor's action. Leave `units` out.");
  return detail::ActionRange(*action).log_volume();
}

double target_entropy_of(const Actor* actor, const SACOptions& options) {
  TORCH_CHECK_VALUE(
      actor && !dynamic_cast<const CategoricalActor*>(actor),
      "SACLoss needs an actor of continuous actions. Use DiscreteSACLoss for discrete ones.");
  if (options.target_entropy) return *options.target_entropy;
  const Spec* action = detail::continuous_action_of(actor);
  TORCH_CHECK_VALUE(action,
                    "SACLoss cannot tell the size of this actor's action. Set target_entropy.");
  int64_t elements = action->numel();
  for (size_t i = 0; dynamic_cast<const TanhNormalActor*>(actor) && i < action->low().size(); ++i)
    elements -= action->low()[i] == action->high()[i] ? 1 : 0;
  return log_volume_of(actor, options) - static_cast<double>(elements);
}

/// [members, *B, actions]
torch::Tensor all_values(const std::vector<std::shared_ptr<TensorDictModule>>& networks,
                         const TensorDict& step) {
  std::vector<torch::Tensor> values;
  values.reserve(networks.size());
  for (const auto& network : networks) values.push_back(network->output(step));
  return torch::stack(values);
}

/// E[log π] and E[min Q] under the actor's policy.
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
    : SoftLoss(detail::td_options(options), networks_of(qvalues), qvalue_rule(options),
               options.loss_function,
               {options.alpha_init, options.fixed_alpha, target_entropy_of(actor.get(), options),
                log_volume_of(actor.get(), options)}),
      actor_(register_module("actor", std::move(actor))) {
  const Spec* action = detail::continuous_action_of(actor_.get());
  if (!action) return;
  check_units(*action);
  if (options.units == Units::kEnvironment)
    detail::warn_of_units(*action, "This SACLoss", "Give it Units::kStandard");
}

TensorDict SACLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const Key& key = actor_->action_key();
  const torch::Tensor stored = stored_action(batch, key);
  torch::Tensor target;
  {
    const torch::NoGradGuard no_grad;
    const TensorDict next = next_step(batch);
    const auto [action, log_prob] =
        actor_->distribution(next)->rsample(noise(batch, "next_action", stored));
    target = td_target(batch, lowest_target(next, key, action) - entropy_cost(log_prob));
  }
  const auto [action, log_prob] =
      actor_->distribution(batch)->rsample(noise(batch, "action", stored));
  return soft_terms(batch, log_prob, std::get<0>(judge(batch, key, action).min(0)),
                    action_values(qvalues(), batch, key, stored), target);
}

DiscreteSACLoss::DiscreteSACLoss(std::shared_ptr<CategoricalActor> actor,
                                 const std::vector<std::shared_ptr<QValueActor>>& qvalues,
                                 const Spec& action, const DiscreteSACOptions& options)
    : SoftLoss(detail::td_options(options), networks_of(qvalues), qvalue_rule(options),
               options.loss_function,
               {options.alpha_init, options.fixed_alpha,
                options.target_entropy.value_or(options.target_entropy_weight *
                                                std::log(action.count()))}),
      actor_(std::move(actor)) {
  TORCH_CHECK_VALUE(actor_, "DiscreteSACLoss needs an actor.");
  register_module("actor", actor_);
  reader_ = q_actor(qvalues[0]->network(), {actor_->one_hot(), actor_->keys(), actor_->start()});
  if (options.target_follows_mask) masked_weight_ = options.target_entropy_weight;
}

torch::Tensor DiscreteSACLoss::entropy_goal(const TensorDict& batch) const {
  const torch::Tensor mask = actor_->mask(batch);
  if (!mask.defined() || !masked_weight_) return {};
  const torch::Tensor reachable =
      *masked_weight_ * mask.sum(-1, false, target_entropy().scalar_type()).log();
  return torch::where(mask.all(-1), target_entropy(), torch::minimum(target_entropy(), reachable));
}

TensorDict DiscreteSACLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  torch::Tensor target;
  {
    const torch::NoGradGuard no_grad;
    const TensorDict next = next_step(batch, actor_->mask_key());
    const auto [log_prob, value] = expectations(*actor_, next, all_values(target_qvalues(), next));
    target = td_target(batch, value - entropy_cost(log_prob));
  }
  const torch::Tensor values = all_values(qvalues(), batch);
  const auto [log_prob, value] = expectations(*actor_, batch, values.detach());
  const torch::Tensor index = reader_->stored_index(batch, values.size(-1));
  return soft_terms(batch, log_prob, value,
                    select_action(values, index.expand(values.sizes().slice(0, values.dim() - 1))),
                    target, entropy_goal(batch));
}

}  // namespace wick
