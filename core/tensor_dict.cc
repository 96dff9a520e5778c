#include <wick/core/tensor_dict.h>

#include <wick/core/detail/host.h>
#include <wick/core/detail/transfer.h>

#include <ATen/InferSize.h>

#include <algorithm>

namespace wick {
namespace {

bool covers(const Key& name, const Key& leaf) { return leaf == name || leaf.is_under(name); }

template <class Join>
TensorDict join_parts(const char* operation, const std::vector<TensorDict>& parts,
                      c10::IntArrayRef batch_size, Join join) {
  for (const TensorDict& part : parts) {
    TORCH_CHECK_VALUE(
        part.end() - part.begin() == parts[0].end() - parts[0].begin() &&
            std::ranges::all_of(parts[0], [&](const auto& entry) { return part.find(entry.key); }),
        operation, ": the parts have different keys, ", parts[0].keys(), " and ", part.keys(),
        ". Select the common ones first.");
  }
  TensorDict joined({}, batch_size);
  std::vector<torch::Tensor> leaves;
  for (const auto& [key, first] : parts[0]) {
    leaves.clear();
    for (const TensorDict& part : parts) {
      const torch::Tensor& leaf = leaves.emplace_back(part.at(key));
      TORCH_CHECK_VALUE(leaf.sizes().slice(part.dim()) == first.sizes().slice(part.dim()) &&
                            leaf.dtype() == first.dtype() && leaf.device() == first.device(),
                        operation, ": key \"", key, "\" is ", first.toString(), first.sizes(),
                        " in one part and ", leaf.toString(), leaf.sizes(), " in another.");
    }
    joined.set(key, join(leaves));
  }
  return joined;
}

torch::Tensor take_plain(const torch::Tensor& leaf, std::span<const int64_t> rows) {
  const c10::IntArrayRef row_shape = leaf.sizes().slice(1);
  torch::Tensor taken = detail::host_empty(
      detail::join_sizes(static_cast<int64_t>(rows.size()), row_shape), leaf.scalar_type());
  if (taken.numel() == 0) return taken;
  const std::byte* const from = detail::bytes(leaf);
  std::byte* const to = detail::bytes(taken);
  detail::with_row_size(c10::multiply_integers(row_shape) * leaf.itemsize(), [=](auto size) {
    // Shuffled rows of a large leaf miss the cache, so a few are asked for ahead.
    constexpr size_t kAhead = 8, kLine = 64, kMostBytes = 4 * kLine;
    for (size_t r = 0; r < rows.size(); ++r) {
      if (size > kLine / 2 && r + kAhead < rows.size()) {
        const std::byte* const ahead = from + rows[r + kAhead] * size;
        for (size_t i = 0; i < std::min<size_t>(size, kMostBytes); i += kLine)
          __builtin_prefetch(ahead + i);
        __builtin_prefetch(ahead + size - 1);
      }
      std::memcpy(to + r * size, from + rows[r] * size, size);
    }
  });
  return taken;
}

}  // namespace

TensorDict::TensorDict(std::initializer_list<Entry> entries, c10::IntArrayRef batch_size)
    : batch_size_(batch_size) {
  TORCH_CHECK_VALUE(std::ranges::all_of(batch_size, [](int64_t size) { return size >= 0; }),
                    "The batch size ", batch_size, " has a negative number in it.");
  entries_.reserve(entries.size());
  for (const auto& [key, value] : entries) {
    TORCH_CHECK_VALUE(!find(key), "The key \"", key, "\" is given twice.");
    set(key, value);
  }
}

Keys TensorDict::keys() const {
  Keys keys;
  keys.reserve(entries_.size());
  for (const Entry& entry : entries_) keys.push_back(entry.key);
  return keys;
}

bool TensorDict::contains(const Key& key) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) { return covers(key, entry.key); });
}

const torch::Tensor* TensorDict::find(const Key& key) const {
  const auto entry = std::ranges::find(entries_, key, &Entry::key);
  return entry == entries_.end() ? nullptr : &entry->value;
}

const torch::Tensor& TensorDict::at(const Key& key) const {
  if (const torch::Tensor* leaf = find(key)) return *leaf;
  TORCH_CHECK_VALUE(!contains(key), "The key \"", key, "\" names a branch, with ",
                    nested(key).keys(), " in it. Name a leaf, or call nested().");
  const Key literal = Key::literal(key.str());
  TORCH_CHECK_VALUE(!find(literal), "The key \"", key, "\" is one flat name here, not a path. Use ",
                    "Key::literal, or unflatten_keys().");
  TORCH_CHECK_VALUE(false, "Expected key \"", key, "\", found only ", keys(), ".");
}

TensorDict TensorDict::nested(const Key& key) const {
  TensorDict branch({}, batch_size_);
  for (const Entry& entry : entries_) {
    if (entry.key.is_under(key)) branch.entries_.push_back({entry.key.below(key), entry.value});
  }
  TORCH_CHECK_VALUE(!branch.empty(), "Expected a branch \"", key, "\", found only ", keys(), ".");
  return branch;
}

void TensorDict::check_shape(const Key& key, const torch::Tensor& value) const {
  TORCH_CHECK_VALUE(value.defined(), "Key \"", key, "\": the tensor is undefined.");
  TORCH_CHECK_VALUE(value.dim() >= dim() && value.sizes().slice(0, dim()) == batch_size(), "Key \"",
                    key, "\": expected a shape that starts with the batch size ", batch_size(),
                    ", found ", value.sizes(), ".");
}

TensorDict& TensorDict::set(Key key, torch::Tensor value) {
  check_shape(key, value);
  for (Entry& entry : entries_) {
    if (entry.key == key) {
      entry.value = std::move(value);
      return *this;
    }
    TORCH_CHECK_VALUE(!entry.key.is_under(key) && !key.is_under(entry.key), "The key \"", key,
                      "\" collides with \"", entry.key,
                      "\": a name is a leaf or a branch, not both. Erase or rename one.");
  }
  entries_.push_back({std::move(key), std::move(value)});
  return *this;
}

TensorDict& TensorDict::set(const Key& key, const TensorDict& branch) {
  TensorDict result = exclude({key});
  for (const auto& [name, value] : branch) result.set(key / name, value);
  return *this = std::move(result);
}

TensorDict& TensorDict::update(const TensorDict& other) {
  TensorDict result = *this;
  for (const auto& [key, value] : other) result.set(key, value);
  return *this = std::move(result);
}

TensorDict& TensorDict::erase(const Key& key) { return *this = exclude({key}); }

TensorDict TensorDict::select(const Keys& keys) const {
  for (const Key& key : keys) {
    TORCH_CHECK_VALUE(contains(key), "Expected key \"", key, "\", found only ", this->keys(), ".");
  }
  TensorDict selected({}, batch_size_);
  std::ranges::copy_if(entries_, std::back_inserter(selected.entries_), [&](const Entry& entry) {
    return std::ranges::any_of(keys, [&](const Key& key) { return covers(key, entry.key); });
  });
  return selected;
}

TensorDict TensorDict::exclude(const Keys& keys) const {
  TensorDict rest = *this;
  std::erase_if(rest.entries_, [&](const Entry& entry) {
    return std::ranges::any_of(keys, [&](const Key& key) { return covers(key, entry.key); });
  });
  return rest;
}

TensorDict TensorDict::flatten_keys(std::string_view separator) const {
  TensorDict flat({}, batch_size_);
  for (const auto& [key, value] : entries_) {
    const Key name = Key::literal(key.str(separator));
    TORCH_CHECK_VALUE(!flat.find(name), "flatten_keys: two keys collide as \"", name,
                      "\". Choose another separator.");
    flat.set(name, value);
  }
  return flat;
}

TensorDict TensorDict::unflatten_keys(std::string_view separator) const {
  TORCH_CHECK_VALUE(!separator.empty(), "unflatten_keys: the separator cannot be empty.");
  TensorDict tree({}, batch_size_);
  for (const auto& [key, value] : entries_) {
    const std::string name = key.str(separator);
    size_t end = name.find(separator);
    Key path = Key::literal(name.substr(0, end));
    while (end != std::string::npos) {
      const size_t start = end + separator.size();
      end = name.find(separator, start);
      path = path / Key::literal(name.substr(start, end - start));
    }
    TORCH_CHECK_VALUE(!tree.find(path), "unflatten_keys: two keys collide as \"", path, "\".");
    tree.set(path, value);
  }
  return tree;
}

TensorDict TensorDict::index(c10::ArrayRef<at::indexing::TensorIndex> indices) const {
  // A stand-in with just the batch dimensions finds the new batch size, and refuses an index
  // that would reach past them.
  const auto device = empty() ? torch::Device(torch::kCPU) : entries_[0].value.device();
  const auto stand_in = torch::empty({}, torch::dtype(torch::kByte).device(device));
  const auto indexed = stand_in.expand(batch_size_).index(indices);
  return apply(
      [&](const torch::Tensor& leaf) {
        auto whole = indices.vec();
        whole.insert(whole.end(), leaf.dim() - dim(), at::indexing::Slice());
        return leaf.index(whole);
      },
      indexed.sizes());
}

TensorDict TensorDict::take(std::span<const int64_t> rows) const {
  TORCH_CHECK_VALUE(dim() > 0, "take needs a batch dimension, and the batch size is [].");
  for (const int64_t row : rows) {
    TORCH_CHECK_INDEX(row >= 0 && row < batch_size_[0], "take: row ", row,
                      " is outside the batch size ", batch_size(), ".");
  }
  TensorDict taken({}, batch_size_);
  taken.batch_size_[0] = static_cast<int64_t>(rows.size());
  taken.entries_.reserve(entries_.size());
  torch::Tensor index;
  for (const auto& [key, leaf] : entries_) {
    if (detail::is_plain(leaf) && !leaf.requires_grad()) {
      taken.entries_.push_back({key, take_plain(leaf, rows)});
      continue;
    }
    if (!index.defined() || index.device() != leaf.device()) {
      index = detail::transfer(at::tensor(c10::IntArrayRef(rows.data(), rows.size()), torch::kLong),
                               leaf.device());
    }
    taken.entries_.push_back({key, leaf.index_select(0, index)});
  }
  return taken;
}

TensorDict TensorDict::reshape(c10::IntArrayRef batch_size) const {
  const c10::DimVector sizes = at::infer_size_dv(batch_size, numel());
  if (sizes == batch_size_) return *this;
  return apply(
      [&](const torch::Tensor& leaf) {
        return leaf.reshape(detail::join_sizes(sizes, leaf.sizes().slice(dim())));
      },
      sizes);
}

TensorDict TensorDict::with_batch_size(c10::IntArrayRef batch_size) const {
  return apply([](const torch::Tensor& leaf) { return leaf; }, batch_size);
}

TensorDict TensorDict::apply(const LeafFunction& function, c10::IntArrayRef new_batch_size) const {
  TensorDict result({}, new_batch_size);
  result.entries_.reserve(entries_.size());
  for (const auto& [key, leaf] : entries_) {
    result.entries_.push_back({key, function(leaf)});
    result.check_shape(key, result.entries_.back().value);
  }
  return result;
}

TensorDict TensorDict::to(const Device& device) const {
  const auto is_there = [&](const Entry& entry) { return entry.value.device() == device.get(); };
  if (std::ranges::all_of(entries_, is_there)) return *this;
  std::vector<torch::Tensor> leaves;
  leaves.reserve(entries_.size());
  for (const auto& [key, leaf] : entries_) leaves.push_back(leaf);
  leaves = detail::transfer_all(std::move(leaves), device.get());
  auto next = leaves.begin();
  return apply([&](const torch::Tensor& /*leaf*/) { return *next++; });
}

TensorDict TensorDict::to(torch::Dtype dtype) const {
  TORCH_CHECK_VALUE(c10::isFloatingType(dtype), "TensorDict::to casts between floating types, and ",
                    dtype, " is not one. Use apply() for other casts.");
  return apply(
      [&](const torch::Tensor& leaf) { return leaf.is_floating_point() ? leaf.to(dtype) : leaf; });
}

TensorDict TensorDict::clone() const {
  return apply([](const torch::Tensor& leaf) { return leaf.clone(); });
}

TensorDict TensorDict::detach() const {
  return apply(
      [](const torch::Tensor& leaf) { return leaf.requires_grad() ? leaf.detach() : leaf; });
}

TensorDict stack(const std::vector<TensorDict>& parts, int64_t dim) {
  TORCH_CHECK_VALUE(!parts.empty(), "stack needs at least one TensorDict.");
  dim = c10::maybe_wrap_dim(dim, parts[0].dim() + 1);
  for (const TensorDict& part : parts) {
    TORCH_CHECK_VALUE(part.batch_size() == parts[0].batch_size(), "stack: the batch sizes ",
                      parts[0].batch_size(), " and ", part.batch_size(), " differ.");
  }
  c10::DimVector sizes(parts[0].batch_size());
  sizes.insert(sizes.begin() + dim, static_cast<int64_t>(parts.size()));
  return join_parts("stack", parts, sizes, [&](const auto& all) { return torch::stack(all, dim); });
}

TensorDict cat(const std::vector<TensorDict>& parts, int64_t dim) {
  TORCH_CHECK_VALUE(!parts.empty() && parts[0].dim() > 0,
                    "cat needs at least one TensorDict, with a batch dimension.");
  dim = c10::maybe_wrap_dim(dim, parts[0].dim());
  c10::DimVector sizes(parts[0].batch_size());
  int64_t total = 0;
  for (const TensorDict& part : parts) {
    if (part.dim() == parts[0].dim()) sizes[dim] = part.batch_size()[dim];
    TORCH_CHECK_VALUE(part.batch_size() == c10::IntArrayRef(sizes), "cat: the batch sizes ",
                      parts[0].batch_size(), " and ", part.batch_size(),
                      " differ outside dimension ", dim, ".");
    total += sizes[dim];
  }
  sizes[dim] = total;
  return join_parts("cat", parts, sizes, [&](const auto& all) { return torch::cat(all, dim); });
}

std::ostream& operator<<(std::ostream& out, const TensorDict& dict) {
  std::map<std::vector<std::string>, torch::Tensor> sorted;
  for (const auto& [key, leaf] : dict) sorted.emplace(key.levels(), leaf);
  out << "TensorDict " << dict.batch_size();
  std::vector<std::string> previous;
  for (const auto& [levels, leaf] : sorted) {
    const size_t shared = std::ranges::mismatch(levels, previous).in1 - levels.begin();
    for (size_t level = shared; level < levels.size(); ++level) {
      out << '\n' << std::string(2 * level + 2, ' ') << levels[level] << ':';
    }
    out << ' ' << c10::getDtypeNames(leaf.scalar_type()).first << ' ' << leaf.sizes();
    if (!leaf.is_cpu()) out << " on " << leaf.device();
    if (leaf.numel() == 1) out << " = " << leaf.item();
    previous = levels;
  }
  return out;
}

}  // namespace wick
