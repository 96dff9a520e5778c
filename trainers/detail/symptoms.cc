#include <wick/trainers/detail/symptoms.h>

#include <wick/core/detail/host.h>

#include <cmath>

namespace wick::detail {
namespace {

/// Gives `visit` up to 64 steps of a floating leaf, spread over the batch.
void visit_some_steps(const TensorDict& batch, const Key& key,
                      c10::function_ref<void(std::span<const float>)> visit) {
  constexpr int64_t kMostSteps = 64, kWidest = 1024;
  const torch::Tensor* leaf = batch.find(key);
  const int64_t steps = batch.numel();
  if (!leaf || !leaf->is_floating_point() || leaf->numel() > kWidest * steps) return;
  // An odd stride does not keep to one place in the episodes, or to one environment.
  const int64_t stride = (steps / kMostSteps) | 1, width = leaf->numel() / steps;
  const torch::Tensor values =
      is_plain(*leaf, torch::kFloat) ? *leaf : leaf->to(torch::kCPU, torch::kFloat).contiguous();
  for (int64_t step = 0; step < steps; step += stride)
    visit(elements(values).subspan(step * width, width));
}

}  // namespace

void Symptoms::sample(const TensorDict& batch, const EnvSpec& spec, const Agent& agent,
                      bool own_actions) {
  if (batch.empty() || batch.numel() == 0) return;
  const Keys read = agent.loss->in_keys();
  for (const Key& key : spec.observation.keys()) {
    if (!read.empty() && std::ranges::count(read, key) == 0) continue;
    std::vector<Extent>& extents = inputs_[key.str()];
    visit_some_steps(batch, key, [&](std::span<const float> row) {
      extents.resize(row.size());
      for (size_t i = 0; i < row.size(); ++i)
        extents[i] = {std::min(extents[i].lowest, row[i]), std::max(extents[i].highest, row[i])};
    });
  }
  visit_some_steps(batch, "next.reward", [&](std::span<const float> reward) {
    largest_reward_ = std::max<double>(largest_reward_, std::abs(reward[0]));
    ++sampled_steps_;
  });

  const std::vector<float>&low = spec.action.low(), &high = spec.action.high();
  if (!own_actions || low.empty()) return;
  visit_some_steps(batch, agent.policy->action_key(), [&](std::span<const float> action) {
    for (size_t i = 0; i < std::min(action.size(), low.size()); ++i) {
      const float margin = (high[i] - low[i]) / 10;  // Noise may push an action back this far.
      const bool is_whole = !spec.action.whole().empty() && spec.action.whole()[i];
      if (is_whole || !std::isfinite(margin) || margin == 0) continue;
      ++actions_;
      if (action[i] <= low[i] + margin || action[i] >= high[i] - margin) ++actions_at_bounds_;
    }
  });
}

void Symptoms::add(const Episode& episode) {
  ++episodes_;
  lowest_return_ = std::min(lowest_return_, episode.total_reward);
  highest_return_ = std::max(highest_return_, episode.total_reward);
}

std::optional<std::pair<Symptoms::InputScale, Symptoms::InputScale>> Symptoms::extreme_inputs()
    const {
  std::optional<std::pair<InputScale, InputScale>> extremes;
  for (const auto& [key, extents] : inputs_) {
    for (size_t i = 0; i < extents.size(); ++i) {
      const auto [lowest, highest] = extents[i];
      const double size = std::max(-lowest, highest);
      if (highest - lowest < 1e-6) continue;  // A constant, or its rounding error.
      if (extremes && size >= extremes->first.size && size <= extremes->second.size) continue;
      const InputScale input{c10::str(key, "[", i, "]"), size};
      if (!extremes) extremes = {input, input};
      (size < extremes->first.size ? extremes->first : extremes->second) = input;
    }
  }
  return extremes;
}

std::optional<double> Symptoms::take_saturation() {
  constexpr int64_t kEnough = 200;
  if (actions_ < kEnough) return std::nullopt;
  const auto at_bounds = static_cast<double>(std::exchange(actions_at_bounds_, 0));
  return at_bounds / static_cast<double>(std::exchange(actions_, 0));
}

double Symptoms::largest_return() const {
  return episodes_ == 0 ? 0 : std::max(-lowest_return_, highest_return_);
}

std::optional<double> Symptoms::only_return() const {
  return lowest_return_ == highest_return_ ? std::optional(lowest_return_) : std::nullopt;
}

void Symptoms::expose(State& state) {
  state.add_optional("episodes", episodes_);
  state.add_optional("lowest_return", lowest_return_);
  state.add_optional("highest_return", highest_return_);
}

}  // namespace wick::detail
