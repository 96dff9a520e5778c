#include <wick/objectives/cql.h>

#include <wick/core/detail/host.h>
#include <wick/modules/detail/action_range.h>
#include <wick/objectives/dqn.h>

#include <numbers>

namespace wick {
namespace {

const Spec& bounded_action(const Actor& actor) {
  const Spec* action = actor.continuous_action();
  TORCH_CHECK_VALUE(action && action->has_finite_bounds(),
                    "CQLLoss draws actions uniformly, so it needs an actor of bounded ones.");
  return *action;
}

/// noise [count, *B, A] -> as many samples for each step
Distribution::Sample several_samples(const Actor& actor, const TensorDict& step,
                                     const torch::Tensor& noise) {
  const torch::Tensor output = actor.network()->output(step);
  const TensorDict copies({}, detail::join_sizes(noise.size(0), step.batch_size()));
  return actor
      .distribution_of(output.expand(detail::join_sizes(noise.size(0), output.sizes())), copies)
      ->rsample(noise);
}

}  // namespace

CQLLoss::CQLLoss(std::shared_ptr<Actor> actor, const Critics& qvalues, const CQLOptions& options)
    : TDLoss(td_options(checked(options))),
      critics_(*this, qvalues,
               {.target = options.target,
                .loss_function = options.loss_function,
                .action = action_key_of(actor)}),
      soft_(*this, std::move(actor), critics_, soft_actor_options(options)),
      weight_(register_coefficient("min_q_weight", options.min_q_weight)),
      temperature_(register_coefficient("temperature", options.temperature)),
      samples_(options.num_random),
      deterministic_backup_(options.deterministic_backup) {
  const Spec& action = bounded_action(soft_.actor());
  low_ = register_buffer("low", torch::tensor(action.low()).to(weight_.options()));
  high_ = register_buffer("high", torch::tensor(action.high()).to(weight_.options()));
  uniform_log_density_ = -detail::uniform_entropy(action);
}

torch::Tensor CQLLoss::backup(const TensorDict& batch, const torch::Tensor& taken) {
  const torch::NoGradGuard no_grad;
  const auto [action, log_prob] = soft_.next_sample(batch, noise(batch, "next_action", taken));
  const torch::Tensor value =
      critics_.target_values(next_step(batch, critics_.targets()), action).amin(0);
  return td_target(batch,
                   deterministic_backup_ ? value : value - soft_.temperature().cost(log_prob));
}

Distribution::Sample CQLLoss::other_actions(const TensorDict& batch, const torch::Tensor& taken) {
  const torch::NoGradGuard no_grad;
  const torch::Tensor like =
      taken.unsqueeze(-2).expand(detail::join_sizes(batch.batch_size(), {samples_, -1}));
  const auto draw = [&](const char* name) { return noise(batch, name, like).movedim(-2, 0); };
  const Actor& actor = soft_.actor();
  const torch::Tensor share = ((draw("uniform") / std::numbers::sqrt2).erf() + 1) / 2;
  const auto now = several_samples(actor, batch, draw("actions"));
  const auto next =
      several_samples(actor, next_step(batch, *actor.network()), draw("next_actions"));
  return {torch::cat({low_ + (high_ - low_) * share, next.action, now.action}),
          torch::cat(
              {torch::full_like(now.log_prob, uniform_log_density_), next.log_prob, now.log_prob})};
}

torch::Tensor CQLLoss::soft_maximum(const TensorDict& batch, const torch::Tensor& taken) {
  TORCH_CHECK_VALUE(batch.dim() > 0, "CQL needs a batch of steps, and was given a lone one.");
  const auto [actions, log_density] = other_actions(batch, taken);
  // Each step's copies lie side by side, so that a plan can work on blocks of steps.
  const int64_t count = actions.size(0);
  const auto side_by_side = [](const torch::Tensor& x) { return x.transpose(0, 1).flatten(0, 1); };
  std::vector<int64_t> sizes = batch.batch_size().vec();
  sizes[0] *= count;
  const TensorDict copies =
      batch.exclude({td().keys.next})
          .apply(
              [&](const torch::Tensor& leaf) {
                return side_by_side(leaf.expand(detail::join_sizes(count, leaf.sizes())));
              },
              sizes);
  const torch::Tensor values =
      critics_.values(copies, side_by_side(actions)).unflatten(1, {-1, count});
  return temperature_ * ((values - log_density.transpose(0, 1)) / temperature_).logsumexp(2);
}

TensorDict CQLLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const torch::Tensor taken = taken_action(batch, soft_.actor().action_key());
  const torch::Tensor target = backup(batch, taken);
  const torch::Tensor values = critics_.values(batch, taken);
  TensorDict terms{
      {"loss_qvalue", weighted(batch, critics_.loss(values, target))},
      {"loss_cql", weighted(batch, weight_ * (soft_maximum(batch, taken) - values).sum(0))},
      {"td_error", largest_error(values, target).square()}};
  if (soft_.is_waiting()) return terms;
  const auto [action, log_prob] = soft_.sample(batch, noise(batch, "action", taken));
  return terms.update(
      soft_.terms(log_prob, std::get<0>(critics_.frozen_values(batch, action).min(0))));
}

DiscreteCQLLoss::DiscreteCQLLoss(std::shared_ptr<QValueActor> actor,
                                 const DiscreteCQLOptions& options)
    : TDLoss(td_options(checked(options))),
      q_(*this, std::move(actor), {options.target, options.double_dqn}),
      weight_(register_coefficient("min_q_weight", options.min_q_weight)),
      distance_(options.loss_function) {}

TensorDict DiscreteCQLLoss::forward(const TensorDict& batch) {
  check_batch_device(batch);
  const QValueActor& actor = q_.actor();
  const auto [output, action] = q_.bootstrap(batch);
  const torch::Tensor target = td_target(batch, select_action(actor.values_of(output), action));
  const torch::Tensor values = actor.values(batch);
  const torch::Tensor value = select_action(values, actor.stored_index(batch, values.size(-1)));
  const torch::Tensor soft_maximum = mask_out(values, actor.mask(batch)).logsumexp(-1);
  return {{"loss_qvalue", weighted(batch, distance(value, target, distance_) / 2)},
          {"loss_cql", weighted(batch, weight_ * (soft_maximum - value))},
          {"td_error", (value.detach() - target).square()},
          {"pred_value", values.detach().mean()},
          {"target_value", target.mean()}};
}

}  // namespace wick
