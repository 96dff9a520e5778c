#include <wick/trainers/off_policy.h>

#include <wick/core/checks.h>

#include <wick/core/detail/action_parts.h>
#include <wick/core/detail/file_format.h>
#include <wick/modules/exploration.h>
#include <wick/objectives/td_loss.h>
#include <wick/replay/detail/images.h>
#include <wick/trainers/detail/step_bytes.h>

#include <cmath>

namespace wick {
namespace {

ReplayOptions replay_for(ReplayOptions replay, const LossModule& loss, const EnvSpec& spec,
                         torch::Device device, uint64_t seed) {
  for (const auto& [key, leaf] : spec.observation) {
    if (detail::is_image(leaf) && std::ranges::count(replay.image_keys, key) == 0)
      replay.image_keys.push_back(key);
  }
  replay.seed = seed;
  if (!replay.device) replay.device = device;
  if (std::ranges::count(loss.coefficient_names(), "gamma") > 0)
    replay.gamma = loss.coefficient("gamma").item<double>();
  return replay;
}

}  // namespace

OffPolicyTrainer::OffPolicyTrainer(Environments envs, Agent agent, const OffPolicyOptions& options,
                                   RunOptions run)
    : Trainer(std::move(envs), std::move(agent), std::move(run), options.steps),
      pace_(options),
      replay_(fitted(replay_for(options.replay, *this->agent().loss, this->spec(), loss_device(),
                                ranks().own_seed(this->options().seed)))),
      remembers_(!this->agent().policy->state_spec().empty()),
      takes_root_(options.priority == Priority::kAbsolute &&
                  this->agent().loss->squares_td_error()),
      learning_starts_(options.offline ? 0 : options.warmup_frames) {
  TORCH_CHECK_VALUE(
      options.warmup_frames >= 0 && options.updates_per_frame > 0 && options.batch_size > 0,
      "updates_per_frame and batch_size must be positive, and warmup_frames cannot be negative.");
  TORCH_CHECK_VALUE(!options.beta_schedule || options.replay.priority,
                    "beta_schedule needs prioritized replay.");
  TORCH_CHECK_VALUE(
      options.replay.n_step == 1 || !this->options().learner.schedules.contains("gamma"),
      "gamma cannot have a schedule with n-step returns, whose rewards the buffer discounts.");
  TORCH_CHECK_VALUE(!remembers_ || (options.sequence_length > 0 && options.replay.n_step == 1),
                    "A recurrent policy needs a positive sequence_length, and an n_step of 1.");
  const EnvSpec& spec = this->spec();

  for (const auto& [key, leaf] : spec.observation)
    std::ranges::copy(leaf.starts(), std::back_inserter(starts_));
  std::ranges::copy(spec.action.starts(), std::back_inserter(starts_));

  const Key& action = this->agent().policy->action_key();
  const Key& mask = this->agent().policy->mask_key();
  random_ = std::make_shared<RandomPolicy>(spec.action, ActorKeys{.action = action, .mask = mask});
  // What a policy records besides its action would be stale, and the random one records nothing.
  stored_ = spec.observation.keys();
  stored_.insert(stored_.end(), {"is_init", action});
  for (const Key& key : spec.observation.keys()) stored_.push_back(Key("next") / key);
  stored_.insert(stored_.end(), {"next.reward", "next.terminated", "next.truncated", "next.done"});
  std::ranges::copy(this->agent().policy->state_spec().keys(), std::back_inserter(stored_));
}

ReplayOptions OffPolicyTrainer::fitted(ReplayOptions replay) const {
  constexpr double kPriorityBytes = 4 * sizeof(double);  // A sum and a minimum, in two trees.
  const bool on_host = replay.device->get().is_cpu() || !replay.image_keys.empty();
  const double stored = (on_host ? detail::step_bytes(spec(), replay.image_keys) : 0) +
                        (replay.priority ? kPriorityBytes : 0);
  check_memory({{stored * static_cast<double>(replay.capacity),
                 c10::str("a replay capacity of ", replay.capacity), "capacity"},
                {detail::step_bytes(spec()) * static_cast<double>(pace_.batch_size),
                 c10::str("a batch_size of ", pace_.batch_size), "batch_size"}});
  return replay;
}

void OffPolicyTrainer::check_starts(const std::filesystem::path& path,
                                    const TensorDict& saved) const {
  if (starts_.empty()) return;
  // A trainer writes its starts, unless all are 0. Of any other file, only the values can tell.
  const NamedTensors file = detail::kReplayFormat.load(path).tensors;
  const torch::Tensor own = torch::tensor(starts_, torch::kLong);
  const auto found = file.find("starts");
  const torch::Tensor theirs = found != file.end()    ? found->second
                               : file.contains("rng") ? torch::zeros_like(own)
                                                      : own;
  TORCH_CHECK_VALUE(theirs.scalar_type() == torch::kLong && theirs.equal(own), path.string(),
                    " counts its choices from other starts than this environment's, ",
                    c10::IntArrayRef(starts_), ". Use the edition of the run that saved it.");
  CompositeSpec with_action = spec().observation;
  for (const auto& [key, leaf] : with_action.set(agent().policy->action_key(), spec().action)) {
    if (!leaf.is_discrete() || !detail::has_start(leaf.starts()) || saved.numel() == 0) continue;
    const auto [lowest, highest] = saved.at(key).aminmax(0);
    TORCH_CHECK_VALUE(leaf.contains(lowest) && leaf.contains(highest), path.string(),
                      " does not fit this environment: its \"", key, "\" has values outside ", leaf,
                      ".");
  }
}

void OffPolicyTrainer::load_replay(const std::filesystem::path& path) {
  const TensorDict saved = ReplayBuffer::peek(path);
  const EnvSpec& spec = this->spec();
  const auto check = [&](const Key& key, c10::IntArrayRef shape, torch::Dtype dtype) {
    const torch::Tensor* leaf = saved.find(key);
    TORCH_CHECK_VALUE(leaf && leaf->sizes().slice(1) == shape && leaf->scalar_type() == dtype,
                      path.string(), " does not fit this environment: each step needs \"", key,
                      "\" as ", dtype, " ", shape, ", and it has ",
                      leaf ? c10::str(leaf->dtype(), " ", leaf->sizes().slice(1))
                           : c10::str("only ", saved.keys()),
                      ".");
  };
  for (const auto& [key, leaf] : spec.observation) {
    check(key, leaf.shape(), leaf.dtype());
    check(Key("next") / key, leaf.shape(), leaf.dtype());
  }
  const int64_t flat = spec.action.numel();
  check(agent().policy->action_key(),
        spec.action.is_discrete() ? spec.action.shape() : c10::IntArrayRef(flat),
        spec.action.dtype());
  check_starts(path, saved);
  TORCH_CHECK_VALUE(pace_.offline || std::ranges::is_permutation(stored_, saved.keys()),
                    path.string(), " holds ", saved.keys(),
                    ", and the steps that this run will add to them have ", stored_,
                    ". Save just those keys.");
  TORCH_CHECK_VALUE(saved.numel() <= pace_.replay.capacity, path.string(), " has ", saved.numel(),
                    " steps, and the replay capacity of ", pace_.replay.capacity,
                    " would drop some. Raise it.");
  const int64_t first = replay_.written();
  replay_.extend_from(path);

  if (frames() > 0 || normalizers().empty()) return;
  constexpr int64_t kPiece = 1024;
  for (int64_t start = first; start < replay_.written(); start += kPiece) {
    std::vector<int64_t> slots;
    for (int64_t step = start; step < std::min(start + kPiece, replay_.written()); ++step)
      slots.push_back(step % pace_.replay.capacity);
    // Every rank reads the same file, so its steps must not be counted once for each.
    detail::alone([&] { normalizers().update(replay_.steps(slots)); });
  }
}

bool OffPolicyTrainer::refill_replay() {
  replay_.seed(derive_seed(ranks().own_seed(options().seed), "refill",
                           frames()));  // Or the first draws would repeat.
  if (!pace_.offline) {
    learning_starts_ = frames() + pace_.warmup_frames;
    earlier_updates_ = learner().updates();
  }
  return true;
}

std::shared_ptr<Policy> OffPolicyTrainer::collecting_policy() const {
  return frames() < pace_.warmup_frames ? random_ : agent().acting();
}

void OffPolicyTrainer::gather() {
  if (pace_.offline) {
    TORCH_CHECK_VALUE(
        replay_.size() > 0,
        "The replay buffer is empty, and an offline run collects nothing. Call load_replay first.");
    return skip_frames(std::min(pace_.steps * ranks().size(), options().total_frames - frames()));
  }

  const TensorDict& batch = collect();
  if (batch.empty()) return;
  TensorDict steps = batch.select(stored_);
  if (const torch::Tensor* discarded = batch.find("discarded")) steps.set("discarded", *discarded);
  replay_.extend(steps);
  normalizers().update(batch);
}

TensorDict OffPolicyTrainer::sample() {
  if (!remembers_) return replay_.sample(pace_.batch_size);
  const int64_t length = pace_.sequence_length;
  return replay_.sample_sequences(std::max<int64_t>(pace_.batch_size / length, 1), length);
}

void OffPolicyTrainer::iterate() {
  gather();
  if (pace_.beta_schedule) replay_.set_beta((*pace_.beta_schedule)(frames()));
  // The small addition keeps 30 · 0.1 from rounding down to 2.
  const double due = std::floor(static_cast<double>(frames() - learning_starts_) *
                                    pace_.updates_per_frame / ranks().size() +
                                1e-6);
  if (ranks().any(replay_.size() == 0)) return;
  const torch::Device device = loss_device();
  while (static_cast<double>(learner().updates() - earlier_updates_) < due) {
    TensorDict sample = this->sample();
    if (sample.begin()->value.device() != device) sample = sample.to(device);
    if (agent().hooks.before_estimate) agent().hooks.before_estimate(sample);
    const TensorDict terms = learn(sample);
    if (!pace_.replay.priority) continue;
    const torch::Tensor& error = required(terms, "td_error", "a loss that reports it");
    replay_.update_priorities(takes_root_ ? error.sqrt() : error);
  }
}

std::string OffPolicyTrainer::pace_text() const {
  return c10::str(pace_.updates_per_frame, " updates of ", pace_.batch_size,
                  " steps a frame after ", pace_.warmup_frames);
}

void OffPolicyTrainer::expose(State& state) {
  Trainer::expose(state);
  state.add("learning_starts", learning_starts_);
  state.add("earlier_updates", earlier_updates_);
  state.add("replay", replay_);
  if (detail::has_start(starts_)) state.add("replay.starts", starts_);
}

}  // namespace wick
