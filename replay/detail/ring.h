#pragma once
#include <wick/core/state.h>
#include <wick/core/tensor_dict.h>

#include <deque>

namespace wick::detail {

/// What a ring takes for each of these steps.
double bytes_per_step(const TensorDict& steps);

/// Throws unless `steps` have the keys, types and shapes of those `held`, which are [count].
void check_same_layout(const TensorDict& held, const TensorDict& steps);

/// Steps in a circular store, and which step follows which.
///
/// Steps are written in time order, each moment's environments side by side, so a step's
/// successor lies one row of environments further on. That needs no link to be stored: only a
/// byte a step, which says whether its episode goes on.
class Ring {
 public:
  Ring(int64_t capacity, torch::Device device) : capacity_(capacity), device_(device) {}

  int64_t capacity() const { return capacity_; }
  int64_t written() const { return written_; }
  int64_t size() const { return std::min(written_, capacity_); }
  /// The number of the oldest stored step, and of the one in a filled slot.
  int64_t oldest() const { return written_ - size(); }
  int64_t step_in(int64_t slot) const {
    return slot + (written_ - 1 - slot) / capacity_ * capacity_;
  }
  size_t memory() const;
  /// [capacity]; empty before the first write.
  const TensorDict& storage() const { return storage_; }

  /// Adds steps [envs, time]. Each environment goes on from its last step, unless that step set
  /// `done`, this one sets `is_init`, or the number of environments has changed.
  void write(const TensorDict& steps, const Key& done, const Key& is_init);
  /// Makes the latest steps the last of their episodes.
  void cut();
  /// The slot of the next step of the same episode, or -1 if it is not stored.
  int64_t successor(int64_t slot) const { return ends_[slot] != 0 ? -1 : next_in_lane(slot); }
  /// The same across the ends of episodes: -1 only if the layout changes or nothing is newer.
  int64_t next_in_lane(int64_t slot) const;
  /// How many more steps of its episode are stored, and the slot of one of those.
  int64_t steps_after(int64_t slot) const;
  int64_t slot_after(int64_t slot, int64_t steps) const;

  /// The filled slots, and how they link up.
  NamedTensors save() const;
  /// Checks what `save` gave, and makes a ring whose storage is those very tensors.
  static Ring view(const NamedTensors& saved);
  /// Throws unless these steps have the stored keys, types and shapes.
  void check_layout(const TensorDict& steps) const;
  /// Becomes a copy of `other`, which has the same capacity.
  void assign(const Ring& other);
  /// Turns a few rows of another ring, with `envs` side by side, into the next rows of this one.
  using Convert = std::function<TensorDict(const TensorDict& rows, int64_t envs)>;
  /// Adds `other`'s steps, oldest first, with their episodes intact. The caller checks the layout.
  /// It takes a few megabytes at a time, of steps that have `step_bytes` each as they are
  /// converted.
  void append(const Ring& other, double step_bytes, const Convert& convert = {});

 private:
  /// From step number `first` on, there were this many environments.
  struct Run {
    int64_t first, envs;
  };

  /// The environments of the run that has this step, and the first step beyond that run.
  std::pair<int64_t, int64_t> run_of(int64_t step) const;
  void allocate(const TensorDict& like);
  void begin_run(int64_t envs);
  void store(const TensorDict& rows, int64_t first_step);
  void forget_old_runs();

  int64_t capacity_;
  torch::Device device_;
  TensorDict storage_;
  std::vector<uint8_t> ends_;
  std::deque<Run> runs_;
  int64_t written_ = 0;
};

}  // namespace wick::detail
