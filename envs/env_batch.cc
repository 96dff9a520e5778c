#include <wick/core/detail/annotate_errors.h>
#include <wick/envs/env_batch.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/memory.h>
#include <wick/core/execution.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace wick {
namespace {

EnvSpec limited_spec(const Env& env, const EnvBatchOptions& options) {
  EnvSpec spec = env.spec();
  spec.max_episode_steps = options.max_episode_steps.value_or(spec.max_episode_steps);
  return spec;
}

bool is_legal(const Spec& spec, const std::byte* action) {
  const std::span numbers(reinterpret_cast<const int64_t*>(action), spec.numel());
  if (spec.kind() == Spec::Kind::kOneHot) {
    return std::ranges::count(numbers, 1) == 1 &&
           std::ranges::count(numbers, 0) + 1 == spec.count();
  }
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t index = numbers[i] - spec.starts()[i];
    if (index < 0 || index >= spec.counts()[i]) return false;
  }
  return true;
}

}  // namespace

std::vector<EnvBatch::Slot> EnvBatch::make_slots(const EnvFactory& make,
                                                 const EnvBatchOptions& options) {
  TORCH_CHECK_VALUE(options.num_envs > 0, "num_envs must be positive, found ", options.num_envs,
                    ".");
  std::vector<Slot> slots;
  for (int64_t i = 0; i < options.num_envs; ++i) {
    detail::annotate_errors("Environment", i,
                            [&] { slots.push_back({make(), Rng(options.seed, "env", i)}); });
    TORCH_CHECK_VALUE(slots.back().env, "The environment factory returned null.");
    if (i > 0) continue;
    double row_bytes = sizeof(Slot);
    for (const auto& [key, leaf] : slots[0].env->spec().observation) {
      row_bytes += static_cast<double>(leaf.numel() * c10::elementSize(leaf.dtype()));
    }
    detail::check_fits_in_memory(row_bytes * static_cast<double>(options.num_envs),
                                 c10::str(options.num_envs, " environments"), "num_envs");
    slots.reserve(options.num_envs);
  }
  return slots;
}

EnvBatch::EnvBatch(const EnvFactory& make, const EnvBatchOptions& options)
    : EnvBatch(make_slots(make, options), options) {}

EnvBatch::EnvBatch(std::vector<Slot> slots, const EnvBatchOptions& options)
    : HostEnvs(limited_spec(*slots[0].env, options), options.num_envs), slots_(std::move(slots)) {
  for (const Slot& slot : slots_) {
    const EnvSpec own = slot.env->spec();
    TORCH_CHECK_VALUE(own.observation == spec().observation && own.action == spec().action,
                      "The environments of a batch need the same specs, found ", spec().observation,
                      " with ", spec().action, ", and ", own.observation, " with ", own.action,
                      ".");
  }
  for (const auto& [key, leaf] : rows().observation) {
    columns_.push_back(
        {key, leaf.scalar_type(), static_cast<size_t>(leaf.numel() / size()), detail::bytes(leaf)});
  }
}

void EnvBatch::reset_rows(std::span<const bool> mask) {
  const auto reset_one = [&](size_t i) {
    if (!mask[i]) return;
    Slot& slot = slots_[i];
    EnvOutput out(columns_, i, slot.metrics);
    detail::annotate_errors("Environment", i, [&] {
      slot.env->reset({slot.rng, static_cast<int64_t>(i), evaluation_}, out);
    });
    slot.steps = 0;
  };
  if (parallel_ && std::ranges::count(mask, true) > 1)
    return parallel_for(slots_.size(), reset_one);
  for (size_t i = 0; i < slots_.size(); ++i) reset_one(i);
}

void EnvBatch::step_one(size_t i, const std::byte* action) {
  Slot& slot = slots_[i];
  const Rows& all = rows();
  TORCH_CHECK_VALUE(slot.steps >= 0, "Environment ", i,
                    " has no episode under way. Reset it first.");
  TORCH_CHECK_VALUE(!spec().action.is_discrete() || is_legal(spec().action, action), "Environment ",
                    i, " was given an action outside ", spec().action,
                    ". Give the policy one output for each action, and the spec's start.");
  EnvOutput out(columns_, i, slot.metrics);
  if (spec().action.kind() == Spec::Kind::kComposite) {
    const std::vector<bool>& whole = spec().action.whole();
    slot.as_integers.resize(whole.size());
    for (size_t a = 0; a < whole.size(); ++a)
      slot.as_integers[a] = whole[a] ? std::llrint(reinterpret_cast<const float*>(action)[a]) : 0;
  }
  const StepInput in{{slot.rng, static_cast<int64_t>(i), evaluation_},
                     {spec().action, action, slot.as_integers.data()}};
  detail::annotate_errors("Environment", i, [&] { slot.env->step(in, out); });

  all.reward[i] = all.raw_reward[i] = static_cast<float>(out.reward);
  all.terminated[i] = out.terminated;
  all.truncated[i] = ++slot.steps == spec().max_episode_steps || out.truncated;
  all.discard[i] = out.discard;
  if (out.discard) void_row(i);
  if (all.terminated[i] || all.truncated[i]) slot.steps = -1;
}

void EnvBatch::step_rows() {
  if (!spec().action.whole().empty()) spec().action.round(detail::elements(rows().action));
  const std::byte* const actions = detail::bytes(rows().action);
  const size_t stride = spec().action.numel() * rows().action.itemsize();
  const auto step = [&](size_t i) { step_one(i, actions + i * stride); };

  // Now and then a step is timed, to see whether it outweighs the hand-over between threads.
  using Clock = std::chrono::steady_clock;
  const bool timed = batch_steps_++ % 256 == 1 && thread_count() > 1;
  if (parallel_ && !timed) return parallel_for(slots_.size(), step);
  const auto start = timed ? Clock::now() : Clock::time_point();
  for (size_t i = 0; i < slots_.size(); ++i) step(i);
  if (timed) parallel_ = Clock::now() - start > std::chrono::microseconds(8);
}

Metrics EnvBatch::take_metrics() {
  detail::MetricTotals totals;
  for (Slot& slot : slots_) {
    for (const auto& [name, total] : std::exchange(slot.metrics, {})) {
      totals[name].sum += total.sum;
      totals[name].count += total.count;
    }
  }
  return detail::metric_means(totals);
}

std::vector<Env*> EnvBatch::plain_envs() {
  std::vector<Env*> envs;
  for (const Slot& slot : slots_) envs.push_back(slot.env.get());
  return envs;
}

bool EnvBatch::can_save_state() const {
  return std::ranges::all_of(
      slots_, [](const Slot& slot) { return dynamic_cast<Stateful*>(slot.env.get()) != nullptr; });
}

void EnvBatch::expose(State& state) {
  HostEnvs::expose(state);
  for (size_t i = 0; i < slots_.size(); ++i) {
    const std::string name = std::to_string(i);
    state.add(name + ".rng", slots_[i].rng);
    state.add(name + ".steps", slots_[i].steps);
    if (auto* own = dynamic_cast<Stateful*>(slots_[i].env.get())) state.add(name + ".env", *own);
  }
}

}  // namespace wick
