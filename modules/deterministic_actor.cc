#include <wick/modules/deterministic_actor.h>

namespace wick {

torch::Tensor DeterministicActor::action(const TensorDict& batch) const {
  const torch::Tensor output = network()->output(batch);
  bounds_.check_output(output, 1);
  return (bounds_.high + bounds_.low) / 2 + (bounds_.high - bounds_.low) / 2 * output.tanh();
}

TensorDict DeterministicActor::squashed(const TensorDict& step) const {
  TensorDict result = state_spec().empty() ? TensorDict({}, step.batch_size()) : run(step).second;
  return result.set(action_key(), action(step));
}

TensorDict DeterministicActor::act(const TensorDict& step) {
  if (auto planned = detail::act_by_plan(*this, step)) return std::move(*planned);
  TensorDict result = squashed(step);
  return result.set(action_key(), bounds_.project(result.at(action_key())));
}

TensorDict DeterministicActor::explore(const TensorDict& step, Rng& /*rng*/) {
  return bounds_.whole.defined() ? squashed(step) : act(step);
}

std::shared_ptr<Module> DeterministicActor::rebuild(Cloner& cloner) const {
  return deterministic_actor(cloner(network()), bounds_.spec, {.keys = keys()});
}

}  // namespace wick
