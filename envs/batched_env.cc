#include <wick/envs/batched_env.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>

namespace wick {

TensorDict BatchedEnv::reset_all() {
  return reset(torch::ones({size()}, torch::dtype(torch::kBool).device(device())));
}

HostEnvs::HostEnvs(EnvSpec spec, int64_t size) : spec_(std::move(spec)), outcome_({}, {size}) {
  TORCH_CHECK_VALUE(spec_.observation.begin() != spec_.observation.end(),
                    "The environment's spec has no observation.");
  TORCH_CHECK_VALUE(spec_.action.is_discrete() || spec_.action.dtype() == torch::kFloat,
                    "A continuous action must be float32, found ", spec_.action,
                    ". For whole numbers, use a float32 spec's rounded().");
  TORCH_CHECK_VALUE(spec_.max_episode_steps >= 0, "max_episode_steps cannot be negative, found ",
                    spec_.max_episode_steps, ". Use 0 for no limit.");
  detail::check_observation_names(spec_);
  const DeviceScope host(torch::kCPU);
  const auto column = [&]<class T>(const char* key, std::span<T>& view) {
    outcome_.set(key, torch::zeros({size, 1}, c10::CppTypeToScalarType<T>::value));
    view = detail::elements<T>(outcome_.at(key));
  };
  rows_.observation = spec_.observation.zero({size});
  rows_.action = spec_.action.zero({size});
  column("reward", rows_.reward);
  column("raw_reward", rows_.raw_reward);
  column("terminated", rows_.terminated);
  column("truncated", rows_.truncated);
  column("discard", rows_.discard);
}

TensorDict HostEnvs::reset(const torch::Tensor& mask) {
  TORCH_CHECK_VALUE(mask.scalar_type() == torch::kBool && mask.dim() == 1 && mask.size(0) == size(),
                    "reset needs a bool mask of shape [", size(), "], found ", mask.dtype(), " ",
                    mask.sizes(), ".");
  const torch::Tensor flags = mask.cpu().contiguous();
  reset_rows(detail::elements<const bool>(flags));
  return rows_.observation.clone();
}

TensorDict HostEnvs::step(const torch::Tensor& action) {
  TORCH_CHECK_VALUE(action.sizes() == rows_.action.sizes() &&
                        action.is_floating_point() == rows_.action.is_floating_point(),
                    "Expected an action of ", rows_.action.dtype(), " ", rows_.action.sizes(),
                    " for ", spec_.action, ", found ", action.dtype(), " ", action.sizes(), ".");
  rows_.action.copy_(action.detach());
  step_rows();
  return TensorDict(rows_.observation).update(outcome_).clone();
}

void HostEnvs::void_row(size_t row) const {
  for (const auto& [key, leaf] : rows_.observation) {
    const size_t width = leaf.nbytes() / size();
    if (leaf.is_floating_point()) std::memset(detail::bytes(leaf) + row * width, 0, width);
  }
  rows_.reward[row] = rows_.raw_reward[row] = 0;
  rows_.terminated[row] = false;
  rows_.truncated[row] = true;
}

TensorDict detail::void_discarded(const TensorDict& result) {
  if (!result.contains("discard")) return result;
  const torch::Tensor discard = per_step(result, "discard", "the environment").to(torch::kBool);
  TensorDict clean = result;
  for (const auto& [key, leaf] : result) {
    if (leaf.is_floating_point() || key == "terminated" || key == "truncated") {
      clean.set(key, leaf.masked_fill(as_rows_of(discard, leaf), key == "truncated" ? 1 : 0));
    }
  }
  return clean;
}

void HostEnvs::expose(State& state) {
  for (const auto& [key, leaf] : rows_.observation) state.add("latest." + key.str(), leaf);
}

}  // namespace wick
