#include <wick/modules/exploration_base.h>

namespace wick {
namespace {

const Policy& wrapped_policy(const Policy* policy) {
  TORCH_CHECK_VALUE(policy, "An exploration needs a policy to wrap.");
  return *policy;
}

}  // namespace

Exploration::Exploration(std::shared_ptr<Policy> policy)
    : Policy(wrapped_policy(policy.get()).action_key(), wrapped_policy(policy.get()).mask_key()),
      policy_(register_module("policy", std::move(policy))) {}

void Exploration::set_frames(int64_t frames) {
  frames_ = frames;
  policy_->set_frames(frames);
}

TensorDict Exploration::replacing(const TensorDict& result, const torch::Tensor& action) const {
  TensorDict kept({{action_key(), action}}, result.batch_size());
  return result.contains("next") ? kept.set("next", result.nested("next")) : kept;
}

void Exploration::expose(State& state) {
  Module::expose(state);
  state.add("frames", frames_);
}

}  // namespace wick
