#include <wick/objectives/policy_gradient.h>

#include <wick/core/checks.h>
#include <wick/modules/detail/action_range.h>
#include <wick/modules/detail/stages.h>

#include <algorithm>

namespace wick {
namespace {
constexpr const char* kEstimator = "an estimator such as wick::GAE";
constexpr double kLargestTarget = 10;  // In deviations.
}  // namespace

PolicyGradientLoss::PolicyGradientLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                                       PolicyGradientOptions options)
    : options_(checked(std::move(options))), actor_(std::move(actor)), critic_(std::move(critic)) {
  TORCH_CHECK_VALUE(actor_, "A policy-gradient loss needs an actor.");

  register_module("actor", actor_);
  if (auto* squashed = dynamic_cast<TanhNormalActor*>(actor_.get()))
    squashed->record_unsquashed_by_default();
  if (const auto* normal = dynamic_cast<const NormalActor*>(actor_.get());
      normal && !normal->head().standard)
    detail::warn_of_units(normal->bounds().spec, "This NormalActor", "Give it Units::kStandard");
  if (options_.entropy_bonus)
    entropy_coeff_ = register_coefficient("entropy_coeff", options_.entropy_coeff);
  if (!critic_) return;
  register_module("critic", critic_);
  critic_coeff_ = register_coefficient("critic_coeff", options_.critic_coeff);
  if (options_.clip_value) clip_value_ = register_coefficient("clip_value", *options_.clip_value);
}

TensorDict PolicyGradientLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  torch::Tensor advantage = per_step(batch, options_.keys.advantage, kEstimator);
  if (options_.normalize_advantage) advantage = standardize(advantage);
  const auto [actor_output, critic_output] = network_outputs(batch);
  const auto policy = actor_->distribution_of(actor_output, batch);
  const torch::Tensor log_prob =
      policy->log_prob(required(batch, actor_->action_key(), "the collector").detach());
  check_same_shape("The log-probabilities and advantages", {log_prob, advantage});

  TensorDict terms;
  const auto add = [&](const char* key, const torch::Tensor& loss) {
    terms.set(key, reduce(loss, options_.reduction));
  };
  add("loss_objective", objective({batch, *policy, log_prob, advantage}, terms));
  if (options_.entropy_bonus) {
    const torch::Tensor each = entropy(*policy, batch);
    add("loss_entropy", -entropy_coeff_ * each);
    terms.set("entropy", each.detach().mean());
  }
  if (critic_) {
    add("loss_critic",
        critic_coeff_ * critic_loss(Critic::value_of(critic_output, batch), batch, terms));
  }
  return terms;
}

std::pair<torch::Tensor, torch::Tensor> PolicyGradientLoss::network_outputs(
    const TensorDict& batch) const {
  if (!critic_) return {actor_->network()->output(batch), {}};
  if (!options_.separate_losses) {
    return detail::outputs_of_both(*actor_->network(), *critic_->network(), batch);
  }
  const torch::Tensor actor_output = actor_->network()->output(batch);
  const FreezeScope shared(actor_->parameters());
  return {actor_output, critic_->network()->output(batch)};
}

torch::Tensor PolicyGradientLoss::entropy(const Distribution& policy, const TensorDict& batch) {
  if (const auto exact = policy.entropy()) return *exact;
  if (batch.contains("noise.entropy")) {
    return -policy.rsample(noise(batch, "entropy", policy.mode())).log_prob;
  }
  torch::Tensor total = policy.rsample(policy.noise(rng())).log_prob;
  for (int64_t i = 1; i < options_.samples_mc_entropy; ++i) {
    total = total + policy.rsample(policy.noise(rng())).log_prob;
  }
  return total / -options_.samples_mc_entropy;
}

torch::Tensor PolicyGradientLoss::critic_loss(const torch::Tensor& value, const TensorDict& batch,
                                              TensorDict& terms) const {
  const ValueNorm* norm = critic_->norm().get();
  torch::Tensor target = per_step(batch, options_.keys.value_target, kEstimator);
  if (norm) {
    target = norm->normalize(target);
    terms.set("normalized_target_mean", target.mean());
    terms.set("normalized_target_square", target.square().mean());
    // The statistics do not hold this minibatch yet. Far from them, as at first, one gradient would
    // swamp Adam's moments.
    target = target.clamp(-kLargestTarget, kLargestTarget);
  }
  terms.set("explained_variance", explained_variance(value, target));
  if (!clip_value_.defined()) return distance(value, target, options_.loss_critic_type);
  const torch::Tensor old_value = per_step(batch, old_value_key(), kEstimator);
  terms.set("value_clip_fraction",
            ((value.detach() - old_value).abs() > clip_value_).mean(value.scalar_type()));
  return clipped_value_loss(value, old_value, target, clip_value_, options_.loss_critic_type);
}

// A norm moves after each update, so the old value cannot be normalised again here.
Key PolicyGradientLoss::old_value_key() const {
  return critic_->norm() ? normalized_key(options_.keys.value) : options_.keys.value;
}

void PolicyGradientLoss::adapt(const TensorDict& terms) {
  if (!critic_ || !critic_->norm()) return;
  constexpr const char* kWriter = "this loss's forward or backward";
  critic_->norm()->update(required(terms, "normalized_target_mean", kWriter),
                          required(terms, "normalized_target_square", kWriter));
}

std::vector<ParameterGroup> PolicyGradientLoss::parameter_groups() const {
  return has_two_groups_ ? groups_by_child(*this) : LossModule::parameter_groups();
}

torch::Tensor PolicyGradientLoss::log_ratio(const Scored& steps, TensorDict& terms) const {
  const torch::Tensor ratio =
      steps.log_prob - per_step(steps.batch, actor_->keys().log_prob, "the collector");
  terms.set("kl_approx", -ratio.detach().mean());
  return ratio;
}

Keys PolicyGradientLoss::built_in_keys() const {
  const Actor& policy = *actor_;
  if (!is_built_in(*this) || !is_built_in(policy)) return {};
  Keys keys = {policy.keys().action,    policy.keys().log_prob,    policy.mask_key(), "noise",
               options_.keys.advantage, options_.keys.value_target};
  if (dynamic_cast<const TanhNormalActor*>(&policy)) keys.push_back(policy.keys().unsquashed());
  if (clip_value_.defined()) keys.push_back(old_value_key());
  std::ranges::copy(policy.network()->in_keys(), std::back_inserter(keys));
  if (critic_) std::ranges::copy(critic_->network()->in_keys(), std::back_inserter(keys));
  return keys;
}

torch::Tensor A2CLoss::objective(const Scored& steps, TensorDict& /*terms*/) {
  return -steps.advantage * steps.log_prob;
}

ReinforceLoss::ReinforceLoss(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
                             const ReinforceOptions& options)
    : A2CLoss(std::move(actor), std::move(critic),
              {.entropy_bonus = false,
               .critic_coeff = options.critic_coeff,
               .loss_critic_type = options.loss_critic_type,
               .clip_value = options.clip_value,
               .normalize_advantage = options.normalize_advantage,
               .separate_losses = options.separate_losses,
               .reduction = options.reduction,
               .keys = options.keys}) {}

TensorDict ReinforceLoss::forward(const TensorDict& batch) {
  TensorDict renamed;
  for (const auto& [key, term] : A2CLoss::forward(batch)) {
    if (key == "loss_objective") {
      renamed.set("loss_actor", term);
    } else if (key == "loss_critic") {
      renamed.set("loss_value", term);
    } else {
      renamed.set(key, term);
    }
  }
  return renamed;
}

}  // namespace wick
