#pragma once
#include <wick/replay/detail/frame_pool.h>
#include <wick/replay/detail/ring.h>

namespace wick::detail {

/// Swaps the frames in steps for ids, and back. The ids go in a ring, which must be on the host.
///
/// An observation and its "next" share a pool. A stack [depth, *frame] becomes ids [depth], and any
/// other leaf one id.
class FrameStore {
 public:
  FrameStore() = default;
  FrameStore(Keys keys, const Key& next);

  bool empty() const { return leaves_.empty(); }
  size_t memory() const;

  /// Throws unless these steps, once packed, could be written to `ring`.
  void check_layout(const TensorDict& steps, const Ring& ring) const;
  /// Takes in the frames of the steps that `ring` gets next: [envs, time], or [count] with each
  /// moment's `envs` environments side by side.
  TensorDict pack(TensorDict steps, int64_t envs, const Ring& ring);
  /// Frees the frames of the steps that have left `ring`.
  void release(const Ring& ring);

  TensorDict unpack(TensorDict steps) const;
  /// Like `unpack`, for a view that is read once: it drops the frames' pages afterwards. Each
  /// call writes over the last one's frames in `room`; fresh ones would leave the heap full of
  /// holes.
  TensorDict unpack_once(TensorDict steps, NamedTensors& room) const;
  /// Like `unpack`, with zeros that take no memory in place of the frames.
  TensorDict outline(TensorDict steps) const;

  /// The frames themselves, and which keys refer to them.
  NamedTensors save() const;
  /// Checks what `save` gave against the ids in `ring`, and makes a store of those very tensors.
  /// It cannot `pack`.
  static FrameStore view(const NamedTensors& saved, const Ring& ring);
  /// Throws unless `other` has the same keys.
  void check_same_keys(const FrameStore& other) const;
  /// Becomes a copy of `other`, which has the same keys.
  void assign(const FrameStore& other);

 private:
  struct Leaf {
    Key key;
    size_t pool;
    bool operator==(const Leaf&) const = default;
  };

  Keys keys() const;
  void check_first_steps(const TensorDict& steps) const;
  void adopt_keys(const NamedTensors& saved);
  void adopt_chunks(const NamedTensors& saved);
  void adopt_ids(const Leaf& leaf, const Ring& ring);

  std::vector<Leaf> leaves_;  // Except in a view, pool i has leaf 2i and its "next", leaf 2i + 1.
  std::vector<FramePool> pools_;
};

}  // namespace wick::detail
