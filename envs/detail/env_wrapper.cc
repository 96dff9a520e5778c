#include <wick/envs/detail/env_wrapper.h>

#include <wick/core/checks.h>

namespace wick::detail {
namespace {

template <class T>
void read_column(const TensorDict& from, const Key& key, std::span<T> to) {
  const torch::Tensor column = per_step(from, key, "an environment that returns it")
                                   .to(c10::CppTypeToScalarType<T>::value)
                                   .contiguous();
  std::ranges::copy(elements<T>(column), to.begin());
}

TensorDict host_observation(const TensorDict& from, const TensorDict& like) {
  TensorDict host({}, like.batch_size());
  for (const auto& [key, leaf] : like) {
    TORCH_CHECK_VALUE(from.at(key).sizes() == leaf.sizes(), "The environment gave \"", key,
                      "\" the shape ", from.at(key).sizes(), ", and its spec needs ", leaf.sizes(),
                      ".");
    TORCH_CHECK_VALUE(leaf.is_floating_point() || from.at(key).dtype() == leaf.dtype(),
                      "The environment gave \"", key, "\" as ", from.at(key).dtype(),
                      ", and its spec says ", leaf.dtype(), ". Make them agree.");
    host.set(key, torch::empty_like(leaf).copy_(from.at(key).detach()));
  }
  return host;
}

HostEnvs* as_rows(BatchedEnv& envs) {
  return envs.device().is_cpu() ? dynamic_cast<HostEnvs*>(&envs) : nullptr;
}

}  // namespace

EnvWrapper::EnvWrapper(EnvSpec spec, bool uses_tensors, std::shared_ptr<BatchedEnv> inner)
    : HostEnvs(std::move(spec), inner->size()),
      inner_(std::move(inner)),
      uses_tensors_(uses_tensors),
      device_(uses_tensors ? inner_->device() : torch::Device(torch::kCPU)),
      latest_(rows().observation),
      host_(as_rows(*inner_)),
      own_actions_(bytes(rows().action), rows().action.nbytes()),
      inner_actions_(host_ ? bytes(host_->rows().action) : nullptr) {}

TensorDict EnvWrapper::reset(const torch::Tensor& mask) {
  return uses_tensors_ ? reset_tensors(to_device(mask, device_)) : HostEnvs::reset(mask);
}

TensorDict EnvWrapper::step(const torch::Tensor& action) {
  return uses_tensors_ ? step_tensors(to_device(action, device_)) : HostEnvs::step(action);
}

TensorDict EnvWrapper::fetch_reset(BatchedEnv& envs, std::span<const bool> mask) const {
  const torch::Tensor flags = host_empty({size()}, torch::kBool);
  std::ranges::copy(mask, elements<bool>(flags).begin());
  return host_observation(envs.reset(to_device(flags, envs.device())).to(Device()),
                          rows().observation);
}

TensorDict EnvWrapper::fetch_step(BatchedEnv& envs) const {
  const Rows& own = rows();
  const TensorDict next = envs.step(to_device(own.action, envs.device())).to(Device());
  TensorDict observation = host_observation(next, own.observation);
  read_column(next, "reward", own.reward);
  read_column(next, next.contains("raw_reward") ? "raw_reward" : "reward", own.raw_reward);
  read_column(next, "terminated", own.terminated);
  read_column(next, "truncated", own.truncated);
  std::ranges::fill(own.discard, false);
  if (next.contains("discard")) read_column(next, "discard", own.discard);
  return observation;
}

void EnvWrapper::reset_rows_by_tensors(std::span<const bool> mask) {
  const torch::Tensor flags = detail::flags({mask.begin(), mask.end()});
  for (const auto& [key, first] : fetch_reset(*this, mask)) {
    const torch::Tensor& own = rows().observation.at(key);
    own.copy_(torch::where(as_rows_of(flags, own), first, own));
  }
}

void EnvWrapper::step_rows_by_tensors() {
  for (const auto& [key, leaf] : fetch_step(*this)) rows().observation.at(key).copy_(leaf);
}

void EnvWrapper::expose(State& state) {
  for (const auto& [key, leaf] : latest_) state.add("latest." + key.str(), leaf);
  state.add("inner", *inner_);
}

}  // namespace wick::detail
