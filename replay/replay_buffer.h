#pragma once
#include <wick/replay/samplers.h>
#include <wick/replay/storage.h>

namespace wick {

struct ReplayOptions {
  int64_t capacity = 100'000;
  int64_t n_step = 1;
  double gamma = 0.99;  // Discounts the rewards of an n-step return. Use the loss's.
  std::optional<PriorityOptions> priority;  // For a PrioritizedSampler.
  std::optional<Device> device;             // Of the storage. By default, the default device.
  uint64_t seed = 0;
  ReplayKeys keys;
  /// Observations whose frames are stored once, however many stacks and "next" repeat them. With
  /// any, the storage is on the host, and `device` is where samples go.
  Keys image_keys;
  /// For this buffer alone. Without it or `priority`, sampling is uniform.
  std::shared_ptr<Sampler> sampler;

  Fields fields() {
    return {{"capacity", capacity, kPositive, "The steps that are kept."},
            Field("n_step", n_step, kPositive, "The steps in a return.")
                .in_configs({.low = 1, .high = 10'000})};
  }
};

/// A ReplayStorage, a Sampler over it, and the random stream that it draws from.
class ReplayBuffer final : public Stateful {
 public:
  explicit ReplayBuffer(ReplayOptions options = {});

  /// Adds a collector's batch [envs, time], or consecutive steps [time]. Steps that are marked
  /// "discarded" are left out.
  void extend(const TensorDict& steps);

  /// Steps drawn with replacement, [count], on the storage's device.
  ///
  /// With n_step > 1, "next" is up to n steps on, next.reward is the discounted sum on the way, and
  /// steps_to_next_obs counts the steps: fewer where the episode, or what is stored of it, ends.
  /// With priorities, the batch also has priority_weight.
  TensorDict sample(int64_t count);
  /// Runs of consecutive steps of one episode, [count, length], drawn as their first steps are.
  TensorDict sample_slices(int64_t count, int64_t length);
  /// Windows [count, length] that start at a drawn step and follow its environment across the ends
  /// of episodes. Where its steps run out, a window goes on from a uniform draw. "continues", a
  /// bool [count, length, 1], marks each step that follows the one before it in the same episode.
  /// An n-step return also ends where its window does.
  TensorDict sample_sequences(int64_t count, int64_t length);
  /// Where each item of the latest sample starts.
  const std::vector<int64_t>& sampled_slots() const { return sampled_; }

  /// Sets the priorities of the latest sample, or of the given slots, to |td_error|, which has one
  /// number for each. It costs one transfer from the device, and does nothing to a uniform buffer.
  /// After sample_sequences it may be [count, length]: a window's first step gets the mean.
  void update_priorities(const torch::Tensor& td_error);
  void update_priorities(std::span<const int64_t> slots, const torch::Tensor& td_error);
  bool has_priorities() const { return sampler().has_priorities(); }
  /// The chance that one draw gives this slot.
  double probability(int64_t slot) const;
  void set_beta(double beta);
  /// Restarts the stream that samples are drawn from.
  void seed(uint64_t seed) { rng_ = Rng(seed, "replay"); }

  const ReplayStorage& storage() const { return storage_; }
  int64_t size() const { return storage_.size(); }
  /// How many steps have been added. The next goes to slot written() % capacity.
  int64_t written() const { return storage_.written(); }
  const ReplayOptions& options() const { return options_; }
  /// The memory allocated for steps, frames and priorities.
  size_t bytes() const;
  // As in ReplayStorage.
  TensorDict steps() const { return storage_.steps(); }
  TensorDict steps(std::span<const int64_t> slots) const { return storage_.steps(slots); }
  void save(const std::filesystem::path& path) const { storage_.save(path); }
  void extend_from(const std::filesystem::path& path);
  static TensorDict peek(const std::filesystem::path& path) { return ReplayStorage::peek(path); }

  void expose(State& state) override;

 private:
  Sampler& sampler();
  const Sampler& sampler() const { return const_cast<ReplayBuffer*>(this)->sampler(); }
  void report_writes(int64_t written_before);
  void check_can_sample(int64_t count) const;
  int64_t draw();
  /// Appends the `length` slots from `slot` on, if its episode has that many.
  bool append_slice(int64_t slot, int64_t length, std::vector<int64_t>& slots) const;
  TensorDict finished(TensorDict sample);

  ReplayOptions options_;
  ReplayStorage storage_;
  UniformSampler uniform_;
  std::optional<PrioritizedSampler> prioritized_;
  double unused_top_priority_ = 1;  // The saved state of a uniform buffer has one too.
  Rng rng_;
  std::vector<int64_t> sampled_;
  int64_t window_ = 1;  // The length of the latest sample's sequences, if it had them.
};

}  // namespace wick
