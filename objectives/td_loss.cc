#include <wick/objectives/td_loss.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/modules/recurrent.h>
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
  return next_step(batch, mask_key).update(next_states(batch, network));
}

TensorDict TDLoss::next_step(const TensorDict& batch, const Sequence::Stages& networks,
                             const Key& mask_key) const {
  TensorDict next = next_step(batch, mask_key);
  for (const auto& network : networks) next.update(next_states(batch, *network));
  return next;
}

TensorDict TDLoss::next_states(const TensorDict& batch, TensorDictModule& network) const {
  const torch::NoGradGuard no_grad;
  TensorDict after = states_after(network, batch);
  if (options_.keys.acts && batch.find(*options_.keys.acts)) {
    const torch::Tensor acts = per_step(batch, *options_.keys.acts, "the environment");
    for (const Key& key : after.keys()) {
      after.set(
          key, torch::where(detail::as_rows_of(acts, after.at(key)), after.at(key), batch.at(key)));
    }
  }
  if (after.empty() || !batch.contains(options_.keys.steps)) return after;
  TORCH_CHECK_VALUE(batch.dim() == 2 && batch.contains("continues"),
                    "A recurrent network cannot skip the steps inside an n-step return. Draw the "
                    "batch with sample_sequences, or set n_step to 1.");
  // An n-step return ends within its sequence, at this step.
  const torch::Tensor steps =
      per_step(batch, options_.keys.steps, "the replay buffer").to(torch::kLong);
  const torch::Tensor last = torch::arange(steps.size(1), steps.options()) + steps - 1;
  return after.apply([&](const torch::Tensor& state) {
    const torch::Tensor flat = state.reshape({state.size(0), state.size(1), -1});
    return flat.gather(1, last.unsqueeze(-1).expand_as(flat)).view_as(state);
  });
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
