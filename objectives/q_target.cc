#include <wick/objectives/q_target.h>

#include <wick/core/checks.h>

namespace wick {

QTarget::QTarget(TDLoss& owner, std::shared_ptr<QValueActor> actor, const QTargetOptions& options)
    : owner_(owner),
      actor_(not_null(std::move(actor), "A Q-learning loss needs a Q-value actor.")),
      target_(actor_->network()),
      online_picks_(options.double_dqn && options.target) {
  owner.register_module(options.name, actor_);
  if (options.target)
    target_ = owner.register_target(target_, *options.target, "target_" + options.name);
}

QTarget::Bootstrap QTarget::bootstrap(const TensorDict& batch) const {
  const torch::NoGradGuard no_grad;
  const Key& mask = actor_->mask_key();
  const TensorDict next = owner_.next_step(batch, *target_, mask);
  const torch::Tensor output = target_->output(next);
  const torch::Tensor scores =
      online_picks_ ? actor_->values(owner_.next_step(batch, *actor_->network(), mask))
                    : actor_->values_of(output);
  return {output, actor_->best_index(scores, next)};
}

}  // namespace wick
