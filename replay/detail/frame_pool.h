#pragma once
#include <torch/types.h>

#include <map>
#include <span>
#include <vector>

namespace wick::detail {

/// Frames of one shape and type in host memory, numbered in the order in which they came.
///
/// They lie in chunks, each of which knows the latest step that refers to it. Steps leave a ring
/// oldest first, so that one number tells when a chunk can go.
class FramePool {
 public:
  /// Has no effect while the pool holds frames.
  void set_layout(c10::IntArrayRef shape, torch::Dtype dtype);

  /// Gives an id to each of `ids.size()` frames in a row, for step number `step`. A frame whose
  /// bytes equal those of one in `known`, or of the frame before it, shares that id. The search
  /// for frame i starts at known[i + shift].
  void intern(const std::byte* frames, std::span<const int64_t> known, size_t shift, int64_t step,
              std::span<int64_t> ids);
  /// Notes that step number `step` refers to a frame. False if there is no such frame.
  bool refer(int64_t id, int64_t step);
  /// Frees the chunks that only steps before `oldest` refer to, except the one being filled.
  void release(int64_t oldest);

  // ids [*B], plain -> [*B, *shape]
  /// Uses the memory of `frames`, if it is given an earlier result.
  torch::Tensor gather(const torch::Tensor& ids, torch::Tensor frames = {}) const;
  /// Zeros of the shape and type that `gather` would give, which take no memory.
  torch::Tensor outline(const torch::Tensor& ids) const;
  /// Drops the pages of the chunks that hold these frames.
  void drop_chunks_of(const torch::Tensor& ids) const;
  size_t memory() const;

  /// The filled part of each chunk, not copied, by its first id.
  std::map<int64_t, torch::Tensor> chunks() const;
  /// Takes a tensor itself as the next chunk. False if it does not fit after the others.
  bool adopt(int64_t first, const torch::Tensor& frames);
  /// Becomes a copy of `other`, whose chunks may be on any device.
  void assign(const FramePool& other);

 private:
  struct Chunk {
    int64_t first, count;
    torch::Tensor frames;  // [count or more, *shape]
    int64_t last_step = -1;
  };

  int64_t next_id() const;
  int64_t chunk_of(int64_t id) const;
  const std::byte* frame(int64_t id) const;
  torch::Tensor allocate(int64_t count) const;
  int64_t chunk_size() const;
  int64_t add(const std::byte* data);

  torch::Tensor blank_;        // One frame, as an expanded zero.
  std::vector<Chunk> chunks_;  // In order of id.
  int64_t first_expiry_ = -1;  // No chunk can go while this step is stored.
};

}  // namespace wick::detail
