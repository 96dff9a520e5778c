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
    : HostEnvs(limited_spec(*slots[0].env, options), options.num_envs),
      slots_(std::move(slots)),
      given_limit_(options.max_episode_steps) {
  for (Slot& slot : slots_) {
    slot.limit = spec().max_episode_steps;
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

void EnvBatch::follow_settings(Remake remake, const Metrics& made_with) {
  remake_ = std::move(remake);
  progress_.settings = made_with;
  for (Slot& slot : slots_) slot.settings = made_with;
}

void EnvBatch::make_anew(size_t i, const Metrics& settings) {
  Slot& slot = slots_[i];
  slot.env = nullptr;  // First, for a simulator that allows only so many at once.
  slot.steps = -1;
  detail::annotate_errors("Environment", i, [&] { slot.env = remake_(settings); });
  TORCH_CHECK_VALUE(slot.env, "The environment factory returned null.");
  const EnvSpec own = slot.env->spec();
  TORCH_CHECK_VALUE(detail::has_same_layout(own, spec()),
                    "A curriculum cannot change the shape of an observation or an action. It ends "
                    "with ",
                    spec().observation, " and ", spec().action, ", and now gives ", own.observation,
                    " and ", own.action, ". Pad them to their largest size.");
  slot.settings = settings;
  slot.limit = settings.contains("max_episode_steps")
                   ? std::llround(settings.at("max_episode_steps"))
                   : given_limit_.value_or(own.max_episode_steps);
}

ResetInput EnvBatch::input_for(size_t i) {
  return {slots_[i].rng, static_cast<int64_t>(i), evaluation_,
          evaluation_ ? 1 : progress_.fraction};
}

void EnvBatch::reset_rows(std::span<const bool> mask) {
  for (size_t i = 0; remake_ && i < slots_.size(); ++i) {
    const bool is_current = slots_[i].env && slots_[i].settings == progress_.settings;
    if (mask[i] && !is_current) make_anew(i, progress_.settings);
  }
  const auto reset_one = [&](size_t i) {
    if (!mask[i]) return;
    Slot& slot = slots_[i];
    slot.log.begin_episode();
    EnvOutput out(columns_, i, slot.log.target());
    detail::annotate_errors("Environment", i, [&] { slot.env->reset(input_for(i), out); });
    slot.log.settle();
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
  EnvOutput out(columns_, i, slot.log.target());
  if (spec().action.kind() == Spec::Kind::kComposite) {
    const std::vector<bool>& whole = spec().action.whole();
    slot.as_integers.resize(whole.size());
    for (size_t a = 0; a < whole.size(); ++a)
      slot.as_integers[a] = whole[a] ? std::llrint(reinterpret_cast<const float*>(action)[a]) : 0;
  }
  const StepInput in{input_for(i), {spec().action, action, slot.as_integers.data()}};
  detail::annotate_errors("Environment", i, [&] { slot.env->step(in, out); });
  slot.log.settle();

  all.reward[i] = all.raw_reward[i] = static_cast<float>(out.reward);
  all.terminated[i] = out.terminated;
  all.truncated[i] = ++slot.steps == slot.limit || out.truncated;
  all.discard[i] = out.discard;
  if (out.discard) void_row(i);
  if (!all.terminated[i] && !all.truncated[i]) return;
  slot.steps = -1;
  if (!out.discard) slot.log.end_episode();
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

void EnvBatch::set_evaluation(bool evaluation) {
  evaluation_ = evaluation;
  for (Slot& slot : slots_) slot.log.keep_episodes(evaluation);
}

Metrics EnvBatch::take_metrics() {
  detail::MetricTotals totals;
  for (Slot& slot : slots_) detail::add_totals(totals, slot.log.take_totals());
  return detail::metric_means(totals);
}

Metrics EnvBatch::logged_counts() {
  Metrics counts;
  for (const Slot& slot : slots_) {
    for (const auto& [name, total] : slot.log.totals()) counts[name] += total.count;
  }
  return counts;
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

State::Custom EnvBatch::state_with_settings(size_t i) {
  const auto save = [this, i] {
    State state;
    for (auto& [name, value] : slots_[i].settings) state.add("settings." + name, value);
    if (auto* own = dynamic_cast<Stateful*>(slots_[i].env.get())) state.add("state", *own);
    return state.tensors();
  };
  const auto prepare = [this, i](NamedTensors saved) -> std::function<void()> {
    Metrics settings = slots_[i].settings;
    for (auto& [name, value] : settings) {
      const auto entry = saved.extract("settings." + name);
      TORCH_CHECK_VALUE(entry, "The saved environments had no curriculum for \"", name, "\".");
      value = entry.mapped().item<double>();
    }
    return [this, i, settings, saved] {
      const int64_t steps = slots_[i].steps;
      make_anew(i, settings);
      slots_[i].steps = steps;
      State state;
      if (auto* own = dynamic_cast<Stateful*>(slots_[i].env.get())) state.add("state", *own);
      state.load(saved);
    };
  };
  return {save, prepare};
}

void EnvBatch::expose(State& state) {
  HostEnvs::expose(state);
  for (size_t i = 0; i < slots_.size(); ++i) {
    const std::string name = std::to_string(i);
    state.add(name + ".rng", slots_[i].rng);
    state.add(name + ".steps", slots_[i].steps);
    if (remake_) {
      state.add_custom(name + ".env", state_with_settings(i));
    } else if (auto* own = dynamic_cast<Stateful*>(slots_[i].env.get())) {
      state.add(name + ".env", *own);
    }
  }
}

}  // namespace wick
