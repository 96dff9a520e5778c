#include <wick/trainers/detail/warnings.h>

#include <wick/modules/detail/action_range.h>
#include <wick/modules/q_actors.h>

#include <cmath>
#include <iomanip>

namespace wick::detail {
namespace {

/// NaN if the row lacks it, so that no comparison holds.
double column_of(const Metrics& row, std::string_view name) {
  const auto found = row.find(name);
  return found == row.end() ? NAN : found->second;
}

std::string roughly(double value) {
  std::ostringstream text;
  text << std::setprecision(std::abs(value) >= 1000 && std::abs(value) < 1e6 ? 6 : 3)
       << (std::abs(value) >= 1000 ? std::round(value) : value);
  return text.str();
}

/// The typical size of the Q-values, or NaN for a loss that shows none.
double size_of_values(const Warnings::Checkup& run) {
  for (const char* name : {"pred_value", "q_value"}) {
    if (run.row.contains(name)) return std::abs(run.row.at(name));
  }
  // A soft actor's loss is -Q, apart from its entropy.
  if (run.row.contains("alpha")) return std::abs(column_of(run.row, "loss_actor"));
  auto* actor = dynamic_cast<QValueActor*>(run.agent.policy.get());
  if (!actor || !run.row.contains("td_error") || run.batch.empty() || run.batch.dim() != 2)
    return NAN;
  const Keys& inputs = actor->network()->in_keys();
  const auto is_collected = [&](const Key& key) { return run.batch.contains(key); };
  const bool remembers =
      !actor->state_spec().empty();  // It then lists keys that it can do without.
  if (!std::all_of(inputs.begin(), remembers ? inputs.begin() + 1 : inputs.end(), is_collected))
    return NAN;

  using at::indexing::Slice;
  const torch::NoGradGuard no_grad;
  const EvalScope acting(*actor);
  const TensorDict steps = run.batch.index({Slice(0, 4), Slice(0, 1)});
  const auto weights = parameter_options(*actor);
  return actor->values(weights ? steps.to(weights->device()) : steps)
      .abs()
      .mean()
      .cpu()
      .item<double>();
}

}  // namespace

Warnings::Warning Warnings::uneven_inputs(const Checkup& run) {
  constexpr double kWidestRatio = 200, kLargest = 1000;
  if (run.normalizes || symptoms_.sampled_steps() < (run.is_last ? 50 : 200)) return std::nullopt;
  const auto extremes = symptoms_.extreme_inputs();
  if (!extremes) return std::nullopt;
  const auto& [small, large] = *extremes;
  const bool is_uneven = large.size > kWidestRatio * small.size;
  if (!is_uneven && large.size < kLargest) return std::nullopt;
  return c10::str(is_uneven ? "the inputs have very different scales: "
                            : "the inputs are far from unit scale: ",
                  large.name, " reaches ", roughly(large.size),
                  is_uneven ? c10::str(", and ", small.name, " only ", roughly(small.size)) : "",
                  ". Set env.normalize_observations to true");
}

Warnings::Warning Warnings::saturated_actions(const Checkup& run) {
  const double share = symptoms_.take_saturation().value_or(0);
  if (share < 0.95) return std::nullopt;
  return c10::str(std::floor(100 * share),
                  "% of recent actions are at their bounds. Unless full "
                  "force is best here, lower optimizer.lr",
                  run.agent.estimator ? " or policy.initial_std" : "",
                  run.normalizes ? "" : ", set env.normalize_observations to true",
                  ", or widen the bounds");
}

Warnings::Warning Warnings::collapsed_entropy(const Checkup& run) {
  const double entropy = column_of(run.row, "entropy");
  if (first_entropy_ == 0 && std::isfinite(entropy)) first_entropy_ = entropy;
  const Spec& action = run.spec.action;
  // Late in a run, a policy may well be sure of itself. One that only imitates need not explore.
  if (run.progress > 0.5 || run.batch.empty()) return std::nullopt;

  double floor = 0;
  if (action.is_discrete()) {
    for (const int64_t count : action.counts()) floor += std::log(count) / 100;
    if (run.spec.observation.find(run.agent.policy->mask_key())) floor = first_entropy_ / 1000;
  } else {
    // That of a normal whose deviation is 0.5% of the action's range.
    const ActionRange range(action);
    floor = -3.2 * static_cast<double>(range.radius.size()) + std::min(range.log_volume(), 0.0);
  }
  if (std::isnan(entropy)) return std::nullopt;
  // A policy often finds its own way out of a brief collapse.
  if (entropy >= floor) last_explored_ = run.progress;
  if (entropy >= floor || run.progress - last_explored_ < 0.2) return std::nullopt;
  const char* fix =
      !run.row.contains("alpha") ? "loss.entropy_coeff" : "loss.target_entropy or loss.alpha_init";
  return c10::str("the policy's entropy has collapsed to ", roughly(entropy), " after ",
                  std::ceil(100 * run.progress),
                  "% of the run, so it has stopped exploring. Unless "
                  "the task is solved, raise ",
                  fix, ", or lower optimizer.lr");
}

Warnings::Warning Warnings::runaway_temperature(const Checkup& run) {
  const double alpha = column_of(run.row, "alpha");
  if (!run.row.contains("loss_alpha")) return std::nullopt;
  if (first_alpha_ == 0 && std::isfinite(alpha)) first_alpha_ = alpha;
  // Large rewards call for a large temperature.
  if (!(alpha > 10 * std::max({first_alpha_, 1.0, symptoms_.largest_reward()})))
    return std::nullopt;
  return c10::str("the temperature has run away, from ", roughly(first_alpha_), " to ",
                  roughly(alpha),
                  ", because the entropy stays under its target. Lower "
                  "loss.target_entropy, or set loss.fixed_alpha");
}

Warnings::Warning Warnings::runaway_values(const Checkup& run) {
  const LossModule& loss = *run.agent.loss;
  const bool discounts = std::ranges::count(loss.coefficient_names(), "gamma") > 0;
  if (symptoms_.sampled_steps() == 0 || (!discounts && !run.row.contains("q_value")))
    return std::nullopt;
  const double gamma = discounts ? loss.coefficient("gamma").cpu().item<double>() : 0.999;
  const double bonus = std::abs(column_of(run.row, "alpha") * column_of(run.row, "entropy"));
  const double reward = symptoms_.largest_reward() + (std::isnan(bonus) ? 0 : bonus);
  const double most =
      std::max({reward / std::max(1 - gamma, 1e-4), symptoms_.largest_return(), 10.0});
  const double values = size_of_values(run);
  if (!(values > 3 * most)) return std::nullopt;
  return c10::str("Q-values have run away to a size of ", roughly(values),
                  ", where the rewards allow about ", roughly(most),
                  ". Lower optimizer.lr or loss.gamma, or set network.norm to layer");
}

Warnings::Warning Warnings::constant_return(const Checkup& run) {
  // Hard exploration takes its time: the recipe for MountainCar waits some hundreds of episodes.
  const bool has_waited = run.is_last ? symptoms_.episodes() >= 10
                                      : symptoms_.episodes() >= 1000 && run.progress >= 0.1;
  const std::optional<double> only = symptoms_.only_return();
  if (!has_waited || !only) return std::nullopt;
  // A team's choices are floats, end to end.
  const bool chooses = run.spec.action.is_discrete() ||
                       std::ranges::any_of(run.spec.observation.keys(), [](const Key& key) {
                         return key.str().ends_with(".acts");
                       });
  const char* explore = run.row.contains("alpha")     ? "loss.target_entropy"
                        : run.row.contains("entropy") ? "loss.entropy_coeff"
                        : chooses                     ? "exploration.epsilon"
                                                      : "exploration.sigma";
  return c10::str("the return has never varied: it was ", roughly(*only), " in all ",
                  symptoms_.episodes(),
                  " episodes, so nothing tells good actions from bad. Check "
                  "the reward, raise ",
                  explore,
                  " or env.max_episode_steps, or start with an "
                  "easier task");
}

std::vector<std::string> Warnings::check(const Checkup& run) {
  // Checkpoints know them by their place, so add new ones at the end.
  constexpr std::array kChecks = {&Warnings::uneven_inputs,     &Warnings::saturated_actions,
                                  &Warnings::collapsed_entropy, &Warnings::runaway_temperature,
                                  &Warnings::runaway_values,    &Warnings::constant_return};
  std::vector<std::string> lines;
  for (size_t i = 0; i < kChecks.size(); ++i) {
    const Warning warning = given_.at(i) ? std::nullopt : (this->*kChecks[i])(run);
    if (!warning) continue;
    given_[i] = true;
    lines.push_back("warning: " + *warning);
  }
  return lines;
}

void Warnings::expose(State& state) {
  for (size_t i = 0; i < given_.size(); ++i) state.add_optional(c10::str("given.", i), given_[i]);
  state.add_optional("last_explored", last_explored_);
  state.add_optional("first_entropy", first_entropy_);
  state.add_optional("first_alpha", first_alpha_);
  symptoms_.expose(state);
}

}  // namespace wick::detail
