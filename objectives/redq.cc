#include <wick/objectives/redq.h>

namespace wick {

REDQLoss::REDQLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const REDQOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues,
               {.target = options.target,
                .loss_function = options.loss_function,
                .action = action_key_of(actor)}),
      soft_(*this, std::move(actor), critics_, soft_actor_options(options)),
      drawn_(options.sub_sample_len) {
  TORCH_CHECK_VALUE(drawn_ <= critics_.size(), "sub_sample_len is ", drawn_,
                    ", and there are only ", critics_.size(),
                    " Q-networks. Lower it, or add networks.");
}

torch::Tensor REDQLoss::draw_members(const TensorDict& batch) {
  const torch::Tensor* given = batch.find("noise.members");
  const torch::Tensor scores = given ? given->reshape({batch.numel(), critics_.size()})[0]
                                     : uniform_like(log_alpha().expand(critics_.size()), rng());
  return std::get<1>(scores.sort()).narrow(0, 0, drawn_);
}

TensorDict REDQLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const Temperature& temperature = soft_.temperature();
  const torch::Tensor taken = taken_action(batch, soft_.actor().action_key());
  const Distribution::Sample next = soft_.next_sample(batch, noise(batch, "next_action", taken));
  torch::Tensor target;
  {
    const torch::NoGradGuard no_grad;
    const torch::Tensor drawn = critics_.target_values(next_step(batch, critics_.targets()),
                                                       next.action, draw_members(batch));
    target = td_target(batch, drawn.amin(0) - temperature.cost(next.log_prob));
  }
  const torch::Tensor values = critics_.values(batch, taken);
  TensorDict terms{
      {"loss_qvalue", weighted(batch, critics_.loss(values, target) / critics_.size())},
      {"td_error", largest_error(values, target).square()}};
  if (soft_.is_waiting()) return terms;

  const auto [action, log_prob] = soft_.sample(batch, noise(batch, "action", taken));
  terms.update(soft_.terms(log_prob, critics_.frozen_values(batch, action).mean(0)));
  const torch::Tensor entropy = -(log_prob.detach() + next.log_prob) / 2;
  return terms
      .set("loss_alpha", reduced(log_alpha().exp() * (entropy - temperature.target_entropy())))
      .set("entropy", entropy.mean());
}

}  // namespace wick
