#include <wick/replay/replay_buffer.h>

#include <wick/core/checks.h>
#include <wick/core/detail/file_format.h>
#include <wick/core/detail/host.h>

#include <algorithm>
#include <cmath>

namespace wick {
namespace {

/// A saved buffer, checked, on the very tensors that it was read from.
struct SavedSteps {
  explicit SavedSteps(const NamedTensors& saved)
      : ring(detail::Ring::view(saved)), frames(detail::FrameStore::view(saved, ring)) {}

  TensorDict outline() const {
    return ring.size() > 0 ? frames.outline(ring.storage()) : TensorDict({}, {0});
  }

  detail::Ring ring;
  detail::FrameStore frames;
};

NamedTensors save_steps(const detail::Ring& ring, const detail::FrameStore& frames) {
  NamedTensors saved = ring.save();
  saved.merge(frames.save());
  return saved;
}

}  // namespace

ReplayBuffer::ReplayBuffer(ReplayOptions options)
    : options_(std::move(options)),
      device_(options_.device ? options_.device->get() : default_device()),
      ring_(options_.capacity, options_.image_keys.empty() ? device_ : torch::Device(torch::kCPU)),
      frames_(options_.image_keys, options_.keys.next),
      rng_(options_.seed, "replay") {
  TORCH_CHECK_VALUE(options_.capacity > 0 && options_.n_step > 0,
                    "capacity and n_step must be positive, found ", options_.capacity, " and ",
                    options_.n_step, ".");
  TORCH_CHECK_VALUE(options_.gamma >= 0 && options_.gamma <= 1, "gamma must lie in [0, 1], found ",
                    options_.gamma, ".");
  if (!options_.priority) return;
  TORCH_CHECK_VALUE(options_.priority->alpha >= 0 && options_.priority->eps >= 0,
                    "alpha and eps cannot be negative.");
  set_beta(options_.priority->beta);
  tree_.emplace(options_.capacity);
}

void ReplayBuffer::set_beta(double beta) {
  TORCH_CHECK_VALUE(options_.priority && beta >= 0,
                    "beta is for prioritized replay, and cannot be negative.");
  options_.priority->beta = beta;
}

void ReplayBuffer::extend(const TensorDict& steps) {
  TORCH_CHECK_VALUE(steps.dim() == 1 || steps.dim() == 2,
                    "A replay buffer takes steps [envs, time] or [time], and ",
                    "the batch size is ", steps.batch_size(), ".");
  if (steps.dim() == 1) return extend(steps.reshape({1, steps.numel()}));
  for (const Key& key : {options_.keys.reward, options_.keys.done}) {
    if (options_.n_step > 1) per_step(steps, key, "the collector");
  }
  const int64_t before = written();
  if (steps.find("discarded")) {
    add_kept_steps(steps.exclude({"discarded"}), per_step(steps, "discarded", "the collector"));
  } else {
    write(steps);
  }
  prioritize_since(before);
}

void ReplayBuffer::write(const TensorDict& steps) {
  const Key &done = options_.keys.done, &is_init = options_.keys.is_init;
  if (frames_.empty()) {
    ring_.write(steps, done, is_init);
    return;
  }
  // Whatever the ring would refuse must be found before any frame goes in.
  frames_.check_layout(steps, ring_);
  for (const Key& flag : {done, is_init}) {
    if (steps.find(flag)) per_step(steps, flag, "the collector");
  }
  ring_.write(frames_.pack(steps, steps.batch_size()[0], ring_), done, is_init);
  frames_.release(ring_);
}

// The environments no longer line up, so each goes in on its own.
void ReplayBuffer::add_kept_steps(const TensorDict& steps, const torch::Tensor& discarded) {
  frames_.check_layout(steps, ring_);
  for (int64_t env = 0; env < steps.batch_size()[0]; ++env) {
    const TensorDict kept = steps[env][discarded[env].logical_not()];
    ring_.cut();
    write(kept.reshape({1, kept.numel()}));
  }
  ring_.cut();
}

void ReplayBuffer::prioritize_since(int64_t before) {
  if (!tree_) return;
  const double mass = std::pow(top_priority_ + options_.priority->eps, options_.priority->alpha);
  for (int64_t step = std::max(before, written() - size()); step < written(); ++step) {
    tree_->set(step % options_.capacity, mass);
  }
}

void ReplayBuffer::check_can_sample(int64_t count) const {
  TORCH_CHECK_VALUE(count > 0, "A sample needs a positive size, found ", count, ".");
  TORCH_CHECK_VALUE(size() > 0, "The replay buffer is empty. Extend it before drawing a batch.");
  TORCH_CHECK_VALUE(!tree_ || tree_->total() > 0,
                    "Every priority is 0, so nothing can be drawn. Set eps above 0.");
}

void ReplayBuffer::check_filled(int64_t slot) const {
  TORCH_CHECK_INDEX(slot >= 0 && slot < size(), "Slot ", slot, " is not among the ", size(),
                    " that are filled.");
}

TensorDict ReplayBuffer::unpacked(TensorDict stored) const {
  if (frames_.empty()) return stored;
  return frames_.unpack(std::move(stored)).to(device_);
}

TensorDict ReplayBuffer::steps() const {
  if (size() == 0) return TensorDict({}, {0});
  return unpacked(ring_.storage()[at::indexing::Slice(0, size())]);
}

TensorDict ReplayBuffer::steps(std::span<const int64_t> slots) const {
  for (const int64_t slot : slots) check_filled(slot);
  return size() == 0 ? steps() : unpacked(ring_.storage().take(slots));
}

size_t ReplayBuffer::bytes() const {
  return ring_.memory() + frames_.memory() + (tree_ ? tree_->memory() : 0);
}

int64_t ReplayBuffer::draw() {
  return tree_ ? tree_->find(rng_.uniform() * tree_->total()) : rng_.index(size());
}

TensorDict ReplayBuffer::sample(int64_t count) {
  check_can_sample(count);
  sampled_.resize(count);
  window_ = 1;
  for (int64_t& slot : sampled_) slot = draw();
  return with_weights(
      unpacked(options_.n_step > 1 ? n_step_transitions() : ring_.storage().take(sampled_)));
}

TensorDict ReplayBuffer::n_step_transitions() const {
  const ReplayKeys& keys = options_.keys;
  const int64_t count = std::ssize(sampled_), horizon = options_.n_step;
  const torch::Tensor discounts = detail::host_empty({count, horizon}, torch::kDouble);
  const torch::Tensor lengths = detail::host_empty({count, 1}, torch::kLong);
  const std::span<double> discount = detail::elements<double>(discounts);
  std::vector<int64_t> path(count * horizon), last(count);
  for (int64_t item = 0, i = 0; item < count; ++item) {
    int64_t slot = sampled_[item], length = 0;
    for (double factor = 1; i < (item + 1) * horizon; ++i, factor *= options_.gamma) {
      discount[i] = slot < 0 ? 0 : factor;
      if (slot >= 0) {
        last[item] = std::exchange(slot, ring_.successor(slot));
        ++length;
      }
      path[i] = last[item];
    }
    detail::elements<int64_t>(lengths)[item] = length;
  }

  const TensorDict& storage = ring_.storage();
  const torch::Tensor rewards =
      storage.select({keys.reward}).take(path).at(keys.reward).view({count, horizon});
  TORCH_CHECK_VALUE(rewards.is_floating_point(), "An n-step return needs floating rewards, found ",
                    rewards.dtype(), ".");
  Keys later = {keys.next, keys.done};
  TensorDict batch = storage.exclude(later).take(sampled_).update(storage.select(later).take(last));
  const torch::Tensor total =
      (rewards * discounts.to(rewards.scalar_type()).to(rewards.device())).sum(1);
  return batch.set(keys.reward, total.view_as(batch.at(keys.reward)))
      .set(keys.steps, lengths.to(rewards.device()));
}

TensorDict ReplayBuffer::sample_slices(int64_t count, int64_t length) {
  check_can_sample(count);
  TORCH_CHECK_VALUE(length > 0, "A slice needs a positive length, found ", length, ".");
  std::vector<int64_t> slots;
  const auto add_slice_from = [&](int64_t slot) {
    const size_t before = slots.size();
    for (; slot >= 0 && slots.size() < before + length; slot = ring_.successor(slot))
      slots.push_back(slot);
    if (slots.size() < before + length) slots.resize(before);
    return slots.size() > before;
  };
  // Drawing again after a miss ends only if some slice fits. The first few slots nearly always show
  // it.
  for (int64_t start = 0; probability(start) == 0 || !add_slice_from(start); ++start) {
    TORCH_CHECK_VALUE(start < size(), "No episode in the replay buffer has ", length,
                      " steps stored. Draw shorter slices.");
  }
  slots.clear();
  sampled_.clear();
  window_ = 1;
  while (std::ssize(sampled_) < count) {
    if (const int64_t slot = draw(); add_slice_from(slot)) sampled_.push_back(slot);
  }
  return with_weights(unpacked(ring_.storage().take(slots)).reshape({count, length}));
}

TensorDict ReplayBuffer::sample_sequences(int64_t count, int64_t length) {
  check_can_sample(count);
  TORCH_CHECK_VALUE(length > 0, "A sequence needs a positive length, found ", length, ".");
  TORCH_CHECK_VALUE(options_.n_step == 1, "Sequences have no n-step returns, and n_step is ",
                    options_.n_step, ". Set it to 1.");
  const torch::Tensor flags = detail::host_empty({count, length, 1}, torch::kBool);
  const std::span<bool> continues = detail::elements<bool>(flags);
  std::vector<int64_t> slots(continues.size());
  sampled_.resize(count);
  window_ = length;
  for (int64_t item = 0; item < count; ++item) {
    const int64_t first = item * length;
    slots[first] = sampled_[item] = draw();
    continues[first] = false;
    for (int64_t i = first + 1; i < first + length; ++i) {
      // Later draws ignore priorities, so that the first step's weight is the whole window's.
      const int64_t next = ring_.next_in_lane(slots[i - 1]);
      slots[i] = next >= 0 ? next : rng_.index(size());
      continues[i] = ring_.successor(slots[i - 1]) >= 0;
    }
  }
  TensorDict batch = unpacked(ring_.storage().take(slots)).reshape({count, length});
  batch.set(options_.keys.continues, flags.to(device_));
  return with_weights(std::move(batch));
}

TensorDict ReplayBuffer::with_weights(TensorDict batch) const {
  if (!tree_) return batch;
  const torch::Tensor weights = detail::host_empty(batch.batch_size());
  auto next = detail::elements(weights).begin();
  for (const int64_t slot : sampled_) {
    const double weight = std::pow(tree_->smallest() / tree_->mass(slot), options_.priority->beta);
    next = std::fill_n(next, batch.numel() / std::ssize(sampled_), static_cast<float>(weight));
  }
  const torch::Device device = batch.begin()->value.device();
  return batch.set(options_.keys.weight, device.is_cpu() ? weights : weights.to(device));
}

void ReplayBuffer::update_priorities(const torch::Tensor& td_error) {
  const int64_t count = std::ssize(sampled_);
  if (tree_ && window_ > 1 && td_error.numel() == count * window_ && td_error.size(0) == count) {
    const torch::Tensor sizes = td_error.detach().cpu().to(torch::kDouble).abs();
    update_priorities(sampled_, sizes.reshape({count, window_}).mean(1));
  } else {
    update_priorities(sampled_, td_error);
  }
}

void ReplayBuffer::update_priorities(std::span<const int64_t> slots,
                                     const torch::Tensor& td_error) {
  if (!tree_) return;
  TORCH_CHECK_VALUE(td_error.numel() == std::ssize(slots), "There are ", slots.size(),
                    " priorities to set, and td_error has shape ", td_error.sizes(), ".");
  const torch::Tensor host = td_error.detach().cpu().to(torch::kDouble).contiguous();
  const std::span<const double> errors = detail::elements<double>(host);
  for (size_t i = 0; i < slots.size(); ++i) {
    check_filled(slots[i]);
    TORCH_CHECK_VALUE(std::isfinite(errors[i]), "\"td_error\" is ", errors[i],
                      ", so it cannot be a priority. Try a lower learning rate.");
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    top_priority_ = std::max(top_priority_, std::abs(errors[i]));
    tree_->set(slots[i],
               std::pow(std::abs(errors[i]) + options_.priority->eps, options_.priority->alpha));
  }
}

double ReplayBuffer::probability(int64_t slot) const {
  if (slot < 0 || slot >= size()) return 0;
  return tree_ ? tree_->mass(slot) / tree_->total() : 1 / static_cast<double>(size());
}

void ReplayBuffer::save(const std::filesystem::path& path) const {
  const NamedTensors saved = save_steps(ring_, frames_);
  save_safetensors(path, {saved, detail::replay_metadata(saved)});
}

TensorDict ReplayBuffer::peek(const std::filesystem::path& path) {
  const NamedTensors saved = detail::kReplayFormat.load(path).tensors;
  const detail::ReadOnceScope once(saved);
  return SavedSteps(saved).outline();
}

void ReplayBuffer::extend_from(const std::filesystem::path& path) {
  const NamedTensors saved = detail::kReplayFormat.load(path).tensors;
  const detail::ReadOnceScope once(saved);
  const SavedSteps file(saved);
  if (file.ring.size() == 0) return;
  frames_.check_layout(file.outline(), ring_);
  NamedTensors room;
  detail::Ring::Convert repack;
  if (!frames_.empty() || !file.frames.empty()) {
    repack = [&](const TensorDict& rows, int64_t envs) {
      frames_.release(ring_);
      return frames_.pack(file.frames.unpack_once(rows, room), envs, ring_);
    };
  }
  const int64_t before = written();
  ring_.append(file.ring, detail::bytes_per_step(file.outline()), repack);
  frames_.release(ring_);
  prioritize_since(before);
}

std::function<void()> ReplayBuffer::prepare_load(const NamedTensors& saved) {
  SavedSteps source(saved);
  const detail::Ring& ring = source.ring;
  TORCH_CHECK_VALUE(ring.capacity() == options_.capacity,
                    "The saved replay buffer has a capacity of ", ring.capacity(),
                    ", and this one has ", options_.capacity, ".");
  frames_.check_same_keys(source.frames);
  if (ring.size() > 0) frames_.check_layout(source.outline(), ring_);
  const auto found = saved.find("priorities");
  const torch::Tensor masses = found == saved.end() ? torch::Tensor() : found->second.cpu();
  TORCH_CHECK_VALUE(masses.defined() == tree_.has_value(),
                    "One of the two replay buffers has priorities, and the other has none.");
  TORCH_CHECK_VALUE(
      !tree_ || (detail::is_plain(masses, torch::kDouble) && masses.numel() == ring.size() &&
                 (masses.isfinite() & (masses >= 0)).all().item<bool>()),
      "The saved replay buffer's \"priorities\" are malformed.");
  return [this, source = std::move(source), masses] {
    for (int64_t slot = 0; tree_ && slot < std::max(size(), source.ring.size()); ++slot) {
      tree_->set(slot, slot < masses.numel() ? detail::elements<double>(masses)[slot] : 0);
    }
    if (tree_) detail::drop_pages(masses);
    ring_.assign(source.ring);
    frames_.assign(source.frames);
    sampled_.clear();
    window_ = 1;
  };
}

void ReplayBuffer::expose(State& state) {
  state.add("rng", rng_);
  state.add("top_priority", top_priority_);
  const auto save = [this] {
    NamedTensors saved = save_steps(ring_, frames_);
    if (tree_)
      saved["priorities"] =
          at::tensor(c10::ArrayRef(tree_->masses().data(), size()), torch::kDouble);
    return saved;
  };
  state.add_custom("", {save, [this](const NamedTensors& saved) { return prepare_load(saved); }});
}

}  // namespace wick
