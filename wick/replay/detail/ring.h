#pragma once
#include <wick/core/state.h>
#include <wick/core/tensor_dict.h>

#include <deque>

namespace wick::detail {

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
  /// [capacity]; empty before the first write.
  const TensorDict& storage() const { return storage_; }

  /// Adds steps [envs, time]. Each environment goes on from its last step, unless that step set
  /// `done`, this one sets `is_init`, or the number of environments has changed.
  void write(const TensorDict& steps, const Key& done, const Key& is_init);
  /// Makes the latest steps the last of their episodes.
  void cut();
  /// The slot of the next step of the same episode, or -1 if it is not stored.
  int64_t successor(int64_t slot) const;

  /// The filled slots, and how they link up.
  NamedTensors save() const;
  /// Checks what `save` gave, and makes a ring whose storage is those very tensors.
  static Ring view(const NamedTensors& saved);
  /// Throws unless these steps have the stored keys, types and shapes, or else fit in memory.
  void check_layout(const TensorDict& steps) const;
  /// Throws unless `other`'s steps could be written here.
  void check_fits(const Ring& other) const;
  /// Becomes a copy of `other`, which has the same capacity.
  void assign(const Ring& other);
  /// Adds `other`'s steps, oldest first, with their episodes intact.
  void append(const Ring& other);

 private:
  /// From step number `first` on, there were this many environments.
  struct Run {
    int64_t first, envs;
  };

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
