#include <wick/modules/composite_actor.h>

#include <wick/core/detail/action_parts.h>
#include <wick/modules/detail/recorded.h>

namespace wick {
namespace {

using detail::recorded;

Spec of_both_kinds(Spec action) {
  TORCH_CHECK_VALUE(
      action.kind() == Spec::Kind::kComposite,
      "Expected an action with discrete and continuous parts, found ", action, ". Use ",
      action.is_discrete() ? "a categorical or multi-categorical" : "a normal", " actor.");
  return action;
}

}  // namespace

CompositeDistribution::CompositeDistribution(Spec action, MultiCategorical choices, Normal numbers)
    : action_(of_both_kinds(std::move(action))),
      choices_(std::move(choices)),
      numbers_(std::move(numbers)) {}

torch::Tensor CompositeDistribution::noise(Rng& rng) const {
  const torch::Tensor uniform = choices_.noise(rng);
  return torch::cat({uniform, numbers_.noise(rng)}, -1);
}

Distribution::Sample CompositeDistribution::rsample(const torch::Tensor& noise) const {
  const int64_t logits = c10::sum_integers(action_.counts());
  const Sample choices = choices_.rsample(noise.slice(-1, 0, logits));
  const Sample numbers = numbers_.rsample(noise.slice(-1, logits));
  return {detail::interleave(action_, {choices.action, numbers.action}),
          choices.log_prob + numbers.log_prob};
}

torch::Tensor CompositeDistribution::log_prob(const torch::Tensor& action) const {
  const auto [choices, numbers] = detail::separate(action_, action);
  return choices_.log_prob(choices) + numbers_.log_prob(numbers);
}

torch::Tensor CompositeDistribution::mode() const {
  return detail::interleave(action_, {choices_.mode(), numbers_.mode()});
}

std::optional<torch::Tensor> CompositeDistribution::entropy() const {
  return *choices_.entropy() + *numbers_.entropy();
}

std::optional<torch::Tensor> CompositeDistribution::kl(const Distribution& other) const {
  const auto* to = dynamic_cast<const CompositeDistribution*>(&other);
  if (!to || to->action_ != action_) return std::nullopt;
  return *choices_.kl(to->choices_) + *numbers_.kl(to->numbers_);
}

TensorDict CompositeDistribution::parameters() const {
  return choices_.parameters().update(numbers_.parameters());
}

CompositeActor::CompositeActor(const Network& network, const Spec& action,
                               const CompositeActorOptions& options)
    : Actor(network, options.keys),
      spec_(of_both_kinds(action)),
      head_(*this, detail::numbers_of(action), options.initial_std, Units::kStandard) {}

int64_t CompositeActor::outputs(const Spec& action) {
  return c10::sum_integers(action.counts()) + action.numel() - std::ssize(action.counts());
}

std::unique_ptr<Distribution> CompositeActor::both(const torch::Tensor& logits, Normal numbers,
                                                   const TensorDict& batch) const {
  return std::make_unique<CompositeDistribution>(
      spec_, MultiCategorical(logits, spec_.counts(), mask(batch), spec_.starts()),
      std::move(numbers));
}

std::unique_ptr<Distribution> CompositeActor::distribution_of(const torch::Tensor& output,
                                                              const TensorDict& batch) const {
  TORCH_CHECK_VALUE(output.dim() > 0 && output.size(-1) == outputs(spec_), "For the action ", spec_,
                    ", this actor's network must give ", outputs(spec_),
                    " numbers a step, and it gave the shape ", output.sizes(), ".");
  const int64_t logits = c10::sum_integers(spec_.counts());
  return both(output.slice(-1, 0, logits), head_.distribution(output.slice(-1, logits)), batch);
}

std::unique_ptr<Distribution> CompositeActor::recorded_distribution(const TensorDict& batch) const {
  return both(recorded(batch, "logits"), {recorded(batch, "loc"), recorded(batch, "scale")}, batch);
}

TensorDict CompositeActor::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  TensorDict result = Actor::act(step);
  const auto [choices, numbers] = detail::separate(spec_, result.at(action_key()));
  return result.set(action_key(),
                    detail::interleave(spec_, {choices, head_.bounds.project(numbers)}));
}

std::shared_ptr<Module> CompositeActor::rebuild(Cloner& cloner) const {
  return composite_actor(cloner(network()), spec_, {.keys = keys()});
}

}  // namespace wick
