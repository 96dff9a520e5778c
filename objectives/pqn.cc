#include <wick/objectives/pqn.h>

#include <wick/core/checks.h>
#include <wick/objectives/dqn.h>

namespace wick {
namespace {

Keys with_key(Keys keys, const Key& more) {
  keys.push_back(more);
  return keys;
}

/// max Q(s, ·) as a critic's network.
class GreedyValue final : public TensorDictModule {
 public:
  WICK_BUILT_IN

  explicit GreedyValue(const std::shared_ptr<QValueActor>& actor)
      : TensorDictModule(with_key(actor->network()->in_keys(), actor->mask_key()),
                         {"greedy_value"}),
        actor_(register_module("actor", actor)) {}

  TensorDict forward(TensorDict batch) override {
    const torch::Tensor values = actor_->values(batch);
    // A last step may allow no action. Its value is never used, but must be a number.
    if (const torch::Tensor mask = actor_->mask(batch); mask.defined())
      batch.set(actor_->mask_key(), mask.logical_or(mask.any(-1, true).logical_not()));
    return batch.set(out_keys()[0], select_action(values, actor_->best_index(values, batch)));
  }

 private:
  std::shared_ptr<QValueActor> actor_;
};

}  // namespace

QLambdaEstimator::QLambdaEstimator(std::shared_ptr<QValueActor> actor,
                                   const QLambdaOptions& options)
    : TDLambdaEstimator(value_critic(std::make_shared<GreedyValue>(
                            not_null(std::move(actor), "Q(λ) needs a Q-value actor."))),
                        {options.gamma, options.lambda, options.keys}) {}

PQNLoss::PQNLoss(std::shared_ptr<QValueActor> actor, PQNOptions options)
    : options_(checked(std::move(options))),
      actor_(
          register_module("value", not_null(std::move(actor), "PQNLoss needs a Q-value actor."))) {}

TensorDict PQNLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor target = per_step(batch, options_.value_target_key, "wick::QLambdaEstimator");
  const torch::Tensor values = actor_->values(batch);
  const torch::Tensor value = select_action(values, actor_->stored_index(batch, values.size(-1)));
  return {{"loss", reduce(distance(value, target, options_.loss_function) / 2, options_.reduction)},
          {"q_value", value.detach().mean()}};
}

Keys PQNLoss::in_keys() const {
  if (!is_built_in(*this)) return {};  // A subclass may read anything.
  return with_key(with_key(actor_->network()->in_keys(), actor_->action_key()),
                  options_.value_target_key);
}

}  // namespace wick
