#include <wick/objectives/soft_actor.h>

#include <wick/core/checks.h>
#include <wick/modules/detail/action_range.h>

namespace wick {
namespace {

/// A squashing actor locks an element whose bounds are equal, so that one has no entropy.
int64_t free_elements(const Actor& actor, const Spec& action) {
  if (!dynamic_cast<const TanhNormalActor*>(&actor)) return action.numel();
  int64_t count = 0;
  for (size_t i = 0; i < action.low().size(); ++i)
    count += action.low()[i] < action.high()[i] ? 1 : 0;
  return count;
}

TemperatureOptions soft_temperature(const Actor& actor, const SoftActorOptions& options) {
  TORCH_CHECK_VALUE(
      !dynamic_cast<const CategoricalActor*>(&actor),
      "This loss needs an actor of continuous actions. Use DiscreteSACLoss for discrete ones.");
  const Spec* action = actor.continuous_action();
  TORCH_CHECK_VALUE(action || options.target_entropy,
                    "This loss cannot tell the size of this actor's action. Set target_entropy.");
  TORCH_CHECK_VALUE(action || options.units == Units::kEnvironment,
                    "This loss cannot tell the range of this actor's action. Set units to "
                    "Units::kEnvironment, or override continuous_action().");
  const double log_volume =
      options.units == Units::kStandard ? detail::ActionRange(*action).log_volume() : 0;
  return {.target_entropy = options.target_entropy
                                ? *options.target_entropy
                                : log_volume - static_cast<double>(free_elements(actor, *action)),
          .alpha_init = options.alpha_init,
          .fixed_alpha = options.fixed_alpha,
          .log_volume = log_volume};
}

}  // namespace

SoftActor::SoftActor(TDLoss& owner, std::shared_ptr<Actor> actor, const QEnsemble& critics,
                     const SoftActorOptions& options)
    : owner_(owner),
      critics_(critics),
      temperature_(owner, soft_temperature(*not_null(actor, "This loss needs an actor."), options)),
      actor_(owner.register_module("actor", std::move(actor))),
      policy_delay_(options.policy_delay) {
  const Spec* action = actor_->continuous_action();
  if (!action) return;
  critics.check_units(*action);
  if (options.units == Units::kEnvironment)
    detail::warn_of_units(*action, "This soft actor", "Give its loss Units::kStandard");
}

Distribution::Sample SoftActor::sample(const TensorDict& batch, const torch::Tensor& noise) const {
  return actor_->distribution(batch)->rsample(noise);
}

Distribution::Sample SoftActor::next_sample(const TensorDict& batch,
                                            const torch::Tensor& noise) const {
  const torch::NoGradGuard no_grad;
  return sample(owner_.next_step(batch, *actor_->network()), noise);
}

bool SoftActor::is_waiting() const {
  return policy_delay_ > 1 &&
         std::ranges::none_of(actor_->parameters(), &torch::Tensor::requires_grad);
}

TensorDict SoftActor::terms(const torch::Tensor& log_prob, const torch::Tensor& value) const {
  check_same_shape("The actor's log-probability and its value", {log_prob, value});
  return {{"loss_actor", owner_.reduced(temperature_.cost(log_prob) - value)},
          {"loss_alpha", owner_.reduced(temperature_.loss(log_prob))},
          {"alpha", temperature_.alpha()},
          {"entropy", -log_prob.detach().mean()}};
}

std::vector<ParameterGroup> SoftActor::parameter_groups() const {
  std::vector<ParameterGroup> groups = groups_by_child(owner_, {critics_.parameter_group()});
  for (ParameterGroup& group : groups) {
    if (group.name == "actor" || group.name == "log_alpha") group.period = policy_delay_;
  }
  return groups;
}

const Key& action_key_of(const std::shared_ptr<Actor>& actor) {
  return not_null(actor, "This loss needs an actor.")->action_key();
}

}  // namespace wick
