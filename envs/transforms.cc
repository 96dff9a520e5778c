#include <wick/envs/transforms.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>

#include <algorithm>
#include <cmath>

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

template <class T>
void read_column(const TensorDict& from, const Key& key, std::span<T> to) {
  const torch::Tensor column = per_step(from, key, "an environment that returns it")
                                   .to(torch::kCPU, c10::CppTypeToScalarType<T>::value)
                                   .contiguous();
  std::ranges::copy(detail::elements<T>(column), to.begin());
}

TensorDict host_observation(const TensorDict& from, const TensorDict& like) {
  TensorDict host({}, like.batch_size());
  for (const auto& [key, leaf] : like) {
    TORCH_CHECK_VALUE(from.at(key).sizes() == leaf.sizes(), "The environment gave \"", key,
                      "\" the shape ", from.at(key).sizes(), ", and its spec needs ", leaf.sizes(),
                      ".");
    TORCH_CHECK_VALUE(leaf.is_floating_point() || from.at(key).dtype() == leaf.dtype(),
                      "The environment gave \"", key, "\" as ", from.at(key).dtype(),
                      ", and its spec says ", leaf.dtype(), ". Make them agree.");
    host.set(key, torch::empty_like(leaf).copy_(from.at(key).detach()));
  }
  return host;
}

}  // namespace

TransformedEnv::TransformedEnv(std::shared_ptr<BatchedEnv> inner, Transforms transforms)
    : EnvWrapper{attach_all(inner.get(), transforms), std::move(inner)},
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
  TensorDict fetched;
  HostEnvs* const host = wrapped_host();
  if (host) {
    host->reset_rows(mask);
  } else {
    const torch::Tensor flags = detail::host_empty({size()}, torch::kBool);
    std::ranges::copy(mask, detail::elements<bool>(flags).begin());
    fetched = host_observation(wrapped().reset(flags.to(wrapped().device())), rows().observation);
    read_from(fetched);
  }
  for (size_t row = 0; row < mask.size(); ++row) {
    if (!mask[row]) continue;
    for (const auto& transform : transforms_) transform->reset({row, evaluation_});
    take_observation(row);
  }
}

void TransformedEnv::step_rows() {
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
    const TensorDict next = wrapped().step(own.action.to(wrapped().device()));
    fetched = host_observation(next, own.observation);
    read_from(fetched);
    read_column(next, "reward", own.reward);
    read_column(next, next.contains("raw_reward") ? "raw_reward" : "reward", own.raw_reward);
    read_column(next, "terminated", own.terminated);
    read_column(next, "truncated", own.truncated);
    std::ranges::fill(own.discard, false);
    if (next.contains("discard")) read_column(next, "discard", own.discard);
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

ClipReward::ClipReward(double limit) : limit_(positive_limit(limit, "ClipReward")) {}

void ClipReward::reward(const RewardInput& /*in*/, const HostEnvs::Rows& rows) {
  clip_finite(rows.reward, limit_);
}

NormalizeReward::NormalizeReward(double gamma) : gamma_(static_cast<float>(gamma)) {
  TORCH_CHECK_VALUE(gamma >= 0 && gamma <= 1, "NormalizeReward: gamma must lie in [0, 1], found ",
                    gamma, ".");
}

EnvSpec NormalizeReward::attach(EnvSpec inner, int64_t num_envs) {
  returns_.assign(num_envs, 0);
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

void NormalizeReward::expose(State& state) {
  stats_.expose(state);
  state.add("returns", returns_);
}

}  // namespace wick
