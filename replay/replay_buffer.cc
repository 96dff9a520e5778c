#include <wick/replay/replay_buffer.h>

#include <wick/core/checks.h>
#include <wick/core/detail/host.h>

#include <algorithm>
#include <cmath>

namespace wick {

ReplayBuffer::ReplayBuffer(ReplayOptions options)
    : options_(checked(std::move(options))),
      storage_(options_.capacity, options_.device ? options_.device->get() : default_device(),
               options_.image_keys, options_.keys),
      rng_(options_.seed, "replay") {
  check_fields({{"gamma", options_.gamma, kFraction, ""}});
  TORCH_CHECK_VALUE(!options_.priority || !options_.sampler,
                    "Give a replay buffer priorities or a sampler, not both. Your sampler can "
                    "derive from PrioritizedSampler.");
  if (options_.priority)
    prioritized_.emplace(options_.capacity, *options_.priority, options_.keys.weight);
}

Sampler& ReplayBuffer::sampler() {
  if (options_.sampler) return *options_.sampler;
  if (prioritized_) return *prioritized_;
  return uniform_;
}

void ReplayBuffer::set_beta(double beta) {
  auto* prioritized = dynamic_cast<PrioritizedSampler*>(&sampler());
  TORCH_CHECK_VALUE(prioritized, "beta is for prioritized replay. Set ReplayOptions::priority.");
  prioritized->set_beta(beta);
  if (options_.priority) options_.priority->beta = beta;
}

size_t ReplayBuffer::bytes() const {
  return storage_.bytes() + (prioritized_ ? prioritized_->bytes() : 0);
}

void ReplayBuffer::extend(const TensorDict& steps) {
  if (options_.n_step > 1) {
    for (const Key& key : {options_.keys.reward, options_.keys.done})
      per_step(steps, key, "the collector");
  }
  const int64_t before = written();
  storage_.extend(steps);
  report_writes(before);
}

void ReplayBuffer::extend_from(const std::filesystem::path& path) {
  const int64_t before = written();
  storage_.extend_from(path);
  report_writes(before);
}

void ReplayBuffer::report_writes(int64_t written_before) {
  for (int64_t step = std::max(written_before, written() - size()); step < written(); ++step)
    sampler().on_write(storage_, step % options_.capacity);
}

void ReplayBuffer::check_can_sample(int64_t count) const {
  TORCH_CHECK_VALUE(count > 0, "A sample needs a positive size, found ", count, ".");
  TORCH_CHECK_VALUE(size() > 0, "The replay buffer is empty. Extend it before drawing a batch.");
}

int64_t ReplayBuffer::draw() {
  const int64_t slot = sampler().draw(storage_, rng_);
  TORCH_CHECK_VALUE(slot >= 0 && slot < size(), "The sampler drew slot ", slot, ", and only 0 to ",
                    size() - 1, " are filled. Keep below storage.size().");
  return slot;
}

TensorDict ReplayBuffer::finished(TensorDict sample) {
  sampler().finish(storage_, sampled_, sample, rng_);
  return sample;
}

TensorDict ReplayBuffer::sample(int64_t count) {
  check_can_sample(count);
  sampled_.resize(count);
  window_ = 1;
  for (int64_t& slot : sampled_) slot = draw();
  if (options_.n_step == 1) return finished(storage_.steps(sampled_));
  return finished(storage_.n_step_transitions(sampled_, options_.n_step, options_.gamma));
}

bool ReplayBuffer::append_slice(int64_t slot, int64_t length, std::vector<int64_t>& slots) const {
  const size_t before = slots.size();
  for (int64_t taken = 0; taken < length; ++taken) {
    if (slot < 0) {
      slots.resize(before);
      return false;
    }
    slots.push_back(slot);
    slot = storage_.next_in_episode(slot);
  }
  return true;
}

TensorDict ReplayBuffer::sample_slices(int64_t count, int64_t length) {
  check_can_sample(count);
  TORCH_CHECK_VALUE(length > 0, "A slice needs a positive length, found ", length, ".");
  // Drawing again after a miss ends only if some slice fits. The first few slots nearly always show
  // that one does.
  std::vector<int64_t> slots;
  for (int64_t start = 0; slots.empty(); ++start) {
    TORCH_CHECK_VALUE(start < size(), "No episode in the replay buffer has ", length,
                      " steps stored. Draw shorter slices.");
    if (sampler().probability(storage_, start) != 0) append_slice(start, length, slots);
  }

  // A sampler that does not tell its probabilities may still never draw that slice.
  const int64_t most_misses = sampler().probability(storage_, 0) ? INT64_MAX : 1000 * size();
  slots.clear();
  sampled_.clear();
  window_ = 1;
  for (int64_t misses = 0; std::ssize(sampled_) < count;) {
    const int64_t slot = draw();
    const bool fits = append_slice(slot, length, slots);
    if (fits) sampled_.push_back(slot);
    misses = fits ? 0 : misses + 1;
    TORCH_CHECK_VALUE(misses < most_misses, "The sampler draws no step that has ", length - 1,
                      " more after it in its episode. Draw shorter slices.");
  }
  return finished(storage_.steps(slots).reshape({count, length}));
}

TensorDict ReplayBuffer::sample_sequences(int64_t count, int64_t length) {
  check_can_sample(count);
  TORCH_CHECK_VALUE(length > 0, "A sequence needs a positive length, found ", length, ".");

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
      const int64_t next = storage_.next_in_env(slots[i - 1]);
      slots[i] = next >= 0 ? next : rng_.index(size());
      continues[i] = storage_.next_in_episode(slots[i - 1]) >= 0;
    }
  }
  TensorDict batch = options_.n_step == 1 ? storage_.steps(slots)
                                          : storage_.n_step_transitions(slots, options_.n_step,
                                                                        options_.gamma, length);
  batch = batch.reshape({count, length});
  batch.set(options_.keys.continues, to_device(flags, storage_.device()));
  return finished(std::move(batch));
}

void ReplayBuffer::update_priorities(const torch::Tensor& td_error) {
  const int64_t count = std::ssize(sampled_);
  if (has_priorities() && window_ > 1 && td_error.numel() == count * window_ &&
      td_error.size(0) == count) {
    const torch::Tensor sizes = td_error.detach().cpu().to(torch::kDouble).abs();
    update_priorities(sampled_, sizes.reshape({count, window_}).mean(1));
  } else {
    update_priorities(sampled_, td_error);
  }
}

void ReplayBuffer::update_priorities(std::span<const int64_t> slots,
                                     const torch::Tensor& td_error) {
  if (!has_priorities()) return;
  TORCH_CHECK_VALUE(td_error.numel() == std::ssize(slots), "There are ", slots.size(),
                    " priorities to set, and td_error has shape ", td_error.sizes(), ".");
  const torch::Tensor host = td_error.detach().cpu().to(torch::kDouble).contiguous();
  const std::span<const double> errors = detail::elements<double>(host);
  for (size_t i = 0; i < slots.size(); ++i) {
    storage_.check_filled(slots[i]);
    TORCH_CHECK_VALUE(std::isfinite(errors[i]), "\"td_error\" is ", errors[i],
                      ", so it cannot be a priority. Try a lower learning rate.");
  }
  for (size_t i = 0; i < slots.size(); ++i) sampler().set_priority(slots[i], std::abs(errors[i]));
}

double ReplayBuffer::probability(int64_t slot) const {
  if (slot < 0 || slot >= size()) return 0;
  const std::optional<double> chance = sampler().probability(storage_, slot);
  TORCH_CHECK_VALUE(chance, "The sampler does not tell its probabilities. Override probability().");
  return *chance;
}

void ReplayBuffer::expose(State& state) {
  const auto prepare = [this](const NamedTensors& saved) -> std::function<void()> {
    TORCH_CHECK_VALUE(!saved.contains("priorities"),
                      "One of the two replay buffers has priorities, and the other has none.");
    return [this, load = storage_.prepare_load(saved)] {
      load();
      sampled_.clear();
      window_ = 1;
    };
  };
  state.add("rng", rng_);
  state.add_custom("", {[this] { return storage_.tensors(); }, prepare});
  if (options_.sampler) state.add("sampler", *options_.sampler);
  if (!prioritized_) return state.add("top_priority", unused_top_priority_);
  prioritized_->expose(state);
  state.add_check([](const NamedTensors& saved) {
    TORCH_CHECK_VALUE(saved.at("priorities").numel() == saved.at("ends").numel(),
                      "The saved replay buffer's \"priorities\" are malformed.");
  });
}

}  // namespace wick
