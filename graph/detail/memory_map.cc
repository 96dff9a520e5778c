#include <wick/graph/detail/memory_map.h>

#include <wick/core/detail/host.h>
#include <wick/graph/detail/watch.h>

#include <crc32c/crc32c.h>

#include <algorithm>
#include <string_view>

namespace wick::detail::graph {
namespace {

std::string_view storage_bytes(const torch::Tensor& tensor) {
  return {static_cast<const char*>(tensor.storage().data()), tensor.storage().nbytes()};
}

/// A tensor on the CPU whose storage has the same bytes.
torch::Tensor on_host(const torch::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  const Unwatched unwatched;
  return whole_storage(tensor).cpu();
}

torch::Tensor copy_of_storage(const torch::Tensor& tensor) {
  if (!tensor.is_cpu()) {
    const Unwatched unwatched;
    return whole_storage(tensor).clone();
  }
  const std::string_view all = storage_bytes(tensor);
  const auto size = static_cast<int64_t>(all.size() / tensor.itemsize());
  torch::Tensor copy = host_empty({size}, tensor.scalar_type());
  std::copy_n(all.begin(), copy.nbytes(), static_cast<char*>(copy.data_ptr()));
  return copy;
}

}  // namespace

MemoryMap::MemoryMap(Recording& recording, const TensorDict& batch, const RecordOptions& options)
    : recording_(recording), options_(options) {
  for (const auto& [key, leaf] : batch) {
    Entry& entry = insert(leaf).first;
    entry.storage = add_storage(Storage::Kind::kArgument, leaf);
    if (!options.is_trusted) entry.hash = checksum(leaf);
  }
  for (const torch::Tensor& weight : options.weights) {
    if (!is_ordinary(weight)) continue;
    Entry& entry = insert(weight).first;
    entry.is_weight = true;
    entry.is_constant = options.fold_weights;
    entry.seen.emplace_back(weight.getIntrusivePtr());
  }
}

uint32_t MemoryMap::checksum(const torch::Tensor& tensor) {
  const torch::Tensor host = on_host(tensor);
  return crc32c::Crc32c(storage_bytes(host).data(), storage_bytes(host).size());
}

void MemoryMap::refuse(std::string obstacle) {
  if (recording_.obstacle.empty()) recording_.obstacle = std::move(obstacle);
}

bool MemoryMap::is_ordinary(const torch::Tensor& tensor) {
  return tensor.defined() && tensor.layout() == torch::kStrided && tensor.has_storage() &&
         !tensor.is_nested() && !tensor.is_quantized() && !tensor.is_neg() && !tensor.is_conj() &&
         !tensor._is_zerotensor();
}

std::pair<MemoryMap::Entry&, bool> MemoryMap::insert(const torch::Tensor& tensor) {
  const auto [found, is_new] = entries_.try_emplace(tensor.storage().unsafeGetStorageImpl(),
                                                    Entry{tensor.storage().getWeakStorageImpl()});
  return {found->second, is_new};
}

MemoryMap::Entry& MemoryMap::entry_of(const torch::Tensor& tensor) {
  const auto [entry, is_new] = insert(tensor);
  if (is_new) {
    entry.is_stranger = true;
    entry.is_constant = options_.fold_weights;
  }
  const auto is_it = [&](const WeakTensor& seen) {
    return seen._unsafe_get_target() == tensor.unsafeGetTensorImpl();
  };
  if ((entry.is_weight || entry.is_stranger) && std::ranges::none_of(entry.seen, is_it))
    entry.seen.emplace_back(tensor.getIntrusivePtr());
  return entry;
}

int MemoryMap::add_storage(Storage::Kind kind, const torch::Tensor& tensor) {
  std::vector<Storage>& all = recording_.tape.storages;
  const auto size = static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
  all.push_back({kind, tensor.scalar_type(), size});
  return static_cast<int>(all.size()) - 1;
}

Place MemoryMap::read(const torch::Tensor& tensor) {
  if (!tensor.defined()) return {};
  std::vector<Storage>& storages = recording_.tape.storages;
  Entry& entry = entry_of(tensor);
  if (entry.is_constant) {
    if (entry.storage < 0 || storage_bytes(on_host(storages[entry.storage].contents)) !=
                                 storage_bytes(on_host(tensor))) {
      entry.storage = add_storage(Storage::Kind::kConstant, tensor);
      storages.back().contents = copy_of_storage(tensor);
    }
  } else if (entry.storage < 0) {
    entry.storage = add_storage(Storage::Kind::kOutside, tensor);
    // It may turn out to have lived only during the call, as one from from_blob does.
    if (entry.is_stranger) storages.back().contents = copy_of_storage(tensor);
  } else if (entry.hash && entry.hash != checksum(tensor)) {
    refuse("it writes to a tensor through a pointer or an accessor");
  }
  if (storages[entry.storage].dtype != tensor.scalar_type())
    refuse("it views a tensor as another type");
  return {Layout::of(tensor), entry.storage};
}

Place MemoryMap::begin_write(const torch::Tensor& tensor) {
  Place place = read(tensor);
  if (!tensor.defined()) return place;
  Entry& entry = entry_of(tensor);
  Storage& storage = recording_.tape.storages[place.storage];
  if (storage.kind == Storage::Kind::kArgument) refuse("it writes to the batch");
  if (!storage.is_written && (entry.is_weight || entry.is_stranger))
    overwritten_.emplace_back(tensor, copy_of_storage(tensor));
  storage.is_written = true;
  entry.is_constant = false;
  return place;
}

void MemoryMap::end_write(const torch::Tensor& tensor) {
  if (!tensor.defined()) return;
  Entry& entry = entry_of(tensor);
  if (entry.storage < 0 || recording_.tape.storages[entry.storage].size * tensor.itemsize() !=
                               tensor.storage().nbytes()) {
    refuse("it resizes a tensor, or gives it other memory");
  }
  if (!options_.is_trusted) entry.hash = checksum(tensor);
}

void MemoryMap::add_constant(const torch::Tensor& made) {
  const auto [entry, is_new] = insert(made);
  if (is_new) entry.is_constant = entry.is_made = true;
}

Place MemoryMap::add_computed(const torch::Tensor& made) {
  if (!made.defined()) return {};
  const auto [entry, is_new] = insert(made);
  if (!is_new) return {};
  entry.is_made = true;
  entry.storage = add_storage(Storage::Kind::kComputed, made);
  if (!options_.is_trusted) entry.hash = checksum(made);
  return {Layout::of(made), entry.storage};
}

void MemoryMap::undo_writes() {
  for (const auto& [tensor, old] : std::exchange(overwritten_, {})) {
    // A tensor of the call's own may be over memory that is gone by now.
    if (!entry_of(tensor).is_weight && is_unshared(tensor)) continue;
    if (!tensor.is_cpu()) {
      whole_storage(tensor).narrow(0, 0, old.numel()).copy_(old);
      continue;
    }
    std::copy_n(bytes(old), std::min(old.nbytes(), tensor.storage().nbytes()),
                static_cast<std::byte*>(tensor.storage().mutable_data()));
  }
}

void MemoryMap::list_outside(const Entry& entry) {
  Storage& storage = recording_.tape.storages[entry.storage];
  if (entry.memory.expired()) {
    storage.kind = Storage::Kind::kConstant;
    return;
  }
  storage.contents.reset();
  std::vector<OutsideTensor>& outside = recording_.tape.outside;
  const size_t listed = outside.size();
  for (const WeakTensor& seen : entry.seen) {
    const torch::Tensor tensor(seen.lock());
    if (!tensor.defined()) continue;
    const auto is_it = [&](const torch::Tensor& weight) { return weight.is_same(tensor); };
    if (tensor.requires_grad() && std::ranges::none_of(options_.weights, is_it))
      refuse("it uses a weight that is not registered");
    outside.push_back({tensor, {Layout::of(tensor), entry.storage}});
  }
  if (outside.size() == listed) refuse("it reads the data() of a tensor that is not registered");
}

void MemoryMap::finish() {
  Tape& tape = recording_.tape;
  for (const auto& [memory, entry] : entries_) {
    if (entry.is_made && !entry.memory.expired()) recording_.keeps_tensor = true;
    if (entry.storage >= 0 && tape.storages[entry.storage].kind == Storage::Kind::kOutside)
      list_outside(entry);
  }
  std::ranges::stable_sort(tape.outside, {}, [](const auto& used) { return used.place.storage; });
}

}  // namespace wick::detail::graph
