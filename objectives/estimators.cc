#include <wick/objectives/estimators.h>

#include <wick/core/checks.h>
#include <wick/graph/detail/compiler.h>
#include <wick/objectives/detail/critic_values.h>
#include <wick/objectives/functional.h>

namespace wick {

ValueEstimator::ValueEstimator(std::shared_ptr<Critic> critic, double gamma, EstimatorKeys keys)
    : norm_(critic ? critic->norm() : nullptr),
      critic_(critic ? std::make_shared<detail::CriticValues>(std::move(critic)) : nullptr),
      gamma_(checked(TDOptions{gamma}).gamma),
      keys_(std::move(keys)) {}

TensorDict ValueEstimator::operator()(TensorDict batch) const {
  const torch::NoGradGuard no_grad;
  const auto collected = [&](const Key& key) { return per_step(batch, key, "the collector"); };
  const auto [value, next_value] = critic_
                                       ? critic_->of(batch, batch.nested(keys_.next))
                                       : std::pair{per_step(batch, keys_.value, "a critic"),
                                                   per_step(batch, keys_.next_value, "a critic")};
  const Trajectory steps{collected(keys_.reward), value, next_value, collected(keys_.terminated),
                         collected(keys_.done)};
  check_device(batch.select({keys_.reward, keys_.terminated, keys_.done}), value.device());
  const Estimate result = estimate(steps, batch);
  batch.set(keys_.value, value.unsqueeze(-1)).set(keys_.next_value, next_value.unsqueeze(-1));
  if (norm_) batch.set(normalized_key(keys_.value), norm_->normalize(value).unsqueeze(-1));
  batch.set(keys_.advantage, result.advantage.unsqueeze(-1));
  batch.set(keys_.value_target, result.value_target.unsqueeze(-1));
  return batch;
}

GAE::GAE(std::shared_ptr<Critic> critic, const GAEOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys),
      lambda_(checked(options).lambda),
      average_(options.average_gae) {}

Estimate GAE::estimate(const Trajectory& steps, const TensorDict& /*batch*/) const {
  Estimate result = generalized_advantage(steps, gamma(), lambda_);
  if (average_) result.advantage = standardize(result.advantage, 1e-4);
  return result;
}

TDLambdaEstimator::TDLambdaEstimator(std::shared_ptr<Critic> critic, const TDLambdaOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys),
      lambda_(checked(options).lambda) {}

Estimate TDLambdaEstimator::estimate(const Trajectory& steps, const TensorDict& /*batch*/) const {
  const torch::Tensor target = td_lambda_return(steps, gamma(), lambda_);
  return {target - steps.value, target};
}

VTrace::VTrace(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
               const VTraceOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys),
      actor_(std::move(actor)),
      rho_thresh_(checked(options).rho_thresh),
      c_thresh_(options.c_thresh) {
  TORCH_CHECK_VALUE(actor_, "VTrace needs an actor to score the stored actions.");
  plans_ = std::make_shared<detail::graph::CompilerPool>(*actor_);
}

Estimate VTrace::estimate(const Trajectory& steps, const TensorDict& batch) const {
  const ActorKeys& keys = actor_->keys();
  const auto score = [&](const TensorDict& taken) -> TensorDict {
    const std::scoped_lock lock(*modes_mutex_);
    const EvalScope deployed(*actor_);
    return {{"log_prob",
             actor_->distribution(taken)->log_prob(required(taken, keys.action, "the collector"))}};
  };
  torch::Tensor log_prob;
  plans_->use([&](detail::graph::Compiler& compiler) {
    log_prob = compiler.call({batch, score}, [&] { return score(batch); }).at("log_prob");
  });
  return vtrace(steps, log_prob - per_step(batch, keys.log_prob, "the collector"), gamma(),
                rho_thresh_, c_thresh_);
}

}  // namespace wick
