#include <wick/replay/detail/frame_pool.h>

#include <wick/core/detail/host.h>
#include <wick/core/safetensors.h>

#include <algorithm>
#include <set>

namespace wick::detail {
namespace {
constexpr size_t kChunkBytes = 1 << 20, kMostChunkFrames = 256;
}

void FramePool::set_layout(c10::IntArrayRef shape, torch::Dtype dtype) {
  if (chunks_.empty()) blank_ = host_empty({}, dtype).zero_().expand(shape);
}

int64_t FramePool::next_id() const {
  return chunks_.empty() ? 0 : chunks_.back().first + chunks_.back().count;
}

int64_t FramePool::chunk_of(int64_t id) const {
  const int64_t at = std::ranges::upper_bound(chunks_, id, {}, &Chunk::first) - chunks_.begin() - 1;
  return at >= 0 && id - chunks_[at].first < chunks_[at].count ? at : -1;
}

const std::byte* FramePool::frame(int64_t id) const {
  const Chunk& chunk = chunks_.at(chunk_of(id));
  return bytes(chunk.frames) + (id - chunk.first) * blank_.nbytes();
}

torch::Tensor FramePool::allocate(int64_t count) const {
  return host_empty(join_sizes(count, blank_.sizes()), blank_.scalar_type());
}

int64_t FramePool::chunk_size() const {
  return static_cast<int64_t>(
      std::clamp<size_t>(kChunkBytes / blank_.nbytes(), 1, kMostChunkFrames));
}

int64_t FramePool::add(const std::byte* data) {
  const int64_t id = next_id();
  if (chunks_.empty() || chunks_.back().count == chunks_.back().frames.size(0)) {
    chunks_.push_back({id, 0, allocate(chunk_size())});
    first_expiry_ = -1;
  }
  Chunk& chunk = chunks_.back();
  std::memcpy(bytes(chunk.frames) + chunk.count * blank_.nbytes(), data, blank_.nbytes());
  ++chunk.count;
  return id;
}

void FramePool::intern(const std::byte* frames, std::span<const int64_t> known, size_t shift,
                       int64_t step, std::span<int64_t> ids) {
  const size_t width = blank_.nbytes();
  const auto id_for = [&](size_t i) -> int64_t {
    const std::byte* const data = frames + i * width;
    for (size_t tried = 0; tried < known.size(); ++tried) {
      const int64_t id = known[(i + shift + tried) % known.size()];
      if (std::memcmp(frame(id), data, width) == 0) return id;
    }
    return i > 0 && std::memcmp(data - width, data, width) == 0 ? ids[i - 1] : add(data);
  };
  for (size_t i = 0; i < ids.size(); ++i) {
    ids[i] = id_for(i);
    refer(ids[i], step);
  }
}

bool FramePool::refer(int64_t id, int64_t step) {
  const int64_t at = chunk_of(id);
  if (at >= 0) chunks_[at].last_step = std::max(chunks_[at].last_step, step);
  return at >= 0;
}

void FramePool::release(int64_t oldest) {
  if (chunks_.empty() || oldest <= first_expiry_) return;
  const int64_t open = chunks_.back().first;
  std::erase_if(
      chunks_, [&](const Chunk& chunk) { return chunk.last_step < oldest && chunk.first != open; });
  first_expiry_ = std::ranges::min_element(chunks_, {}, &Chunk::last_step)->last_step;
}

torch::Tensor FramePool::gather(const torch::Tensor& ids, torch::Tensor frames) const {
  const c10::DimVector shape = join_sizes(ids.sizes(), blank_.sizes());
  frames = frames.defined() ? frames.resize_(shape) : host_empty(shape, blank_.scalar_type());
  const size_t width = blank_.nbytes();
  std::byte* to = bytes(frames);
  for (const int64_t id : elements<int64_t>(ids)) {
    std::memcpy(to, frame(id), width);
    to += width;
  }
  return frames;
}

torch::Tensor FramePool::outline(const torch::Tensor& ids) const {
  return blank_.expand(join_sizes(ids.sizes(), blank_.sizes()));
}

void FramePool::drop_chunks_of(const torch::Tensor& ids) const {
  std::set<int64_t> read;
  for (const int64_t id : elements<int64_t>(ids)) read.insert(chunk_of(id));
  for (const int64_t chunk : read) drop_pages(chunks_.at(chunk).frames);
}

size_t FramePool::memory() const {
  size_t total = 0;
  for (const Chunk& chunk : chunks_) total += sizeof(Chunk) + chunk.frames.nbytes();
  return total;
}

std::map<int64_t, torch::Tensor> FramePool::chunks() const {
  std::map<int64_t, torch::Tensor> filled;
  for (const Chunk& chunk : chunks_) filled[chunk.first] = chunk.frames.narrow(0, 0, chunk.count);
  return filled;
}

bool FramePool::adopt(int64_t first, const torch::Tensor& frames) {
  if (frames.dim() == 0 || frames.numel() == 0 || first < next_id() || first > INT64_MAX / 4) {
    return false;
  }
  set_layout(frames.sizes().slice(1), frames.scalar_type());
  if (frames.sizes().slice(1) != blank_.sizes() || frames.dtype() != blank_.dtype()) return false;
  chunks_.push_back({first, frames.size(0), frames});
  return true;
}

void FramePool::assign(const FramePool& other) {
  chunks_.clear();
  first_expiry_ = -1;
  if (!other.chunks_.empty()) blank_ = other.blank_;
  for (const Chunk& chunk : other.chunks_) {
    const int64_t room = &chunk == &other.chunks_.back() ? chunk_size() : 0;
    const torch::Tensor frames = allocate(std::max(chunk.count, room));
    frames.narrow(0, 0, chunk.count).copy_(chunk.frames.narrow(0, 0, chunk.count));
    drop_pages(chunk.frames);
    chunks_.push_back({chunk.first, chunk.count, frames, chunk.last_step});
  }
}

}  // namespace wick::detail
