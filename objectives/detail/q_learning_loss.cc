#include <wick/objectives/detail/q_learning_loss.h>

namespace wick::detail {

QLearningLoss::QLearningLoss(TDLossOptions options, std::shared_ptr<QValueActor> actor,
                             std::optional<TargetRule> rule, bool double_dqn)
    : TDLoss(std::move(options)), actor_(std::move(actor)), online_picks_(double_dqn && rule) {
  TORCH_CHECK_VALUE(actor_, "A Q-learning loss needs a Q-value actor.");
  register_module("value", actor_);
  target_ = rule ? register_target(actor_->network(), *rule, "target_value") : actor_->network();
}

QLearningLoss::Bootstrap QLearningLoss::bootstrap(const TensorDict& batch) const {
  const torch::NoGradGuard no_grad;
  const Key& mask = actor_->mask_key();
  const TensorDict next = next_step(batch, *target_, mask);
  const torch::Tensor output = target_->output(next);
  const torch::Tensor scores = online_picks_
                                   ? actor_->values(next_step(batch, *actor_->network(), mask))
                                   : actor_->values_of(output);
  return {output, actor_->best_index(scores, next)};
}

}  // namespace wick::detail
