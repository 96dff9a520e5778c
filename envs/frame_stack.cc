#include <wick/envs/frame_stack.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/envs/transforms.h>

namespace wick {
namespace {

bool can_stack(const Key& key, const Spec& leaf) {
  return key != "action_mask" && !leaf.is_discrete();
}

Keys keys_to_stack(const CompositeSpec& observation, Keys named) {
  for (const Key& key : named) {
    TORCH_CHECK_VALUE(can_stack(key, observation.at(key)), "FrameStack cannot stack \"", key,
                      "\", which is discrete or an action mask. Leave it out of the keys.");
  }
  if (!named.empty()) return named;
  for (const auto& [key, leaf] : observation) {
    if (can_stack(key, leaf)) named.push_back(key);
  }
  TORCH_CHECK_VALUE(!named.empty(), "FrameStack has nothing to stack in ", observation,
                    ": it leaves out discrete observations and action masks. Remove it.");
  return named;
}

Spec stacked_leaf(const Spec& leaf, int64_t frames) {
  Spec stacked = Spec::unbounded(detail::join_sizes(frames, leaf.shape()), leaf.dtype());

  if (leaf.kind() != Spec::Kind::kBounded) return stacked;
  const auto repeated = [&](const std::vector<float>& bounds) {
    std::vector<float> all;
    for (int64_t i = 0; i < frames; ++i) all.insert(all.end(), bounds.begin(), bounds.end());
    return all;
  };
  return Spec::bounded(stacked.shape(), repeated(leaf.low()), repeated(leaf.high()), leaf.dtype());
}

EnvSpec stacked_spec(const BatchedEnv* inner, int64_t frames, const Keys& keys) {
  TORCH_CHECK_VALUE(inner, "FrameStack was given null environments.");
  TORCH_CHECK_VALUE(frames > 0, "FrameStack needs a positive number of frames, found ", frames,
                    ".");
  detail::check_one_agent(inner->spec(), "FrameStack");
  const CompositeSpec& observation = inner->spec().observation;
  EnvSpec spec = inner->spec();
  for (const Key& key : keys_to_stack(observation, keys)) {
    spec.observation.set(key, stacked_leaf(observation.at(key), frames));
  }
  return spec;
}

std::shared_ptr<HostEnvs> as_host_envs(std::shared_ptr<BatchedEnv> envs) {
  if (auto host = std::dynamic_pointer_cast<HostEnvs>(envs)) return host;
  return std::make_shared<TransformedEnv>(std::move(envs), TransformedEnv::Transforms());
}

}  // namespace

FrameStack::FrameStack(std::shared_ptr<BatchedEnv> inner, int64_t frames, const Keys& keys)
    : EnvWrapper{stacked_spec(inner.get(), frames, keys), !inner->device().is_cpu(),
                 as_host_envs(std::move(inner))} {
  if (uses_tensors()) {
    latest() = latest().to(device());
    return;
  }
  for (const auto& [key, stacks] : rows().observation) {
    const torch::Tensor& latest = wrapped_host()->rows().observation.at(key);
    columns_.push_back({detail::bytes(latest), detail::bytes(stacks),
                        latest.nbytes() / static_cast<size_t>(size()),
                        stacks.nbytes() / latest.nbytes()});
  }
}

void FrameStack::push(size_t row, bool first) const {
  for (const auto& [latest, stacks, frame_bytes, frames] : columns_) {
    std::byte* const oldest = stacks + row * frames * frame_bytes;
    const size_t kept = first ? 0 : frames - 1;
    std::memmove(oldest, oldest + frame_bytes, kept * frame_bytes);
    for (size_t i = kept; i < frames; ++i) {
      std::memcpy(oldest + i * frame_bytes, latest + row * frame_bytes, frame_bytes);
    }
  }
}

TensorDict FrameStack::reset_tensors(const torch::Tensor& mask) {
  const TensorDict first = wrapped().reset(mask);
  for (const auto& [key, stacks] : TensorDict(latest())) {
    const torch::Tensor& frame = required(first, key, "an environment that returns it");
    const torch::Tensor repeated = frame.dim() < stacks.dim() ? frame.unsqueeze(1) : frame;
    latest().set(key, torch::where(detail::as_rows_of(mask, stacks), repeated, stacks));
  }
  return latest();
}

TensorDict FrameStack::step_tensors(const torch::Tensor& action) {
  TensorDict next = wrapped().step(action).with_batch_size({size()});
  for (const auto& [key, stacks] : TensorDict(latest())) {
    const torch::Tensor& frame = required(next, key, "an environment that returns it");
    latest().set(key, frame.dim() < stacks.dim()
                          ? torch::cat({stacks.slice(1, 1), frame.unsqueeze(1)}, 1)
                          : frame.clone());
  }
  return detail::void_discarded(next.update(latest()));
}

void FrameStack::reset_rows(std::span<const bool> mask) {
  if (uses_tensors()) return reset_rows_by_tensors(mask);
  wrapped_host()->reset_rows(mask);
  for (size_t row = 0; row < mask.size(); ++row) {
    if (mask[row]) push(row, true);
  }
}

void FrameStack::step_rows() {
  if (uses_tensors()) return step_rows_by_tensors();
  step_wrapped_host();
  const Rows& own = rows();
  for (size_t row = 0; row < own.reward.size(); ++row) {
    push(row, false);
    if (own.discard[row]) void_row(row);
  }
}

}  // namespace wick
