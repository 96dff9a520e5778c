#include <wick/collectors/detail/acting.h>

namespace wick::detail {

torch::Device device_of(const Policy& policy, torch::Device otherwise) {
  const auto weights = parameter_options(policy);
  return weights ? weights->device() : otherwise;
}

TensorDict next_state(const TensorDict& step, const CompositeSpec& state) {
  TensorDict carried({}, step.batch_size());
  for (const auto& [key, spec] : state) {
    const torch::Tensor* after = step.find(Key("next") / key);
    carried.set(key, after ? *after : step.at(key));
  }
  return carried;
}

PolicyRunner::PolicyRunner(std::shared_ptr<Policy> policy)
    : policy_(std::move(policy)), compiler_(*policy_) {}

TensorDict PolicyRunner::Decision::operator()(const TensorDict& step) const {
  Policy& policy = runner.policy();
  const EvalScope acting(policy);
  return runner.rng_ ? policy.explore(step, *runner.rng_) : policy.act(step);
}

graph::Request PolicyRunner::request(const TensorDict& step, Rng* rng) {
  rng_ = rng;
  return {.batch = step, .function = decision_, .streams = std::span(&rng_, rng ? 1 : 0)};
}

TensorDict PolicyRunner::decide(const TensorDict& step, Rng* rng, bool any_rows) {
  graph::Request once = request(step, rng);
  once.any_rows = any_rows;
  return compiler_.call(once, [&] { return decision_(step).detach().clone(); });
}

std::optional<TensorDict> PolicyRunner::begin(const TensorDict& step, Rng* rng, int64_t steps) {
  rollout_.emplace(request(step, rng));
  rollout_->repeats = steps >= 4;  // Laying out the weights anew pays off after a few steps.
  return compiler_.begin(*rollout_);
}

}  // namespace wick::detail
