#include <wick/collectors/detail/recorder.h>
#include <wick/core/checks.h>

#include <wick/collectors/detail/acting.h>
#include <wick/core/detail/host.h>
#include <wick/kernels/elementwise.h>

namespace wick::detail {
namespace {

void check_distinct(c10::IntArrayRef ids) {
  std::vector<int64_t> sorted = ids.vec();
  std::ranges::sort(sorted);
  const auto twice = std::ranges::adjacent_find(sorted);
  TORCH_CHECK_VALUE(twice == sorted.end(), "Agent ", *twice,
                    " is named twice in one call. Name it once.");
}

void check_finite_rows(c10::IntArrayRef ids, const Key& key, const torch::Tensor& rows,
                       const char* advice) {
  if (!rows.is_floating_point() || (is_plain_float(rows) && kernels::all_finite(elements(rows))))
    return;
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    TORCH_CHECK_VALUE(rows[i].isfinite().all().item<bool>(), "\"", key,
                      "\" is not finite for agent ", ids[i], ". ", advice);
  }
}

constexpr const char* kFixSimulator = "Fix the simulator, or discard such episodes.";

}  // namespace

Recorder::Recorder(EnvSpec spec, std::shared_ptr<Policy> greedy, const RecorderOptions& options)
    : spec_(std::move(spec)),
      options_(options),
      learnt_(std::move(greedy)),
      trajectories_(spec_.observation.keys(), options.min_length),
      memories_(options.state),
      rng_(options.seed, "exploration") {
  check_observation_names(spec_);
}

TensorDict Recorder::own_inputs(c10::IntArrayRef ids, const TensorDict& inputs) const {
  TensorDict own({}, {std::ssize(ids)});
  for (const auto& [key, leaf] : spec_.observation) {
    const torch::Tensor* given = inputs.find(key);
    TORCH_CHECK_VALUE(given, "The inputs have ", inputs.keys(), ", and the spec also needs \"", key,
                      "\".");
    const c10::DimVector shape = join_sizes(std::ssize(ids), leaf.shape());
    const bool same_kind = given->scalar_type() == leaf.dtype() ||
                           (given->is_floating_point() && c10::isFloatingType(leaf.dtype()));
    TORCH_CHECK_VALUE(same_kind && given->sizes() == c10::IntArrayRef(shape), "For ", ids.size(),
                      " ids, \"", key, "\" must be ", leaf.dtype(), " ", c10::IntArrayRef(shape),
                      ", found ", given->dtype(), " ", given->sizes(),
                      ". Give one row for each id.");
    own.set(key, host_empty(shape, leaf.dtype()).copy_(given->detach()));
  }
  return own;
}

torch::Tensor Recorder::for_simulator(const torch::Tensor& action, int64_t count) const {
  const Spec& spec = spec_.action;
  TORCH_CHECK_VALUE(action.numel() == count * spec.numel(), "The policy gave actions of shape ",
                    action.sizes(), ", and ", count, " agents need ", spec, " each.");
  torch::Tensor copy = host_empty(join_sizes(count, spec.shape()), spec.dtype());
  copy.copy_(action.reshape(copy.sizes()));
  if (!spec.whole().empty() && is_plain_float(copy)) spec.round(elements(copy));
  if (spec.low().empty()) return copy;
  const auto bound = [&](const std::vector<float>& side) {
    return at::tensor(side).view(spec.shape());
  };
  return copy.clamp_(bound(spec.low()), bound(spec.high()));
}

torch::Tensor Recorder::act(c10::IntArrayRef ids, const TensorDict& inputs, bool frozen) {
  const int64_t count = std::ssize(ids);
  if (count == 0) return host_empty(join_sizes(count, spec_.action.shape()), spec_.action.dtype());
  check_distinct(ids);
  const torch::NoGradGuard no_grad;
  TensorDict step = own_inputs(ids, inputs);
  for (const auto& [key, leaf] : step) check_finite_rows(ids, key, leaf, kFixSimulator);
  const std::scoped_lock lock(mutex_);
  const torch::Tensor is_init = host_empty({count, 1}, torch::kBool);
  std::ranges::transform(ids, elements<bool>(is_init).begin(),
                         [&](int64_t id) { return !trajectories_.is_under_way(id); });
  step.set("is_init", is_init).update(memories_.of(ids));

  PolicyRunner& runner = frozen ? *greedy_ : *explorer_;
  Policy& policy = runner.policy();
  policy.set_frames(frames_ * ranks_);
  const TensorDict beside = step.to(device_of(policy, torch::kCPU));
  step.update(
      download_with_flags(runner.decide(beside, frozen ? nullptr : &rng_, /*any_rows=*/true)));
  raise_faults();
  const torch::Tensor& action = required(step, policy.action_key(), "a policy that sets it");
  const torch::Tensor result = for_simulator(action, count);
  check_finite_rows(ids, "action", action, "The policy has diverged: try a lower learning rate.");

  memories_.set(ids, next_state(step, memories_.spec()));
  const auto shared = std::make_shared<const TensorDict>(std::move(step));
  const bool has_room = trajectories_.waiting() < options_.max_waiting.value_or(INT64_MAX);
  if (!frozen && !has_room) skipped_ += count;
  for (int64_t i = 0; i < count; ++i)
    trajectories_.decide(ids[i], {shared, i}, !frozen, !frozen && has_room);
  return result;
}

void Recorder::observe(c10::IntArrayRef ids, c10::ArrayRef<Outcome> outcomes,
                       const TensorDict& last_inputs) {
  TORCH_CHECK_VALUE(ids.size() == outcomes.size(), "There are ", ids.size(), " ids and ",
                    outcomes.size(), " outcomes. Give one for each.");
  check_distinct(ids);
  std::shared_ptr<const TensorDict> last;
  if (!last_inputs.empty()) last = std::make_shared<const TensorDict>(own_inputs(ids, last_inputs));
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (outcomes[i].discard) continue;
    TORCH_CHECK_VALUE(std::isfinite(static_cast<float>(outcomes[i].reward)), "The reward of agent ",
                      ids[i], " is ", outcomes[i].reward, ". ", kFixSimulator);
    if (!last || !(outcomes[i].terminated || outcomes[i].truncated)) continue;
    for (const auto& [key, leaf] : *last)
      check_finite_rows(ids.slice(i, 1), key, leaf.narrow(0, i, 1), kFixSimulator);
  }
  const std::scoped_lock lock(mutex_);
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    trajectories_.observe(ids[i], outcomes[i], {last, i});
    if (!trajectories_.is_under_way(ids[i])) memories_.forget(ids[i]);
  }
}

void Recorder::collect_into(TensorDict& batch, std::optional<int64_t> /*steps*/) {
  const std::scoped_lock lock(mutex_);
  // An episode that is discarded just as a background round starts can leave nothing.
  batch = trajectories_.waiting() > 0 ? trajectories_.take_steps() : TensorDict({}, {1, 0});
  // Ranks must agree on the frames, so each counts the mean.
  std::array<double, 1> total = {static_cast<double>(batch.numel())};
  communicator().sum(total);
  frames_ += std::llround(total[0] / ranks_);
}

bool Recorder::is_under_way(int64_t id) const {
  const std::scoped_lock lock(mutex_);
  return trajectories_.is_under_way(id);
}

int64_t Recorder::waiting() const {
  const std::scoped_lock lock(mutex_);
  return trajectories_.waiting();
}

int64_t Recorder::skipped() const {
  const std::scoped_lock lock(mutex_);
  return skipped_;
}

void Recorder::set_frames(int64_t frames) {
  const std::scoped_lock lock(mutex_);
  frames_ = frames;
}

int64_t Recorder::frames() const {
  const std::scoped_lock lock(mutex_);
  return frames_;
}

std::vector<Episode> Recorder::take_episodes() {
  const std::scoped_lock lock(mutex_);
  return trajectories_.take_episodes();
}

void Recorder::set_policy(std::shared_ptr<Policy> policy) {
  if (policy == given_ && !options_.max_waiting) return;
  if (policy == given_ && graph::ModuleTree(*policy).why_uncompiled().empty()) {
    // The copies stay, and so do their plans. An uncompiled policy is cloned anew.
    const NamedTensors explorer = state_dict(*policy), greedy = state_dict(*learnt_);
    const std::scoped_lock lock(mutex_);
    load_state_dict(explorer_->policy(), explorer);
    load_state_dict(greedy_->policy(), greedy);
    return;
  }
  given_ = std::move(policy);
  Cloner cloner;
  const auto runner_of = [&](const std::shared_ptr<Policy>& acting) {
    return std::make_unique<PolicyRunner>(options_.max_waiting ? cloner(acting) : acting);
  };
  std::unique_ptr<PolicyRunner> greedy = runner_of(learnt_), explorer = runner_of(given_);
  const std::scoped_lock lock(mutex_);
  explorer_.swap(explorer);
  greedy_.swap(greedy);
}

std::string Recorder::policy_shortfall() const {
  const std::scoped_lock lock(mutex_);
  return explorer_ ? explorer_->compiler().shortfall() : "";
}

void Recorder::restart() {
  const std::scoped_lock lock(mutex_);
  trajectories_.abandon();
  memories_.forget_all();
}

State Recorder::variables() {
  State state;
  state.add("rng", rng_);
  state.add("frames", frames_);
  state.add("trajectories", trajectories_);
  state.add("memories", memories_);
  return state;
}

// A checkpoint may be taken while the simulator acts, so it gets copies that are made at one
// moment.
void Recorder::expose(State& state) {
  const auto save = [this] {
    const std::scoped_lock lock(mutex_);
    return variables().tensors();
  };
  const auto prepare = [this](const NamedTensors& saved) -> std::function<void()> {
    Recorder(spec_, learnt_, options_).variables().load(saved);  // It throws unless they fit.
    return [this, saved] { variables().load(saved); };
  };
  state.add_custom("", {save, prepare});
}

}  // namespace wick::detail
