#include <wick/objectives/crossq.h>

namespace wick {

CrossQLoss::CrossQLoss(std::shared_ptr<Actor> actor, const Critics& qvalues,
                       const CrossQOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues,
               {.target = std::nullopt,
                .loss_function = options.loss_function,
                .action = action_key_of(actor)}),
      soft_(*this, std::move(actor), critics_, soft_actor_options(options)) {}

TensorDict CrossQLoss::with_next_steps(const TensorDict& batch) const {
  TORCH_CHECK_VALUE(batch.dim() > 0, "CrossQ needs a batch of steps, and was given a lone one.");
  const TensorDict next = next_step(batch, critics_.networks());
  TensorDict now({}, batch.batch_size()), after = now;
  for (const auto& network : critics_.networks()) {
    for (const Key& key : network->in_keys()) {
      if (key == critics_.options().action || !batch.contains(key)) continue;
      now.set(key, batch.at(key));
      // A recurrent critic's flags are false for a next step, which has its own state.
      const bool is_flag = batch.at(key).scalar_type() == torch::kBool && !next.contains(key);
      after.set(key, is_flag ? torch::zeros_like(batch.at(key)) : next.at(key));
    }
  }
  return cat({now, after});
}

TensorDict CrossQLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, soft_.actor().action_key());
  const Distribution::Sample next = [&] {
    const EvalScope acting(soft_.actor());
    return soft_.next_sample(batch, noise(batch, "next_action", taken));
  }();
  const auto both =
      critics_.values(with_next_steps(batch), torch::cat({taken, next.action})).chunk(2, 1);
  const torch::Tensor& values = both[0];
  const torch::Tensor target =
      td_target(batch, both[1].detach().amin(0) - soft_.temperature().cost(next.log_prob));
  TensorDict terms{{"loss_qvalue", weighted(batch, critics_.loss(values, target))},
                   {"td_error", largest_error(values, target)}};
  if (soft_.is_waiting()) return terms;

  const auto [action, log_prob] = soft_.sample(batch, noise(batch, "action", taken));
  const EvalScope running_statistics(*this);
  return terms.update(
      soft_.terms(log_prob, std::get<0>(critics_.frozen_values(batch, action).min(0))));
}

}  // namespace wick
