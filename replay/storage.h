#pragma once
#include <wick/replay/detail/frame_store.h>
#include <wick/replay/detail/ring.h>

#include <filesystem>

namespace wick {

struct ReplayKeys {
  Key next = "next";
  Key reward = "next.reward";
  Key done = "next.done";
  Key is_init = "is_init";
  Key steps = "steps_to_next_obs";
  Key weight = "priority_weight";
  Key continues = "continues";
};

/// The latest steps of any TensorDict, each leaf in its own type, and which step follows which. The
/// first batch sets the keys. A step stays in one slot, of 0 to size() - 1, until it is
/// overwritten.
class ReplayStorage {
 public:
  /// ReplayOptions describes the arguments.
  ReplayStorage(int64_t capacity, torch::Device device, const Keys& image_keys = {},
                ReplayKeys keys = {});

  /// Adds a collector's batch [envs, time], or consecutive steps [time]. Steps that are marked
  /// "discarded" are left out.
  void extend(const TensorDict& steps);

  int64_t size() const { return ring_.size(); }
  int64_t capacity() const { return ring_.capacity(); }
  /// How many steps have been added. The next goes to slot written() % capacity().
  int64_t written() const { return ring_.written(); }
  /// Where steps are handed out.
  torch::Device device() const { return device_; }
  size_t bytes() const { return ring_.memory() + frames_.memory(); }

  /// The slot of the step that `age` others have been added after: 0 is the newest.
  int64_t slot_of_age(int64_t age) const;
  /// The slot of the next step of the same episode, or -1 if that is not stored.
  int64_t next_in_episode(int64_t slot) const;
  /// The same environment's next step, even across the end of an episode; or -1.
  int64_t next_in_env(int64_t slot) const;
  /// How many more steps of its episode are stored, and the slot that is so many of them on.
  int64_t steps_after(int64_t slot) const;
  int64_t slot_after(int64_t slot, int64_t steps) const;
  /// Throws unless the slot holds a step.
  void check_filled(int64_t slot) const;

  /// The stored steps themselves, [size], by slot. Those of `image_keys` are whole copies.
  TensorDict steps() const;
  /// Copies of the steps in these slots.
  TensorDict steps(std::span<const int64_t> slots) const;
  /// The same with n-step returns, as ReplayBuffer::sample describes them. If the slots are windows
  /// of a positive `window` steps, no return reaches beyond its own.
  TensorDict n_step_transitions(std::span<const int64_t> slots, int64_t n_step, double gamma,
                                int64_t window = 0) const;

  /// Writes the steps to a .safetensors file.
  void save(const std::filesystem::path& path) const;
  /// Adds the steps of such a file, oldest first. Its capacity may differ from this one's.
  void extend_from(const std::filesystem::path& path);
  /// The steps of such a file, [size], by slot. Leaves that it stores as frames have their true
  /// shape and type, but are zeros that take no memory.
  static TensorDict peek(const std::filesystem::path& path);

  /// For a State::Custom: all that it holds, and what checks that and returns the call that loads
  /// it.
  NamedTensors tensors() const;
  std::function<void()> prepare_load(const NamedTensors& saved);

 private:
  void write(const TensorDict& steps);
  void add_kept_steps(const TensorDict& steps, const torch::Tensor& discarded);
  TensorDict unpacked(TensorDict stored) const;

  ReplayKeys keys_;
  torch::Device device_;
  detail::Ring ring_;
  detail::FrameStore frames_;
};

}  // namespace wick
