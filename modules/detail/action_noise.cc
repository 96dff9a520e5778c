#include <wick/modules/detail/action_noise.h>

#include <wick/core/checks.h>
#include <wick/core/execution.h>

#include <algorithm>

namespace wick::detail {

ActionNoise::ActionNoise(std::shared_ptr<Policy> policy, const Spec& action,
                         const Settings& settings)
    : Exploration(std::move(policy)), settings_(settings), bounds_(*this, action, true) {
  const double theta = settings.theta;
  TORCH_CHECK_VALUE(settings.sigma.start >= 0 && settings.sigma.end >= 0 && theta > 0 &&
                        theta <= 1 && settings.num_envs > 0,
                    "Action noise needs sigma ≥ 0, 0 < theta ≤ 1 and num_envs > 0.");
  if (theta < 1)
    drift_ = register_buffer(
        "drift", torch::zeros({settings.num_envs, action.numel()}, bounds_.low.options()));
}

TensorDict ActionNoise::explore(const TensorDict& step, Rng& rng) {
  const TensorDict result = policy()->explore(step, rng).with_batch_size(step.batch_size());
  const torch::Tensor& action = result.at(action_key());
  bounds_.check_output(action, 1);
  torch::Tensor x = live_scalar([this] { return sigma(); }) * normal_like(action, rng);
  if (drift_.defined()) {
    TORCH_CHECK_VALUE(action.sizes() == drift_.sizes(), "This noise was made for ", drift_.size(0),
                      " environments, and the step's batch size is ", step.batch_size(),
                      ". Set num_envs.");
    const torch::Tensor fresh = per_step(step, "is_init", "the collector").unsqueeze(-1);
    x = drift_.masked_fill_(fresh, 0).mul_(1 - settings_.theta).add_(x);
  }
  const torch::Tensor noisy = action + (bounds_.high - bounds_.low) / 2 * x;
  return replacing(result, noisy.clamp(bounds_.low, bounds_.high));
}

}  // namespace wick::detail
