#pragma once
#include <wick/core/random.h>
#include <wick/replay/detail/frame_store.h>
#include <wick/replay/detail/priorities.h>
#include <wick/replay/detail/ring.h>

#include <filesystem>

namespace wick {

/// Schaul et al. 2016 (arXiv:1511.05952): a step is drawn with probability P ∝ (priority + eps)^α,
/// and weighted by (P_min / P)^β.
struct PriorityOptions {
  double alpha = 0.6;
  double beta = 0.4;
  double eps = 1e-6;
};

struct ReplayKeys {
  Key next = "next";
  Key reward = "next.reward";
  Key done = "next.done";
  Key is_init = "is_init";
  Key steps = "steps_to_next_obs";
  Key weight = "priority_weight";
  Key continues = "continues";
};

struct ReplayOptions {
  int64_t capacity = 100'000;
  int64_t n_step = 1;
  double gamma = 0.99;  // Discounts the rewards of an n-step return. Use the loss's.
  std::optional<PriorityOptions> priority;  // Without it, sampling is uniform.
  std::optional<Device> device;             // Of the storage. By default, the default device.
  uint64_t seed = 0;
  ReplayKeys keys;
  /// Observations whose frames are stored once, however many stacks and "next" repeat them. With
  /// any, the storage is on the host, and `device` is where samples go.
  Keys image_keys;
};

/// The latest steps of any TensorDict, each leaf in its own type. The first batch sets the keys.
class ReplayBuffer final : public Stateful {
 public:
  explicit ReplayBuffer(ReplayOptions options = {});

  /// Adds a collector's batch [envs, time], or consecutive steps [time]. Steps that are marked
  /// "discarded" are left out. New steps get the highest priority so far.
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
  TensorDict sample_sequences(int64_t count, int64_t length);
  /// Where each item of the latest sample starts.
  const std::vector<int64_t>& sampled_slots() const { return sampled_; }

  /// Sets the priorities of the latest sample, or of the given slots, to |td_error|, which has one
  /// number for each. It costs one transfer from the device, and does nothing to a uniform buffer.
  /// After sample_sequences it may be [count, length]: a window's first step gets the mean.
  void update_priorities(const torch::Tensor& td_error);
  void update_priorities(std::span<const int64_t> slots, const torch::Tensor& td_error);
  /// The chance that one draw gives this slot.
  double probability(int64_t slot) const;
  void set_beta(double beta);
  /// Restarts the stream that samples are drawn from.
  void seed(uint64_t seed) { rng_ = Rng(seed, "replay"); }

  int64_t size() const { return ring_.size(); }
  /// How many steps have been added. The next goes to slot written() % capacity.
  int64_t written() const { return ring_.written(); }
  const ReplayOptions& options() const { return options_; }
  /// The memory allocated for steps, frames and priorities.
  size_t bytes() const;
  /// The stored steps themselves, [size], by slot. Those of `image_keys` are whole copies.
  TensorDict steps() const;
  /// Copies of the steps in these slots.
  TensorDict steps(std::span<const int64_t> slots) const;

  /// Writes the steps to a .safetensors file.
  void save(const std::filesystem::path& path) const;
  /// Adds the steps of such a file, oldest first. Its capacity may differ from this one's.
  void extend_from(const std::filesystem::path& path);
  /// The steps of such a file, [size], by slot. Leaves that it stores as frames have their true
  /// shape and type, but are zeros that take no memory.
  static TensorDict peek(const std::filesystem::path& path);

  void expose(State& state) override;

 private:
  void write(const TensorDict& steps);
  void add_kept_steps(const TensorDict& steps, const torch::Tensor& discarded);
  void prioritize_since(int64_t written);
  void check_can_sample(int64_t count) const;
  void check_filled(int64_t slot) const;
  int64_t draw();
  TensorDict unpacked(TensorDict stored) const;
  TensorDict n_step_transitions() const;
  TensorDict with_weights(TensorDict batch) const;
  std::function<void()> prepare_load(const NamedTensors& saved);

  ReplayOptions options_;
  torch::Device device_;
  detail::Ring ring_;
  detail::FrameStore frames_;
  std::optional<detail::PriorityTree> tree_;
  double top_priority_ = 1;
  Rng rng_;
  std::vector<int64_t> sampled_;
  int64_t window_ = 1;  // The length of the latest sample's sequences, if it had them.
};

}  // namespace wick
