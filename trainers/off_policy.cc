#include <wick/trainers/off_policy.h>

#include <wick/core/checks.h>

#include <wick/core/detail/action_parts.h>
#include <wick/graph/detail/compiler.h>
#include <wick/modules/detail/stages.h>
#include <wick/modules/recurrent.h>
#include <wick/replay/detail/images.h>
#include <wick/replay/detail/replay_file_checks.h>
#include <wick/trainers/detail/step_bytes.h>

#include <cmath>

namespace wick {
namespace {

ReplayOptions replay_for(ReplayOptions replay, const LossModule& loss, const EnvSpec& spec,
                         torch::Device device, uint64_t seed) {
  detail::add_image_keys(spec.observation, replay.image_keys);
  replay.seed = seed;
  if (!replay.device) replay.device = device;
  if (std::ranges::count(loss.coefficient_names(), "gamma") > 0)
    replay.gamma = loss.coefficient("gamma").item<double>();
  return replay;
}

LoopOptions off_policy_loop(const OffPolicyOptions& options) {
  return {.steps = options.steps,
          .warmup_frames = options.warmup_frames,
          .updates_normalizers = false,
          .description = c10::str(options.updates_per_frame, " updates of ", options.batch_size,
                                  " steps a frame"),
          .name = "off-policy",
          .moves_batches = false};
}

/// Whether the loss says that it reads nothing of what followed each step.
bool reads_no_outcomes(const LossModule& loss) {
  const Keys read = loss.in_keys();
  return !read.empty() && std::ranges::none_of(read, [](const Key& key) {
    return key == "next" || key.is_under("next");
  });
}

void check_second_replay(SecondReplay second, const ReplayOptions& first) {
  TORCH_CHECK_VALUE(second.buffer, "second_replay needs a buffer.");
  check_fields({{"second_replay.share", second.share, kFraction, ""}});
  const ReplayOptions& own = second.buffer->options();
  TORCH_CHECK_VALUE(own.n_step == 1 || std::abs(own.gamma - first.gamma) < 1e-6,
                    "The second replay buffer discounts its n-step returns by ", own.gamma,
                    ", and the loss by ", first.gamma, ". Give it the loss's gamma.");
}

/// The rows of both samples. Where only one has weights or n-step lengths, the other's are 1.
TensorDict joined_samples(TensorDict first, TensorDict second, const ReplayKeys& keys) {
  second = second.to(first.begin()->value.device());
  const auto fill_from = [](const TensorDict& from, TensorDict& to, const Key& key) {
    if (!from.contains(key) || to.contains(key)) return;
    std::vector<int64_t> sizes = from.at(key).sizes().vec();
    sizes[0] = to.batch_size()[0];
    to.set(key, from.at(key).new_ones(sizes));
  };
  for (const Key& key : {keys.weight, keys.steps}) {
    fill_from(first, second, key);
    fill_from(second, first, key);
  }
  for (const Key& key : first.keys()) {
    TORCH_CHECK_VALUE(second.contains(key), "The second replay buffer lacks \"", key,
                      "\". Store all of ", first.keys(), " in it.");
  }
  return cat({first, second.select(first.keys())});
}

}  // namespace

Keys transition_keys(const EnvSpec& spec, const Policy& policy) {
  Keys keys = spec.observation.keys();
  keys.insert(keys.end(), {"is_init", policy.action_key()});
  for (const Key& key : spec.observation.keys()) keys.push_back(Key("next") / key);
  keys.insert(keys.end(), {"next.reward", "next.terminated", "next.truncated", "next.done"});
  std::ranges::copy(policy.state_spec().keys(), std::back_inserter(keys));
  return keys;
}

OffPolicyTrainer::OffPolicyTrainer(Environments envs, Agent agent, const OffPolicyOptions& options,
                                   RunOptions run)
    : Trainer(std::move(envs), std::move(agent), off_policy_loop(checked(options)), std::move(run)),
      loop_(options),
      replay_(fitted(replay_for(options.replay, *this->agent().loss, this->spec(), loss_device(),
                                ranks().own_seed(this->options().seed)))),
      stored_(transition_keys(spec(), *this->agent().policy)),
      starts_(detail::choice_starts(spec())),
      memory_(this->agent().memory_spec()),
      takes_root_(options.priority == Priority::kAbsolute &&
                  this->agent().loss->squares_td_error()),
      only_imitates_(options.offline && reads_no_outcomes(*this->agent().loss)),
      learning_starts_(options.offline ? 0 : options.warmup_frames) {
  if (options.second_replay) check_second_replay(*options.second_replay, replay_.options());
  const int64_t n_step =
      std::max(options.replay.n_step,
               options.second_replay ? options.second_replay->buffer->options().n_step : 1);
  TORCH_CHECK_VALUE(!options.beta_schedule || replay_.has_priorities(),
                    "beta_schedule needs prioritized replay.");
  TORCH_CHECK_VALUE(
      n_step == 1 || !this->options().learner.schedules.contains("gamma"),
      "gamma cannot have a schedule with n-step returns, whose rewards the buffer discounts.");
  TORCH_CHECK_VALUE(memory_.empty() || options.sequence_length > 0,
                    "A recurrent policy needs a positive sequence_length.");
  TORCH_CHECK_VALUE(!memory_.empty() || options.burn_in == 0,
                    "burn_in needs a recurrent network. Add one, or remove burn_in.");
  if (options.burn_in > 0)
    burn_in_plans_ = std::make_shared<detail::graph::Compiler>(*this->agent().acting());
  const SamplerUse use{spec(), envs_to_ask(), n_step,
                       memory_.empty() ? 1 : options.burn_in + options.sequence_length,
                       [this](const std::string& line) { note(line); }};
  if (options.replay.sampler) options.replay.sampler->set_use(use);
  if (options.second_replay) {
    const ReplayBuffer& second = *options.second_replay->buffer;
    if (second.options().sampler) second.options().sampler->set_use(use);
    add_to_statistics(second, second.written() - second.size());
  }
  for (const Keys& keys : {memory_.keys(), options.extra_keys}) {
    for (const Key& key : keys) {
      if (std::ranges::count(stored_, key) == 0) stored_.push_back(key);
    }
  }
}

ReplayOptions OffPolicyTrainer::fitted(ReplayOptions replay) const {
  constexpr double kPriorityBytes = 4 * sizeof(double);  // A sum and a minimum, in two trees.
  const bool on_host = replay.device->get().is_cpu() || !replay.image_keys.empty();
  const double stored = (on_host ? detail::step_bytes(spec(), replay.image_keys) : 0) +
                        (replay.priority ? kPriorityBytes : 0);
  check_memory({{stored * static_cast<double>(replay.capacity),
                 c10::str("a replay capacity of ", replay.capacity), "capacity"},
                {detail::step_bytes(spec()) * static_cast<double>(loop_.batch_size),
                 c10::str("a batch_size of ", loop_.batch_size), "batch_size"}});
  return replay;
}

std::vector<std::string> OffPolicyTrainer::load_replay(const DataSet& data) {
  StepLayout layout{spec(), agent().policy->action_key()};
  if (loop_.offline) {
    layout.outcomes = !only_imitates_;
  } else if (data.is_replay_file()) {
    const TensorDict saved = ReplayBuffer::peek(data.path());
    detail::check_replay_fits(data.path(), saved, spec(), layout.action);
    TORCH_CHECK_VALUE(std::ranges::is_permutation(stored_, saved.keys()), data.path().string(),
                      " holds ", saved.keys(),
                      ", and the steps that this run will add to them have ", stored_,
                      ". Save just those keys.");
  } else {
    TORCH_CHECK_VALUE(loop_.extra_keys.empty(), "This run stores ", loop_.extra_keys,
                      " with each step, which those of ", data.path().string(), " would lack.");
    layout.zeros = memory_;
  }
  const int64_t first = replay_.written();
  std::vector<std::string> notes = data.add_to(replay_, layout);
  add_to_statistics(replay_, first);
  return notes;
}

void OffPolicyTrainer::add_to_statistics(const ReplayBuffer& buffer, int64_t first) const {
  if (frames() > 0 || !has_normalizers()) return;
  constexpr int64_t kPiece = 1024;
  for (int64_t start = first; start < buffer.written(); start += kPiece) {
    std::vector<int64_t> slots;
    for (int64_t step = start; step < std::min(start + kPiece, buffer.written()); ++step)
      slots.push_back(step % buffer.options().capacity);
    // Every rank reads the same file, so its steps must not be counted once for each.
    detail::alone([&] { update_normalizers(buffer.steps(slots)); });
  }
}

void OffPolicyTrainer::refill_replay() {
  replay_.seed(derive_seed(ranks().own_seed(options().seed), "refill",
                           frames()));  // Or the first draws would repeat.
  if (!loop_.offline) {
    learning_starts_ = frames() + loop_.warmup_frames;
    earlier_updates_ = learner().updates();
  }
}

void OffPolicyTrainer::gather() {
  if (loop_.offline) {
    TORCH_CHECK_VALUE(
        replay_.size() > 0,
        "The replay buffer is empty, and an offline run collects nothing. Call load_replay first.");
    return count_frames(std::min(loop_.steps * ranks().size(), options().total_frames - frames()));
  }

  const TensorDict& batch = collect();
  if (batch.empty()) return;
  for (const Key& key : loop_.extra_keys) {
    TORCH_CHECK_VALUE(batch.contains(key), "extra_keys has \"", key, "\", and the batch has only ",
                      batch.keys(),
                      ". Add it in a hook's after_collect. If the policy returns it, "
                      "set warmup_frames to 0, since random actions come with nothing else.");
  }
  TensorDict steps = batch.select(stored_);
  if (const torch::Tensor* discarded = batch.find("discarded")) steps.set("discarded", *discarded);
  replay_.extend(steps);
  update_normalizers(batch);
}

int64_t OffPolicyTrainer::updates_due() {
  const double each_rank =
      static_cast<double>(frames() - learning_starts_) * loop_.updates_per_frame / ranks().size();
  // The small addition keeps 30 · 0.1 from rounding down to 2.
  const auto total = static_cast<int64_t>(std::floor(std::min(each_rank + 1e-6, 1e18)));
  return total - (learner().updates() - earlier_updates_);
}

TensorDict OffPolicyTrainer::draw(ReplayBuffer& buffer, int64_t rows) const {
  if (memory_.empty()) return buffer.sample(rows);
  TensorDict sequences = buffer.sample_sequences(rows, loop_.burn_in + loop_.sequence_length);
  // Steps that another agent took have no state of these networks.
  for (const auto& [key, spec] : memory_) {
    const torch::Tensor* stored = only_imitates_ ? nullptr : sequences.find(key);
    if (stored && stored->sizes().slice(2) == spec.shape()) continue;
    const DeviceScope beside_steps(buffer.storage().device());
    sequences.set(key, spec.zero(sequences.batch_size()));
  }
  return sequences;
}

TensorDict OffPolicyTrainer::burnt_in(const TensorDict& sample) const {
  if (!burn_in_plans_) return sample;
  Policy& acting = *agent().acting();
  const auto states = [&](const TensorDict& sequences) {
    const EvalScope as_collected(acting);
    return burn_in(sequences, loop_.burn_in, detail::networks_with_memory(acting))
        .select(memory_.keys());
  };
  const torch::NoGradGuard no_grad;
  using at::indexing::Slice;
  return sample.index({Slice(), Slice(loop_.burn_in)})
      .update(burn_in_plans_->call({sample, states}, [&] { return states(sample); }));
}

AfterUpdate OffPolicyTrainer::update() {
  const int64_t rows = !memory_.empty()
                           ? std::max<int64_t>(loop_.batch_size / loop_.sequence_length, 1)
                           : loop_.batch_size;
  ReplayBuffer* second = loop_.second_replay ? loop_.second_replay->buffer.get() : nullptr;
  const int64_t second_rows =
      second && second->size() > 0
          ? std::llround(loop_.second_replay->share * static_cast<double>(rows))
          : 0;
  const int64_t own_rows = rows - second_rows;

  TensorDict sample = own_rows > 0 ? draw(replay_, own_rows) : draw(*second, rows);
  if (own_rows > 0 && second_rows > 0)
    sample = joined_samples(std::move(sample), draw(*second, second_rows), replay_.options().keys);
  // Copied, because a hook may draw from the buffers too.
  std::vector<int64_t> own_slots, second_slots;
  if (own_rows > 0 && replay_.has_priorities()) own_slots = replay_.sampled_slots();
  if (second_rows > 0 && second->has_priorities()) second_slots = second->sampled_slots();
  const Update result = learn(burnt_in(prepare(std::move(sample))));

  const auto reprioritize = [&](ReplayBuffer& buffer, std::span<const int64_t> slots,
                                int64_t first) {
    const int64_t count = std::ssize(slots);
    torch::Tensor error = required(result.terms, "td_error", "a loss that reports it");
    if (count < rows) error = error.narrow(0, first, count);
    if (takes_root_) error = error.sqrt();
    // A sequence's first step gets the mean of its errors.
    if (!memory_.empty()) error = error.abs().reshape({count, -1}).mean(1);
    buffer.update_priorities(slots, error);
  };
  if (!own_slots.empty()) reprioritize(replay_, own_slots, 0);
  if (!second_slots.empty()) reprioritize(*second, second_slots, own_rows);
  return result.next;
}

void OffPolicyTrainer::iterate() {
  gather();
  if (loop_.beta_schedule) replay_.set_beta((*loop_.beta_schedule)(frames()));
  if (ranks().any(replay_.size() == 0)) return;
  while (updates_due() > 0) {
    // Updates that a hook skips are not made up for later.
    if (update() != AfterUpdate::kGoOn) earlier_updates_ -= updates_due();
  }
}

void OffPolicyTrainer::expose(State& state) {
  Trainer::expose(state);
  state.add("learning_starts", learning_starts_);
  state.add("earlier_updates", earlier_updates_);
  state.add("replay", replay_);
  if (loop_.second_replay) state.add("second_replay", *loop_.second_replay->buffer);
  if (detail::has_start(starts_)) state.add("replay.starts", starts_);
}

}  // namespace wick
