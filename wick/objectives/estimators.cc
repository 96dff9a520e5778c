#include <wick/objectives/estimators.h>

#include <wick/core/checks.h>
#include <wick/core/execution.h>
#include <wick/modules/detail/stages.h>
#include <wick/objectives/functional.h>

namespace wick {
namespace {

double fraction(const char* name, double value) {
  TORCH_CHECK_VALUE(value >= 0 && value <= 1, name, " must lie in [0, 1], found ", value, ".");
  return value;
}

using Values = std::pair<torch::Tensor, torch::Tensor>;

/// Within an episode a step's next observation is the following step's own, so a plain critic,
/// which has no memory, needs to see only the few that are not.
std::optional<Values> plain_values(const Critic& critic, const TensorDict& batch,
                                   const TensorDict& next) {
  const auto plain = detail::PlainNetwork::match(*critic.network());
  if (!plain || plain->out_features() != 1) return std::nullopt;
  const auto now = plain->first_input(batch), after = plain->first_input(next);
  if (!now || !after || now->rows == 0) return std::nullopt;
  const auto infer = [&](kernels::ConstMatrix rows, float* values) {
    parallel_for((rows.rows + kernels::kBlockRows - 1) / kernels::kBlockRows, [&](size_t block) {
      thread_local kernels::Buffer storage;
      const size_t first = block * kernels::kBlockRows;
      const size_t count = std::min(kernels::kBlockRows, rows.rows - first);
      kernels::mlp_infer(plain->layers, plain->input(rows.slice_rows(first, count), {}, storage),
                         {values + first, count, 1});
    });
  };

  Values both{detail::host_empty(batch.batch_size()), detail::host_empty(batch.batch_size())};
  const std::span<float> value = detail::elements(both.first),
                         next_value = detail::elements(both.second);
  infer(*now, value.data());
  std::vector<size_t> unseen;
  std::vector<float> unseen_rows;
  for (size_t r = 0; r < now->rows; ++r) {
    const std::span<const float> row(after->row(r), after->cols);
    if (r + 1 < now->rows && std::equal(row.begin(), row.end(), now->row(r + 1))) {
      next_value[r] = value[r + 1];
    } else {
      unseen.push_back(r);
      unseen_rows.insert(unseen_rows.end(), row.begin(), row.end());
    }
  }
  std::vector<float> unseen_values(unseen.size());
  infer({unseen_rows.data(), unseen.size(), after->cols}, unseen_values.data());
  for (size_t i = 0; i < unseen.size(); ++i) next_value[unseen[i]] = unseen_values[i];
  return both;
}

Values critic_values(const Critic& critic, const TensorDict& batch, const TensorDict& next) {
  if (auto both = plain_values(critic, batch, next)) return std::move(*both);
  return {critic.value(batch), critic.value(next)};
}

}  // namespace

ValueEstimator::ValueEstimator(std::shared_ptr<Critic> critic, double gamma, EstimatorKeys keys)
    : critic_(std::move(critic)), gamma_(fraction("gamma", gamma)), keys_(std::move(keys)) {}

TensorDict ValueEstimator::operator()(TensorDict batch) const {
  const torch::NoGradGuard no_grad;
  const auto collected = [&](const Key& key) { return per_step(batch, key, "the collector"); };
  const auto [value, next_value] = critic_
                                       ? critic_values(*critic_, batch, batch.nested(keys_.next))
                                       : Values{per_step(batch, keys_.value, "a critic"),
                                                per_step(batch, keys_.next_value, "a critic")};
  const Trajectory steps{collected(keys_.reward), value, next_value, collected(keys_.terminated),
                         collected(keys_.done)};
  check_device(batch.select({keys_.reward, keys_.terminated, keys_.done}), value.device());
  const Estimate result = estimate(steps, batch);
  batch.set(keys_.value, value.unsqueeze(-1)).set(keys_.next_value, next_value.unsqueeze(-1));
  batch.set(keys_.advantage, result.advantage.unsqueeze(-1));
  batch.set(keys_.value_target, result.value_target.unsqueeze(-1));
  return batch;
}

GAE::GAE(std::shared_ptr<Critic> critic, const GAEOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys),
      lambda_(fraction("lambda", options.lambda)),
      average_(options.average_gae) {}

Estimate GAE::estimate(const Trajectory& steps, const TensorDict& /*batch*/) const {
  Estimate result = generalized_advantage(steps, gamma(), lambda_);
  if (average_) result.advantage = standardize(result.advantage, 1e-4);
  return result;
}

TDLambdaEstimator::TDLambdaEstimator(std::shared_ptr<Critic> critic, const TDLambdaOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys),
      lambda_(fraction("lambda", options.lambda)) {}

Estimate TDLambdaEstimator::estimate(const Trajectory& steps, const TensorDict& /*batch*/) const {
  const torch::Tensor target = td_lambda_return(steps, gamma(), lambda_);
  return {target - steps.value, target};
}

VTrace::VTrace(std::shared_ptr<Actor> actor, std::shared_ptr<Critic> critic,
               const VTraceOptions& options)
    : ValueEstimator(std::move(critic), options.gamma, options.keys),
      actor_(std::move(actor)),
      rho_thresh_(options.rho_thresh),
      c_thresh_(options.c_thresh) {
  TORCH_CHECK_VALUE(actor_, "VTrace needs an actor to score the stored actions.");
  TORCH_CHECK_VALUE(rho_thresh_ > 0 && c_thresh_ > 0,
                    "rho_thresh and c_thresh must be positive, found ", rho_thresh_, " and ",
                    c_thresh_, ".");
}

Estimate VTrace::estimate(const Trajectory& steps, const TensorDict& batch) const {
  const ActorKeys& keys = actor_->keys();
  const torch::Tensor log_prob =
      actor_->distribution(batch)->log_prob(required(batch, keys.action, "the collector"));
  return vtrace(steps, log_prob - per_step(batch, keys.log_prob, "the collector"), gamma(),
                rho_thresh_, c_thresh_);
}

}  // namespace wick
