#include <wick/envs/transforms.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace wick {
namespace {

EnvSpec attach_all(const BatchedEnv* inner, const TransformedEnv::Transforms& transforms) {
  TORCH_CHECK_VALUE(inner && std::ranges::count(transforms, nullptr) == 0,
                    "TransformedEnv was given null environments or a null transform.");
  EnvSpec spec = inner->spec();
  for (const auto& transform : transforms) spec = transform->attach(std::move(spec), inner->size());
  return spec;
}

const Spec& float_observation(const EnvSpec& spec, const Key& key, const char* transform) {
  const Spec& leaf = spec.observation.at(key);
  TORCH_CHECK_VALUE(leaf.dtype() == torch::kFloat, transform, " needs float32, and \"", key,
                    "\" is ", leaf, ".");
  return leaf;
}

std::span<float> observation_row(const TensorDict& all, const Key& key, size_t row) {
  const std::span<float> values = detail::elements(all.at(key));
  const size_t width = values.size() / all.numel();
  return values.subspan(row * width, width);
}

float positive_limit(double limit, const char* transform) {
  TORCH_CHECK_VALUE(limit > 0, transform, " needs a positive limit, found ", limit, ".");
  return static_cast<float>(limit);
}

/// Leaves infinities for the collector to report, instead of hiding them.
void clip_finite(std::span<float> values, float limit) {
  for (float& value : values) {
    if (std::isfinite(value)) value = std::clamp(value, -limit, limit);
  }
}

bool needs_tensors(const BatchedEnv& inner, const TransformedEnv::Transforms& transforms) {
  bool all_can = true, one_must = false;
  for (const auto& transform : transforms) {
    const auto* form = dynamic_cast<const TensorTransform*>(transform.get());
    all_can = all_can && form != nullptr;
    one_must = one_must || (form != nullptr && !form->has_row_form());
  }
  TORCH_CHECK_VALUE(all_can || !one_must,
                    "One of these transforms works only on tensors, and another only on rows. Give "
                    "each kind a TransformedEnv of its own, one around the other.");
  return one_must || (all_can && !inner.device().is_cpu());
}

torch::Tensor clipped_finite(const torch::Tensor& values, float limit) {
  return torch::where(values.isinf(), values, values.clamp(-limit, limit));
}

/// As Spec::round.
torch::Tensor rounded_to(const Spec& spec, const torch::Tensor& actions) {
  if (spec.whole().empty()) return actions;
  const auto there = [&](const torch::Tensor& each) {
    return to_device(each.view(spec.shape()), actions.device());
  };
  torch::Tensor whole = actions.round();
  if (!spec.low().empty())
    whole = whole.clamp(there(torch::tensor(spec.low())), there(torch::tensor(spec.high())));
  return torch::where(there(detail::flags(spec.whole())), whole, actions);
}

/// The numbers, on the device of `actions` and in the shape of one. `kept` has them from then on.
const torch::Tensor& beside(const torch::Tensor& actions, const std::vector<float>& numbers,
                            torch::Tensor& kept) {
  if (!kept.defined() || kept.device() != actions.device())
    kept = to_device(torch::tensor(numbers).view(actions.sizes().slice(1)), actions.device());
  return kept;
}

}  // namespace

TransformedEnv::TransformedEnv(std::shared_ptr<BatchedEnv> inner, Transforms transforms)
    : EnvWrapper{attach_all(inner.get(), transforms), needs_tensors(*inner, transforms),
                 std::move(inner)},
      transforms_(std::move(transforms)) {
  const auto same_layout = [](const Spec& a, const Spec& b) {
    return a.shape() == b.shape() && a.dtype() == b.dtype();
  };
  bool kept = same_layout(spec().action, wrapped().spec().action);
  for (const auto& [key, leaf] : spec().observation) {
    kept = kept && same_layout(leaf, wrapped().spec().observation.at(key));
  }
  TORCH_CHECK_VALUE(kept, "A transform works in place, so it cannot change a shape or a type.");
  if (wrapped_host()) read_from(wrapped_host()->rows().observation);
  if (!uses_tensors()) return;
  for (const auto& transform : transforms_)
    tensor_forms_.push_back(dynamic_cast<TensorTransform*>(transform.get()));
  every_row_ = torch::ones({size()}, torch::dtype(torch::kBool).device(device()));
}

TensorDict TransformedEnv::reset_tensors(const torch::Tensor& mask) {
  const TensorTransformInput in{mask, evaluation_};
  TensorDict first = wrapped().reset(mask).select(spec().observation.keys());
  for (TensorTransform* transform : tensor_forms_) {
    transform->resets(in);
    first = transform->observations(in, std::move(first));
  }
  return first;
}

TensorDict TransformedEnv::step_tensors(const torch::Tensor& action) {
  constexpr const char* kFromEnv = "an environment that returns it";
  torch::Tensor given = action;
  if (!spec().action.is_discrete()) {
    for (TensorTransform* transform : std::views::reverse(tensor_forms_))
      given = transform->actions(given);
    given = rounded_to(wrapped().spec().action, given);
  }
  TensorDict next = detail::void_discarded(wrapped().step(given).with_batch_size({size()}));
  const TensorTransformInput in{
      next.contains("discard") ? per_step(next, "discard", kFromEnv).logical_not() : every_row_,
      evaluation_};
  TensorDict observations = next.select(spec().observation.keys());
  torch::Tensor rewards = per_step(next, "reward", kFromEnv).to(torch::kFloat);
  if (!next.contains("raw_reward")) next.set("raw_reward", rewards);
  for (TensorTransform* transform : tensor_forms_) {
    observations = transform->observations(in, std::move(observations));
    rewards = transform->rewards(in, rewards);
  }
  return detail::void_discarded(next.update(observations).set("reward", rewards));
}

void TransformedEnv::read_from(const TensorDict& source) {
  columns_.clear();
  for (const auto& [key, leaf] : rows().observation)
    columns_.push_back(
        {detail::bytes(source.at(key)), detail::bytes(leaf), leaf.nbytes() / size()});
}

void TransformedEnv::take_observation(size_t row) {
  for (const auto& [from, to, width] : columns_)
    detail::copy_bytes(from + row * width, to + row * width, width);
  const TransformInput in{row, evaluation_};
  for (const auto& transform : transforms_) transform->observation(in, rows().observation);
}

void TransformedEnv::reset_rows(std::span<const bool> mask) {
  if (uses_tensors()) return reset_rows_by_tensors(mask);
  TensorDict fetched;
  HostEnvs* const host = wrapped_host();
  if (host) {
    host->reset_rows(mask);
  } else {
    fetched = fetch_reset(wrapped(), mask);
    read_from(fetched);
  }
  for (size_t row = 0; row < mask.size(); ++row) {
    if (!mask[row]) continue;
    for (const auto& transform : transforms_) transform->reset({row, evaluation_});
    take_observation(row);
  }
}

void TransformedEnv::step_rows() {
  if (uses_tensors()) return step_rows_by_tensors();
  const Rows& own = rows();
  if (!spec().action.is_discrete()) {
    const std::span<float> actions = detail::elements(own.action);
    const size_t width = actions.size() / own.reward.size();
    for (size_t row = 0; row < own.reward.size(); ++row) {
      const std::span<float> action = actions.subspan(row * width, width);
      const TransformInput in{row, evaluation_};
      std::for_each(transforms_.rbegin(), transforms_.rend(),
                    [&](auto& t) { t->action(in, action); });
    }
  }
  TensorDict fetched;
  HostEnvs* const host = wrapped_host();
  if (host) {
    step_wrapped_host();
  } else {
    if (const Spec& inner = wrapped().spec().action; !inner.whole().empty())
      inner.round(detail::elements(own.action));
    fetched = fetch_step(wrapped());
    read_from(fetched);
  }
  for (size_t row = 0; row < own.reward.size(); ++row) {
    if (own.discard[row]) {
      void_row(row);
    } else {
      take_observation(row);
    }
  }
  for (const auto& transform : transforms_) transform->reward({.evaluation = evaluation_}, own);
}

void TransformedEnv::set_evaluation(bool evaluation) {
  evaluation_ = evaluation;
  EnvWrapper::set_evaluation(evaluation);
}

void TransformedEnv::synchronize() {
  EnvWrapper::synchronize();
  for (const auto& transform : transforms_) transform->synchronize();
}

void TransformedEnv::expose(State& state) {
  EnvWrapper::expose(state);
  for (size_t i = 0; i < transforms_.size(); ++i) {
    state.add("transform" + std::to_string(i), *transforms_[i]);
  }
}

EnvSpec ClipAction::attach(EnvSpec inner, int64_t /*num_envs*/) {
  TORCH_CHECK_VALUE(!inner.action.low().empty(), "ClipAction needs a bounded action, found ",
                    inner.action, ".");
  low_ = inner.action.low();
  high_ = inner.action.high();
  return inner;
}

void ClipAction::action(const TransformInput& /*in*/, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::clamp(values[i], low_[i], high_[i]);
}

torch::Tensor ClipAction::actions(torch::Tensor values) {
  return values.clamp(beside(values, low_, device_low_), beside(values, high_, device_high_));
}

ScaleAction::ScaleAction(double low, double high)
    : from_low_(static_cast<float>(low)), from_high_(static_cast<float>(high)) {
  TORCH_CHECK_VALUE(low < high && std::isfinite(high - low),
                    "ScaleAction needs finite bounds in order, found ", low, " and ", high, ".");
}

EnvSpec ScaleAction::attach(EnvSpec inner, int64_t /*num_envs*/) {
  TORCH_CHECK_VALUE(inner.action.has_finite_bounds(),
                    "ScaleAction needs an action with finite bounds, found ", inner.action, ".");
  low_ = inner.action.low();
  high_ = inner.action.high();
  inner.action = Spec::bounded(inner.action.shape(), from_low_, from_high_);
  return inner;
}

void ScaleAction::action(const TransformInput& /*in*/, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = std::lerp(low_[i], high_[i], (values[i] - from_low_) / (from_high_ - from_low_));
  }
}

torch::Tensor ScaleAction::actions(torch::Tensor values) {
  return torch::lerp(beside(values, low_, device_low_), beside(values, high_, device_high_),
                     (values - from_low_) / (from_high_ - from_low_));
}

ClipObservation::ClipObservation(double limit, Key key)
    : limit_(positive_limit(limit, "ClipObservation")), key_(std::move(key)) {}

EnvSpec ClipObservation::attach(EnvSpec inner, int64_t /*num_envs*/) {
  const Spec& leaf = float_observation(inner, key_, "ClipObservation");
  inner.observation.set(key_, Spec::bounded(leaf.shape(), -limit_, limit_));
  return inner;
}

void ClipObservation::observation(const TransformInput& in, const TensorDict& all) {
  clip_finite(observation_row(all, key_, in.row), limit_);
}

TensorDict ClipObservation::observations(const TensorTransformInput& /*in*/, TensorDict all) {
  return all.set(key_, clipped_finite(all.at(key_), limit_));
}

EnvSpec NormalizeObservation::attach(EnvSpec inner, int64_t /*num_envs*/) {
  const Spec& leaf = float_observation(inner, key_, "NormalizeObservation");
  if (!stats_) stats_ = std::make_shared<RunningStats>(leaf.numel());
  TORCH_CHECK_VALUE(std::cmp_equal(stats_->columns(), leaf.numel()), "The statistics have ",
                    stats_->columns(), " columns, and \"", key_, "\" is ", leaf, ".");
  inner.observation.set(key_, Spec::unbounded(leaf.shape()));
  return inner;
}

void NormalizeObservation::observation(const TransformInput& in, const TensorDict& all) {
  const std::span<float> values = observation_row(all, key_, in.row);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return;
  if (!in.evaluation) stats_->update(values);
  for (size_t c = 0; c < values.size(); ++c) {
    values[c] = static_cast<float>((values[c] - stats_->mean(c)) / stats_->scale(c));
  }
}

TensorDict NormalizeObservation::observations(const TensorTransformInput& in, TensorDict all) {
  const torch::Tensor& values = all.at(key_);
  const torch::Tensor rows = values.reshape({in.rows.size(0), -1});
  if (!in.evaluation) stats_->update_on_device(rows, in.rows & rows.isfinite().all(1));
  const RunningStats::Tensors now = stats_->tensors_on(rows.device());
  return all.set(key_, ((rows - now.mean) / now.scale).to(torch::kFloat).view(values.sizes()));
}

ClipReward::ClipReward(double limit) : limit_(positive_limit(limit, "ClipReward")) {}

EnvSpec ClipReward::attach(EnvSpec inner, int64_t /*num_envs*/) {
  detail::check_one_agent(inner, "ClipReward");
  return inner;
}

void ClipReward::reward(const RewardInput& /*in*/, const HostEnvs::Rows& rows) {
  clip_finite(rows.reward, limit_);
}

torch::Tensor ClipReward::rewards(const TensorTransformInput& /*in*/, torch::Tensor values) {
  return clipped_finite(values, limit_);
}

NormalizeReward::NormalizeReward(double gamma) : gamma_(static_cast<float>(gamma)) {
  TORCH_CHECK_VALUE(gamma >= 0 && gamma <= 1, "NormalizeReward: gamma must lie in [0, 1], found ",
                    gamma, ".");
}

EnvSpec NormalizeReward::attach(EnvSpec inner, int64_t num_envs) {
  detail::check_one_agent(inner, "NormalizeReward");
  returns_.assign(num_envs, 0);
  device_returns_.reset();
  return inner;
}

void NormalizeReward::reward(const RewardInput& in, const HostEnvs::Rows& rows) {
  for (size_t i = 0; !in.evaluation && i < returns_.size(); ++i) {
    if (!std::isfinite(rows.reward[i])) continue;
    returns_[i] = gamma_ * returns_[i] + rows.reward[i];
    stats_.update({&returns_[i], 1});
  }
  // While every return so far is the same there is no scale to speak of, only a division by zero.
  const double scale = stats_.variance(0) > 0 ? stats_.scale(0) : 1;
  for (float& reward : rows.reward) reward = static_cast<float>(reward / scale);
}

const torch::Tensor& NormalizeReward::returns_on(torch::Device device) {
  if (!device_returns_.defined()) device_returns_ = to_device(torch::tensor(returns_), device);
  return device_returns_;
}

torch::Tensor NormalizeReward::rewards(const TensorTransformInput& in, torch::Tensor values) {
  if (!in.evaluation) {
    const torch::Tensor& before = returns_on(values.device());
    const torch::Tensor is_finite = values.isfinite();
    device_returns_ = torch::where(is_finite, values.add(before, gamma_), before);
    stats_.update_on_device(device_returns_.unsqueeze(1), is_finite);
  }
  const RunningStats::Tensors now = stats_.tensors_on(values.device());
  return (values / torch::where(now.variance > 0, now.scale, 1)).to(torch::kFloat);
}

void NormalizeReward::resets(const TensorTransformInput& in) {
  returns_on(in.rows.device()).masked_fill_(in.rows, 0);
}

void NormalizeReward::expose(State& state) {
  stats_.expose(state);
  device_returns_.defined() ? state.add("returns", device_returns_)
                            : state.add("returns", returns_);
}

}  // namespace wick
