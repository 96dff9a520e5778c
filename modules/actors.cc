#include <wick/modules/actors.h>

#include <wick/modules/detail/recorded.h>

#include <cmath>

namespace wick {

using detail::recorded;

NetworkPolicy::NetworkPolicy(const Network& network, ActorKeys keys)
    : Policy(keys.action, keys.mask),
      keys_(std::move(keys)),
      network_(register_module("network", network.reading(keys_.inputs))) {}

std::pair<torch::Tensor, TensorDict> NetworkPolicy::run(const TensorDict& step) const {
  const TensorDict all = network_->forward(step);
  TensorDict result({}, step.batch_size());
  for (const auto& [key, spec] : state_spec())
    result.set(Key("next") / key, all.at(Key("next") / key));
  return {all.at(network_->out_keys().back()), result};
}

torch::Tensor NetworkPolicy::mask(const TensorDict& batch) const {
  const torch::Tensor* found = batch.find(mask_key());
  return found ? *found : torch::Tensor();
}

std::unique_ptr<Distribution> Actor::recorded_distribution(const TensorDict& /*batch*/) const {
  TORCH_CHECK_VALUE(false, name(),
                    " cannot rebuild the distribution that acted, which a KL penalty ",
                    "needs. Override recorded_distribution().");
}

TensorDict Actor::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  auto [output, result] = run(step);
  return result.set(action_key(), distribution_of(output, step)->mode());
}

TensorDict Actor::explore(const TensorDict& step, Rng& rng) {
  auto [output, result] = run(step);
  const auto policy = distribution_of(output, step);
  // The action is scored just as a loss will score it, so that its first ratio is 1.
  const torch::Tensor action = policy->sample(rng);
  result.set(action_key(), action).set(keys().log_prob, policy->log_prob(action));
  return result.update(policy->parameters());
}

std::unique_ptr<Distribution> CategoricalActor::distribution_of(const torch::Tensor& output,
                                                                const TensorDict& batch) const {
  if (one_hot_) return std::make_unique<OneHotCategorical>(output, mask(batch));
  return std::make_unique<Categorical>(output, mask(batch), start_);
}

std::unique_ptr<Distribution> CategoricalActor::recorded_distribution(
    const TensorDict& batch) const {
  return CategoricalActor::distribution_of(recorded(batch, "logits"), batch);
}

std::shared_ptr<Module> CategoricalActor::rebuild(Cloner& cloner) const {
  return categorical_actor(cloner(network()), {one_hot_, keys(), start_});
}

MultiCategoricalActor::MultiCategoricalActor(const Network& network, const Spec& action,
                                             const MultiCategoricalActorOptions& options)
    : Actor(network, options.keys), spec_(action) {
  TORCH_CHECK_VALUE(action.kind() == Spec::Kind::kMultiCategorical,
                    "This actor needs a multi-categorical action, found ", action, ".");
}

std::unique_ptr<Distribution> MultiCategoricalActor::distribution_of(
    const torch::Tensor& output, const TensorDict& batch) const {
  return std::make_unique<MultiCategorical>(output, spec_.counts(), mask(batch), spec_.starts());
}

std::unique_ptr<Distribution> MultiCategoricalActor::recorded_distribution(
    const TensorDict& batch) const {
  return MultiCategoricalActor::distribution_of(recorded(batch, "logits"), batch);
}

std::shared_ptr<Module> MultiCategoricalActor::rebuild(Cloner& cloner) const {
  return multi_categorical_actor(cloner(network()), spec_, {.keys = keys()});
}

NormalActor::NormalActor(const Network& network, const Spec& action,
                         const NormalActorOptions& options)
    : Actor(network, options.keys), head_(*this, action, options.initial_std, options.units) {}

std::unique_ptr<Distribution> NormalActor::distribution_of(const torch::Tensor& output,
                                                           const TensorDict& /*batch*/) const {
  return std::make_unique<Normal>(head_.distribution(output));
}

std::unique_ptr<Distribution> NormalActor::recorded_distribution(const TensorDict& batch) const {
  return std::make_unique<Normal>(recorded(batch, "loc"), recorded(batch, "scale"));
}

TensorDict NormalActor::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  TensorDict result = Actor::act(step);
  return result.set(action_key(), bounds().project(result.at(action_key())));
}

std::shared_ptr<Module> NormalActor::rebuild(Cloner& cloner) const {
  return normal_actor(
      cloner(network()), bounds().spec,
      {.keys = keys(), .units = head_.standard ? Units::kStandard : Units::kEnvironment});
}

TanhNormalActor::TanhNormalActor(const Network& network, const Spec& action,
                                 TanhNormalActorOptions options)
    : Actor(network, options.keys), options_(std::move(options)), bounds_(*this, action, true) {
  TORCH_CHECK_VALUE(options_.min_std >= 0 && std::isfinite(shift()),
                    "A tanh-normal actor needs 0 ≤ min_std < initial_std, found ", options_.min_std,
                    " and ", options_.initial_std, ".");
}

std::unique_ptr<Distribution> TanhNormalActor::distribution_of(const torch::Tensor& output,
                                                               const TensorDict& batch) const {
  bounds_.check_output(output, 2);
  const auto halves = output.chunk(2, -1);
  auto policy = std::make_unique<TanhNormal>(
      halves[0], torch::softplus(halves[1] + shift()) + options_.min_std, bounds_.low, bounds_.high,
      bounds_.locked);
  if (const torch::Tensor* drawn = batch.find(keys().unsquashed())) policy->recall(drawn->detach());
  return policy;
}

TensorDict TanhNormalActor::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  TensorDict result = Actor::act(step);
  return result.set(action_key(), bounds_.project(result.at(action_key())));
}

TensorDict TanhNormalActor::explore(const TensorDict& step, Rng& rng) {
  auto [output, result] = run(step);
  const auto policy = distribution_of(output, step);
  const torch::Tensor noise = policy->noise(rng), action = policy->rsample(noise).action.detach();
  auto* squashed = dynamic_cast<TanhNormal*>(policy.get());
  if (squashed && options_.record_unsquashed.value_or(false)) {
    result.set(keys().unsquashed(), squashed->unsquashed(noise).detach());
    squashed->recall(result.at(keys().unsquashed()));
  }
  result.set(action_key(), action).set(keys().log_prob, policy->log_prob(action));
  return result.update(policy->parameters());
}

std::unique_ptr<Distribution> TanhNormalActor::recorded_distribution(
    const TensorDict& batch) const {
  return std::make_unique<TanhNormal>(recorded(batch, "loc"), recorded(batch, "scale"), bounds_.low,
                                      bounds_.high, bounds_.locked);
}

std::shared_ptr<Module> TanhNormalActor::rebuild(Cloner& cloner) const {
  return tanh_normal_actor(cloner(network()), bounds_.spec, options_);
}

}  // namespace wick
