#include <wick/envs/env.h>

#include <algorithm>

namespace wick {
namespace {

/// What environments, policies, collectors, estimators, losses and replay put beside observations.
constexpr std::string_view kReservedNames[] = {"action",
                                               "action_log_prob",
                                               "advantage",
                                               "continues",
                                               "discard",
                                               "discarded",
                                               "done",
                                               "is_init",
                                               "loc",
                                               "logits",
                                               "next",
                                               "noise",
                                               "priority_weight",
                                               "raw_reward",
                                               "reward",
                                               "scale",
                                               "state_value",
                                               "steps_to_next_obs",
                                               "terminated",
                                               "truncated",
                                               "value_target"};

const char* how_to_read(const Spec& action) {
  if (!action.parts().empty()) return "the name of a part, as in action[\"gear\"].";
  return action.is_discrete() ? "index() or indices()." : "values().";
}

}  // namespace

bool detail::is_reserved_name(std::string_view name) {
  return std::ranges::count(kReservedNames, name) > 0;
}

void detail::check_one_agent(const EnvSpec& spec, const char* part) {
  TORCH_CHECK_VALUE(!spec.agents, part, " cannot serve several agents. Do it in the environment.");
}

void detail::check_observation_names(const EnvSpec& spec) {
  for (const Key& key : spec.observation.keys()) {
    const std::vector<std::string> levels = key.levels();
    TORCH_CHECK_VALUE(!is_reserved_name(levels.front()), "An observation cannot be named \"", key,
                      "\": batches use the key \"", levels.front(),
                      "\". Rename it, or nest it under another name.");
    for (const std::string& level : levels) {
      TORCH_CHECK_VALUE(level.find('.') == std::string::npos, "The observation \"", key,
                        "\" has a dot within the name \"", level,
                        "\", which a file would read back as nesting. Rename it.");
    }
  }
}

bool detail::has_same_layout(const Spec& first, const Spec& second) {
  return first.shape() == second.shape() && first.dtype() == second.dtype() &&
         first.counts() == second.counts() && first.starts() == second.starts();
}

bool detail::has_same_layout(const EnvSpec& first, const EnvSpec& second) {
  const auto is_alike = [](const auto& one, const auto& other) {
    return one.key == other.key && has_same_layout(one.spec, other.spec);
  };
  return has_same_layout(first.action, second.action) &&
         std::ranges::equal(first.observation, second.observation, is_alike);
}

Metrics detail::metric_means(const MetricTotals& totals) {
  Metrics means;
  for (const auto& [name, total] : totals) means[name] = total.sum / total.count;
  return means;
}

Metrics detail::metric_counts(const MetricTotals& totals) {
  Metrics counts;
  for (const auto& [name, total] : totals) counts[name] = total.count;
  return counts;
}

void detail::add_totals(MetricTotals& totals, const MetricTotals& more) {
  for (const auto& [name, total] : more) totals[name].add(total);
}

Action Action::operator[](const Key& name) const {
  const int64_t* choices = spec_->is_discrete() ? static_cast<const int64_t*>(data_) : as_integers_;
  int64_t first = 0;
  for (const auto& [own, part] : spec_->parts()) {
    if (own != name) {
      first += part.numel();
      continue;
    }
    if (!part.is_discrete()) return {part, static_cast<const float*>(data_) + first};
    TORCH_CHECK_VALUE(choices, "This Action was made without its choices as integers.");
    return {part, choices + first};
  }
  TORCH_CHECK_VALUE(false, "The action is ", *spec_, ", which has no part \"", name, "\".");
}

int64_t Action::index() const {
  const auto* numbers = static_cast<const int64_t*>(data_);
  if (spec_->kind() == Spec::Kind::kCategorical) return *numbers;
  TORCH_CHECK_VALUE(spec_->kind() == Spec::Kind::kOneHot, "The action is ", *spec_,
                    ", which has no index(). Read it with ", how_to_read(*spec_));
  return std::find(numbers, numbers + spec_->count(), 1) - numbers;
}

std::span<const int64_t> Action::indices() const {
  TORCH_CHECK_VALUE(spec_->kind() == Spec::Kind::kMultiCategorical, "The action is ", *spec_,
                    ", which has no indices(). Read it with ", how_to_read(*spec_));
  return {static_cast<const int64_t*>(data_), spec_->counts().size()};
}

std::span<const float> Action::values() const {
  TORCH_CHECK_VALUE(spec_->counts().empty(), "The action is ", *spec_,
                    ", which has no values(). Read it with ", how_to_read(*spec_));
  return {static_cast<const float*>(data_), static_cast<size_t>(spec_->numel())};
}

void EnvOutput::observe(std::initializer_list<double> values) {
  const std::span<float> row = elements_of<float>(columns_.front());
  TORCH_CHECK_VALUE(values.size() == row.size(), "The environment gave ", values.size(),
                    " numbers for \"", columns_.front().key, "\", and its spec has ", row.size(),
                    ".");
  std::ranges::transform(values, row.begin(),
                         [](double value) { return static_cast<float>(value); });
}

void EnvOutput::log(std::string_view name, double value) {
  auto total = metrics_.find(name);
  if (total == metrics_.end()) total = metrics_.emplace(name, detail::MetricTotal()).first;
  total->second.sum += value;
  total->second.count += 1;
}

const detail::ObservationColumn& EnvOutput::column(const Key& key) const {
  const auto found = std::ranges::find(columns_, key, &detail::ObservationColumn::key);
  TORCH_CHECK_VALUE(found != columns_.end(), "The environment wrote \"", key,
                    "\", which is not in its observation spec. Add it there.");
  return *found;
}

void EnvOutput::check_type(const detail::ObservationColumn& column, torch::Dtype dtype) {
  TORCH_CHECK_VALUE(column.dtype == dtype, "The environment wrote \"", column.key, "\" as ", dtype,
                    ", and its spec says ", column.dtype, ". Use observation<T>() with that type.");
}

}  // namespace wick
