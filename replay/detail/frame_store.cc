#include <wick/replay/detail/frame_store.h>

#include <wick/core/checks.h>
#include <wick/core/detail/file_format.h>
#include <wick/core/detail/host.h>
#include <wick/replay/detail/images.h>

#include <algorithm>
#include <charconv>

namespace wick::detail {
namespace {

std::string frame_key_name(const std::string& key) { return c10::str(kFramesPrefix, "keys.", key); }
std::string chunk_name(size_t pool, int64_t first) {
  return c10::str(kFramesPrefix, pool, ".", first);
}

void check_saved_frames(bool sound, const std::string& name) {
  TORCH_CHECK_VALUE(sound, "The saved replay buffer's frames are malformed, at \"", name,
                    "\". Restore it from a copy.");
}

/// A leaf on the host and room for its ids, read in the order in which a ring stores steps.
class FrameRows {
 public:
  FrameRows(const TensorDict& steps, const Key& key)
      : values_(steps.at(key)),
        width_(steps.batch_size()[0]),
        time_(steps.dim() == 2 ? steps.batch_size()[1] : 1),
        depth_(stack_depth(values_.sizes().slice(steps.dim()))) {
    if (!is_plain(values_)) {
      values_ = host_empty(values_.sizes(), values_.scalar_type()).copy_(values_.detach());
    }
    const int64_t id_dims = steps.dim() + (is_stack(values_.sizes().slice(steps.dim())) ? 1 : 0);
    ids_ = host_empty(values_.sizes().slice(0, id_dims), torch::kLong);
  }

  int64_t count() const { return width_ * time_; }
  int64_t depth() const { return depth_; }
  c10::IntArrayRef frame_shape() const { return values_.sizes().slice(ids_.dim()); }
  torch::Dtype dtype() const { return values_.scalar_type(); }
  const torch::Tensor& ids() const { return ids_; }
  std::span<int64_t> ids(int64_t i) const {
    return elements<int64_t>(ids_).subspan(cell(i) * depth_, depth_);
  }
  const std::byte* frames(int64_t i) const {
    return bytes(values_) + cell(i) * (values_.nbytes() / count());
  }

 private:
  int64_t cell(int64_t i) const { return i % width_ * time_ + i / width_; }

  torch::Tensor values_, ids_;
  int64_t width_, time_, depth_;
};

/// The ids under `key` of step number `step`; none if it is not stored.
std::span<const int64_t> stored_ids(const Ring& ring, const Key& key, int64_t step, int64_t depth) {
  if (step < ring.oldest()) return {};
  return elements<int64_t>(ring.storage().at(key)).subspan(step % ring.capacity() * depth, depth);
}

}  // namespace

FrameStore::FrameStore(Keys keys, const Key& next) {
  std::ranges::sort(keys, {}, [](const Key& key) { return key.str(); });
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  for (const Key& key : keys) {
    leaves_.push_back({key, pools_.size()});
    leaves_.push_back({next / key, pools_.size()});
    pools_.emplace_back();
  }
}

Keys FrameStore::keys() const {
  Keys all;
  for (const Leaf& leaf : leaves_) all.push_back(leaf.key);
  return all;
}

size_t FrameStore::memory() const {
  size_t total = 0;
  for (const FramePool& pool : pools_) total += pool.memory();
  return total;
}

void FrameStore::check_layout(const TensorDict& steps, const Ring& ring) const {
  if (empty()) {
    ring.check_layout(steps);
  } else if (ring.storage().empty()) {
    check_first_steps(steps);
  } else {
    check_same_layout(outline(ring.storage()), steps);
  }
}

void FrameStore::check_first_steps(const TensorDict& steps) const {
  for (size_t i = 0; i < leaves_.size(); i += 2) {
    const Key &key = leaves_[i].key, &next = leaves_[i + 1].key;
    const torch::Tensor *now = steps.find(key), *after = steps.find(next);
    TORCH_CHECK_VALUE(now && after, "Storing frames once needs the leaves \"", key, "\" and \"",
                      next, "\", found only ", steps.keys(),
                      ". Name observations in `image_keys`.");
    const int64_t numbers = c10::multiply_integers(now->sizes().slice(steps.dim()));
    TORCH_CHECK_VALUE(
        now->sizes() == after->sizes() && now->dtype() == after->dtype() && numbers > 0,
        "Storing frames once needs \"", key, "\" and \"", next, "\" alike and not empty, found ",
        now->dtype(), " ", now->sizes(), " and ", after->dtype(), " ", after->sizes(),
        ". Leave the key out of `image_keys`.");
  }
}

TensorDict FrameStore::pack(TensorDict steps, int64_t envs, const Ring& ring) {
  for (size_t index = 0; index < pools_.size(); ++index) {
    const Key &key = leaves_[2 * index].key, &next = leaves_[2 * index + 1].key;
    const FrameRows now(steps, key), after(steps, next);
    FramePool& pool = pools_[index];
    pool.set_layout(now.frame_shape(), now.dtype());
    for (int64_t i = 0; i < now.count(); ++i) {
      // Only a guess at the environment's previous step: the bytes decide.
      const int64_t step = ring.written() + i;
      const std::span<const int64_t> previous =
          i >= envs ? std::span<const int64_t>(after.ids(i - envs))
                    : stored_ids(ring, next, step - envs, now.depth());
      pool.intern(now.frames(i), previous, 0, step, now.ids(i));
      pool.intern(after.frames(i), now.ids(i), 1, step, after.ids(i));
    }
    steps.set(key, now.ids()).set(next, after.ids());
  }
  return steps;
}

void FrameStore::release(const Ring& ring) {
  for (FramePool& pool : pools_) pool.release(ring.oldest());
}

TensorDict FrameStore::unpack(TensorDict steps) const {
  for (const auto& [key, pool] : leaves_) steps.set(key, pools_[pool].gather(steps.at(key)));
  return steps;
}

TensorDict FrameStore::unpack_once(TensorDict steps, NamedTensors& room) const {
  for (const auto& [key, pool] : leaves_) {
    torch::Tensor& frames = room[key.str()];
    frames = pools_[pool].gather(steps.at(key), frames);
    pools_[pool].drop_chunks_of(steps.at(key));
    steps.set(key, frames);
  }
  return steps;
}

TensorDict FrameStore::outline(TensorDict steps) const {
  for (const auto& [key, pool] : leaves_) steps.set(key, pools_[pool].outline(steps.at(key)));
  return steps;
}

NamedTensors FrameStore::save() const {
  NamedTensors saved;
  for (const auto& [key, pool] : leaves_) {
    saved[frame_key_name(key.str())] = torch::tensor(static_cast<int64_t>(pool));
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (const auto& [first, frames] : pools_[pool].chunks())
      saved[chunk_name(pool, first)] = frames;
  }
  return saved;
}

FrameStore FrameStore::view(const NamedTensors& saved, const Ring& ring) {
  FrameStore store;
  store.adopt_keys(saved);
  if (ring.size() == 0) return store;
  store.adopt_chunks(saved);
  for (const Leaf& leaf : store.leaves_) store.adopt_ids(leaf, ring);
  return store;
}

void FrameStore::adopt_keys(const NamedTensors& saved) {
  const std::string prefix = frame_key_name("");
  for (const auto& [name, tensor] : saved) {
    if (!name.starts_with(prefix)) continue;
    check_saved_frames(tensor.scalar_type() == torch::kLong && tensor.dim() == 0, name);
    const auto pool = static_cast<size_t>(tensor.item<int64_t>());
    check_saved_frames(pool < saved.size(), name);
    leaves_.push_back({name.substr(prefix.size()), pool});
    pools_.resize(std::max(pools_.size(), pool + 1));
  }
}

void FrameStore::adopt_chunks(const NamedTensors& saved) {
  const std::string keys_prefix = frame_key_name("");
  std::map<std::pair<size_t, int64_t>, std::string> in_order;
  for (const auto& [name, tensor] : saved) {
    if (!name.starts_with(kFramesPrefix) || name.starts_with(keys_prefix)) continue;
    size_t pool = 0;
    int64_t first = 0;
    const char* const end = name.data() + name.size();
    std::from_chars(name.data() + kFramesPrefix.size(), end, pool);
    std::from_chars(name.data() + name.rfind('.') + 1, end, first);
    check_saved_frames(pool < pools_.size() && name == chunk_name(pool, first), name);
    in_order[{pool, first}] = name;
  }
  for (const auto& [place, name] : in_order) {
    check_saved_frames(pools_[place.first].adopt(place.second, saved.at(name)), name);
  }
}

void FrameStore::adopt_ids(const Leaf& leaf, const Ring& ring) {
  const std::string name = leaf.key.str();
  const torch::Tensor* found = ring.storage().find(leaf.key);
  check_saved_frames(
      found && found->scalar_type() == torch::kLong && found->dim() <= 2 && found->numel() > 0,
      name);
  const torch::Tensor host = found->cpu().contiguous();
  const std::span<const int64_t> ids = elements<int64_t>(host);
  const int64_t depth = host.numel() / ring.size();
  FramePool& pool = pools_[leaf.pool];
  for (int64_t i = 0; i < host.numel(); ++i) {
    check_saved_frames(pool.refer(ids[i], ring.step_in(i / depth)), name);
  }
  drop_pages(host);
  const torch::Tensor whole = pool.outline(host);
  check_saved_frames(is_stack(whole.sizes().slice(1)) == (host.dim() == 2), name);
}

void FrameStore::check_same_keys(const FrameStore& other) const {
  TORCH_CHECK_VALUE(std::ranges::is_permutation(leaves_, other.leaves_),
                    "The saved replay buffer stores frames once for ", other.keys(),
                    ", and this one for ", keys(), ". Give both the same `image_keys`.");
}

void FrameStore::assign(const FrameStore& other) {
  for (size_t pool = 0; pool < pools_.size(); ++pool) pools_[pool].assign(other.pools_[pool]);
}

}  // namespace wick::detail
