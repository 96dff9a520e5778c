#include <wick/replay/storage.h>

#include <wick/core/checks.h>
#include <wick/core/detail/file_format.h>
#include <wick/core/detail/host.h>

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

}  // namespace

ReplayStorage::ReplayStorage(int64_t capacity, torch::Device device, const Keys& image_keys,
                             ReplayKeys keys)
    : keys_(std::move(keys)),
      device_(device),
      ring_(capacity, image_keys.empty() ? device : torch::Device(torch::kCPU)),
      frames_(image_keys, keys_.next) {
  TORCH_CHECK_VALUE(capacity > 0, "capacity must be above 0, found ", capacity, ".");
}

void ReplayStorage::extend(const TensorDict& steps) {
  TORCH_CHECK_VALUE(steps.dim() == 1 || steps.dim() == 2,
                    "A replay buffer takes steps [envs, time] or [time], and ",
                    "the batch size is ", steps.batch_size(), ".");
  if (steps.dim() == 1) return extend(steps.reshape({1, steps.numel()}));
  if (steps.find("discarded")) {
    add_kept_steps(steps.exclude({"discarded"}), per_step(steps, "discarded", "the collector"));
  } else {
    write(steps);
  }
}

void ReplayStorage::write(const TensorDict& steps) {
  const Key &done = keys_.done, &is_init = keys_.is_init;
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
void ReplayStorage::add_kept_steps(const TensorDict& steps, const torch::Tensor& discarded) {
  frames_.check_layout(steps, ring_);
  for (int64_t env = 0; env < steps.batch_size()[0]; ++env) {
    const TensorDict kept = steps[env][discarded[env].logical_not()];
    ring_.cut();
    write(kept.reshape({1, kept.numel()}));
  }
  ring_.cut();
}

void ReplayStorage::check_filled(int64_t slot) const {
  TORCH_CHECK_INDEX(slot >= 0 && slot < size(), "Slot ", slot, " is not among the ", size(),
                    " that are filled.");
}

TensorDict ReplayStorage::unpacked(TensorDict stored) const {
  if (frames_.empty()) return stored;
  return frames_.unpack(std::move(stored)).to(device_);
}

TensorDict ReplayStorage::steps() const {
  if (size() == 0) return TensorDict({}, {0});
  return unpacked(ring_.storage()[at::indexing::Slice(0, size())]);
}

TensorDict ReplayStorage::steps(std::span<const int64_t> slots) const {
  for (const int64_t slot : slots) check_filled(slot);
  return size() == 0 ? steps() : unpacked(ring_.storage().take(slots));
}

int64_t ReplayStorage::slot_of_age(int64_t age) const {
  TORCH_CHECK_INDEX(age >= 0 && age < size(), "No step has the age ", age, ": ", size(),
                    " are stored.");
  return (written() - 1 - age) % capacity();
}

int64_t ReplayStorage::next_in_episode(int64_t slot) const {
  check_filled(slot);
  return ring_.successor(slot);
}

int64_t ReplayStorage::next_in_env(int64_t slot) const {
  check_filled(slot);
  return ring_.next_in_lane(slot);
}

int64_t ReplayStorage::steps_after(int64_t slot) const {
  check_filled(slot);
  return ring_.steps_after(slot);
}

int64_t ReplayStorage::slot_after(int64_t slot, int64_t steps) const {
  check_filled(slot);
  return ring_.slot_after(slot, steps);
}

TensorDict ReplayStorage::n_step_transitions(std::span<const int64_t> slots, int64_t n_step,
                                             double gamma, int64_t window) const {
  const int64_t count = std::ssize(slots);
  const torch::Tensor discounts = detail::host_empty({count, n_step}, torch::kDouble);
  const torch::Tensor lengths = detail::host_empty({count, 1}, torch::kLong);
  const std::span<double> discount = detail::elements<double>(discounts);
  // A path that ends early repeats its last step, with a discount of 0.
  std::vector<int64_t> paths(count * n_step), last(count);
  for (int64_t item = 0; item < count; ++item) {
    check_filled(slots[item]);
    int64_t slot = slots[item], length = 0;
    const int64_t longest = window > 0 ? window - item % window : n_step;
    double factor = 1;
    for (int64_t i = item * n_step; i < (item + 1) * n_step; ++i) {
      discount[i] = slot < 0 ? 0 : factor;
      factor *= gamma;
      if (slot >= 0) {
        last[item] = slot;
        slot = ++length < longest ? ring_.successor(slot) : -1;
      }
      paths[i] = last[item];
    }
    detail::elements<int64_t>(lengths)[item] = length;
  }

  const TensorDict& stored = ring_.storage();
  const torch::Tensor rewards =
      stored.select({keys_.reward}).take(paths).at(keys_.reward).view({count, n_step});
  TORCH_CHECK_VALUE(rewards.is_floating_point(), "An n-step return needs floating rewards, found ",
                    rewards.dtype(), ".");
  const torch::Tensor total =
      (rewards * to_device(discounts.to(rewards.scalar_type()), rewards.device())).sum(1);
  const Keys from_last = {keys_.next, keys_.done};
  TensorDict batch = stored.exclude(from_last).take(slots);
  batch.update(stored.select(from_last).take(last));
  batch.set(keys_.reward, total.view_as(batch.at(keys_.reward)));
  batch.set(keys_.steps, to_device(lengths, rewards.device()));
  return unpacked(std::move(batch));
}

NamedTensors ReplayStorage::tensors() const {
  NamedTensors saved = ring_.save();
  saved.merge(frames_.save());
  return saved;
}

void ReplayStorage::save(const std::filesystem::path& path) const {
  const NamedTensors saved = tensors();
  save_safetensors(path, {saved, detail::replay_metadata(saved)});
}

TensorDict ReplayStorage::peek(const std::filesystem::path& path) {
  const NamedTensors saved = detail::kReplayFormat.load(path).tensors;
  const detail::ReadOnceScope once(saved);
  return SavedSteps(saved).outline();
}

void ReplayStorage::extend_from(const std::filesystem::path& path) {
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
  ring_.append(file.ring, detail::bytes_per_step(file.outline()), repack);
  frames_.release(ring_);
}

std::function<void()> ReplayStorage::prepare_load(const NamedTensors& saved) {
  SavedSteps source(saved);
  const detail::Ring& ring = source.ring;
  TORCH_CHECK_VALUE(ring.capacity() == capacity(), "The saved replay buffer has a capacity of ",
                    ring.capacity(), ", and this one has ", capacity(), ".");
  frames_.check_same_keys(source.frames);
  if (ring.size() > 0) frames_.check_layout(source.outline(), ring_);
  return [this, source = std::move(source)] {
    ring_.assign(source.ring);
    frames_.assign(source.frames);
  };
}

}  // namespace wick
