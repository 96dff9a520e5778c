#include <wick/objectives/td_loss.h>

#include <wick/core/checks.h>
#include <wick/objectives/returns.h>

#include <numeric>

namespace wick {

TDLoss::TDLoss(TDLossOptions options)
    : options_(std::move(options)), gamma_(register_coefficient("gamma", options_.gamma)) {
  check_fields(td_fields(options_));
}

torch::Tensor TDLoss::reward(const TensorDict& batch) const {
  return per_step(batch, options_.keys.reward, "the collector");
}

torch::Tensor TDLoss::terminated(const TensorDict& batch) const {
  return per_step(batch, options_.keys.terminated, "the collector").to(torch::kBool);
}

TensorDict TDLoss::next_step(const TensorDict& batch, const Key& mask_key) const {
  TensorDict next = batch.nested(options_.keys.next);
  if (const torch::Tensor* mask = next.find(mask_key)) {
    next.set(mask_key, mask->logical_or(terminated(batch).unsqueeze(-1)));
  }
  return next;
}

TensorDict TDLoss::next_step(const TensorDict& batch, TensorDictModule& network,
                             const Key& mask_key) const {
  TensorDict next = next_step(batch, mask_key);
  const Keys state = network.state_spec().keys();
  if (state.empty()) return next;
  TORCH_CHECK_VALUE(
      !batch.contains(options_.keys.steps),
      "A recurrent network cannot skip the steps inside an n-step return. Set n_step to 1.");
  const torch::NoGradGuard no_grad;
  return next.update(network.forward(batch).nested("next").select(state));
}

torch::Tensor TDLoss::gamma_power(const TensorDict& batch) const {
  if (!batch.contains(options_.keys.steps)) return gamma_;
  return gamma_.pow(
      per_step(batch, options_.keys.steps, "the replay buffer").to(gamma_.scalar_type()));
}

torch::Tensor TDLoss::discount(const TensorDict& batch) const {
  return gamma_power(batch) * terminated(batch).logical_not();
}

torch::Tensor TDLoss::td_target(const TensorDict& batch, const torch::Tensor& next_value) const {
  return td0_return(reward(batch), next_value, terminated(batch), gamma_power(batch));
}

torch::Tensor TDLoss::weighted(const TensorDict& batch, const torch::Tensor& loss) const {
  if (!batch.contains(options_.keys.weight)) return reduced(loss);
  torch::Tensor weight = per_step(batch, options_.keys.weight, "the replay buffer");
  check_same_shape("The weighted loss", {loss, weight});
  if (options_.normalize_weights) weight = weight / weight.mean();
  return reduced(weight * loss);
}

torch::Tensor taken_action(const TensorDict& batch, const Key& key) {
  return required(batch, key, "the collector").detach();
}

}  // namespace wick
