#include <wick/objectives/tqc.h>

#include <wick/objectives/dqn.h>

namespace wick {

TQCLoss::TQCLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const TQCOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues, {.target = options.target, .action = action_key_of(actor)}),
      soft_(*this, std::move(actor), critics_, soft_actor_options(options)),
      dropped_(options.top_quantiles_to_drop_per_net) {}

torch::Tensor TQCLoss::target_quantiles(const TensorDict& batch, const torch::Tensor& taken) {
  const torch::NoGradGuard no_grad;
  const auto [action, log_prob] = soft_.next_sample(batch, noise(batch, "next_action", taken));
  const torch::Tensor each = critics_.target_outputs(next_step(batch, critics_.targets()), action);
  TORCH_CHECK_VALUE(each.dim() == batch.dim() + 2 && each.size(-1) > dropped_, "TQC drops ",
                    dropped_, " quantiles of each critic, whose output has the shape ",
                    each.sizes().slice(1), ". Give each more outputs than that.");
  const torch::Tensor pooled = std::get<0>(each.movedim(0, -2).flatten(-2).sort(-1));
  const torch::Tensor kept = pooled.narrow(-1, 0, critics_.size() * (each.size(-1) - dropped_));
  // A discount of 0 would not cancel a NaN.
  const torch::Tensor next = (kept - soft_.temperature().cost(log_prob).unsqueeze(-1))
                                 .masked_fill(terminated(batch).unsqueeze(-1), 0);
  return reward(batch).unsqueeze(-1) + discount(batch).unsqueeze(-1) * next;
}

TensorDict TQCLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, soft_.actor().action_key());
  const torch::Tensor targets = target_quantiles(batch, taken);
  TensorDict terms;
  if (!soft_.is_waiting()) {
    const auto [action, log_prob] = soft_.sample(batch, noise(batch, "action", taken));
    terms =
        soft_.terms(log_prob, critics_.frozen_outputs(batch, action).mean(c10::IntArrayRef{0, -1}));
  }
  std::vector<torch::Tensor> losses, errors;
  for (const torch::Tensor& quantiles : critics_.outputs(batch, taken).unbind(0)) {
    losses.push_back(quantile_huber_loss(quantiles, targets) / quantiles.size(-1));
    errors.push_back(
        (quantiles.detach().unsqueeze(-1) - targets.unsqueeze(-2)).abs().mean({-2, -1}));
  }
  return terms.set("loss_qvalue", weighted(batch, torch::stack(losses).sum(0)))
      .set("td_error", torch::stack(errors).amax(0));
}

}  // namespace wick
