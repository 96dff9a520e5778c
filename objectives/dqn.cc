#include <wick/objectives/dqn.h>

#include <wick/core/checks.h>

namespace wick {
namespace {

template <class Options>
QTargetOptions q_target_options(const Options& options) {
  return {.target = options.delay_value ? std::optional(options.target) : std::nullopt,
          .double_dqn = options.double_dqn};
}

/// The next action's logits or quantiles, [*B, n]. They are 0 where the episode has terminated,
/// because a discount of 0 would not cancel a NaN.
torch::Tensor select_next(const torch::Tensor& values, const torch::Tensor& index,
                          const torch::Tensor& terminated) {
  return select_action(values, index).masked_fill(terminated.unsqueeze(-1), 0);
}

}  // namespace

torch::Tensor select_action(const torch::Tensor& values, const torch::Tensor& index) {
  const int64_t extra = values.dim() - index.dim();
  TORCH_CHECK_VALUE(
      (extra == 1 || extra == 2) && values.sizes().slice(0, index.dim()) == index.sizes(),
      "select_action: the values ", values.sizes(), " do not fit the actions ", index.sizes(), ".");
  const torch::Tensor each =
      extra == 1 ? index : index.unsqueeze(-1).expand(values.sizes().slice(0, values.dim() - 1));
  return values.gather(-1, each.unsqueeze(-1)).squeeze(-1);
}

torch::Tensor categorical_projection(const torch::Tensor& next_probs, const torch::Tensor& reward,
                                     const torch::Tensor& discount, const torch::Tensor& support) {
  const int64_t last = support.numel() - 1;
  TORCH_CHECK_VALUE(support.dim() == 1 && last > 0 && next_probs.size(-1) == last + 1,
                    "categorical_projection: the probabilities ", next_probs.sizes(),
                    " do not fit the support ", support.sizes(), ".");
  check_same_shape("categorical_projection", {next_probs.select(-1, 0), reward, discount});
  const torch::Tensor returns = reward.unsqueeze(-1) + discount.unsqueeze(-1) * support;
  const torch::Tensor place =
      ((returns - support[0]) * (last / (support[last] - support[0]))).clamp(0, last);
  // The top atom is reached as the upper end of the last interval, so no mass is lost on an atom.
  const torch::Tensor lower = place.to(torch::kLong).clamp(0, last - 1);
  const torch::Tensor upper_share = next_probs * (place - lower);
  return torch::zeros_like(upper_share)
      .scatter_add_(-1, lower, next_probs - upper_share)
      .scatter_add_(-1, lower + 1, upper_share);
}

torch::Tensor quantile_huber_loss(const torch::Tensor& quantiles, const torch::Tensor& targets,
                                  double kappa) {
  TORCH_CHECK_VALUE(kappa > 0, "kappa must be positive, found ", kappa, ".");
  check_same_shape("quantile_huber_loss", {quantiles.select(-1, 0), targets.select(-1, 0)});
  const int64_t count = quantiles.size(-1);
  const torch::Tensor tau =
      ((torch::arange(count, quantiles.options()) + 0.5) / count).unsqueeze(-1);
  const auto pairs = torch::broadcast_tensors(
      {quantiles.unsqueeze(-1), targets.to(quantiles.scalar_type()).unsqueeze(-2)});
  const torch::Tensor weight = torch::where(pairs[1] < pairs[0], 1 - tau, tau);
  return (weight * torch::smooth_l1_loss(pairs[0], pairs[1], at::Reduction::None, kappa))
             .sum({-2, -1}) /
         targets.size(-1);
}

DQNLoss::DQNLoss(std::shared_ptr<QValueActor> actor, const DQNOptions& options)
    : TDLoss(td_options(checked(options))),
      q_(*this, std::move(actor), q_target_options(options)),
      distance_(options.loss_function) {
  TORCH_CHECK_VALUE(options.delay_value || !options.double_dqn,
                    "double_dqn needs a target network: set delay_value.");
}

TensorDict DQNLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const auto [output, action] = q_.bootstrap(batch);
  const torch::Tensor target =
      td_target(batch, select_action(q_.actor().values_of(output), action));
  const torch::Tensor values = q_.actor().values(batch);
  const torch::Tensor value =
      select_action(values, q_.actor().stored_index(batch, values.size(-1)));
  return {{"loss", weighted(batch, distance(value, target, distance_))},
          {"td_error", (value.detach() - target).square()}};
}

DistributionalDQNLoss::DistributionalDQNLoss(
    const std::shared_ptr<DistributionalQValueActor>& actor,
    const DistributionalDQNOptions& options)
    : TDLoss(td_options(checked(options))),
      q_(*this, actor, q_target_options(options)),
      head_(*actor) {}

TensorDict DistributionalDQNLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const auto [output, action] = q_.bootstrap(batch);
  const torch::Tensor next = select_next(head_.logits_of(output), action, terminated(batch));
  const torch::Tensor target =
      categorical_projection(next.softmax(-1), reward(batch), discount(batch), head_.support());
  const torch::Tensor logits = head_.logits_of(head_.network()->output(batch));
  const torch::Tensor log_probs =
      select_action(logits, head_.stored_index(batch, logits.size(-1))).log_softmax(-1);
  const torch::Tensor cross_entropy = -(target * log_probs).sum(-1);
  return {{"loss", weighted(batch, cross_entropy)}, {"td_error", cross_entropy.detach()}};
}

QuantileDQNLoss::QuantileDQNLoss(const std::shared_ptr<QuantileQValueActor>& actor,
                                 const QuantileDQNOptions& options)
    : TDLoss(td_options(checked(options))),
      q_(*this, actor, q_target_options(options)),
      head_(*actor),
      kappa_(options.kappa) {}

TensorDict QuantileDQNLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const auto [output, action] = q_.bootstrap(batch);
  const torch::Tensor next = select_next(head_.quantiles_of(output), action, terminated(batch));
  const torch::Tensor targets = reward(batch).unsqueeze(-1) + discount(batch).unsqueeze(-1) * next;
  const torch::Tensor all = head_.quantiles_of(head_.network()->output(batch));
  const torch::Tensor loss = quantile_huber_loss(
      select_action(all, head_.stored_index(batch, all.size(-1))), targets, kappa_);
  return {{"loss", weighted(batch, loss)}, {"td_error", loss.detach()}};
}

}  // namespace wick
