#pragma once
#include <wick/core/device.h>
#include <wick/core/key.h>

#include <torch/types.h>

#include <functional>
#include <span>

namespace wick {

/// Tensors under nested keys, whose leading dimensions [*B] are the same.
///
/// It is a value: a copy has its own keys and shares the tensors. Wherever a key may name a
/// branch ("next"), it stands for every leaf under it.
class TensorDict {
 public:
  struct Entry {
    Key key;
    torch::Tensor value;
  };

  TensorDict() = default;
  TensorDict(std::initializer_list<Entry> entries, c10::IntArrayRef batch_size = {});

  c10::IntArrayRef batch_size() const { return batch_size_; }
  int64_t dim() const { return static_cast<int64_t>(batch_size_.size()); }
  /// The number of steps: the product of the batch size.
  int64_t numel() const { return c10::multiply_integers(batch_size_); }
  bool empty() const { return entries_.empty(); }

  /// The leaves, in the order in which they were first set.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  Keys keys() const;

  /// Whether `key` names a leaf or a branch.
  bool contains(const Key& key) const;
  /// The leaf, or null.
  const torch::Tensor* find(const Key& key) const;
  const torch::Tensor& at(const Key& key) const;
  /// The branch, as a TensorDict of its own.
  TensorDict nested(const Key& key) const;

  /// Adds or replaces a leaf, whose shape must start with the batch size.
  TensorDict& set(Key key, torch::Tensor value);
  /// Adds or replaces a whole branch.
  TensorDict& set(const Key& key, const TensorDict& branch);
  /// Sets every leaf of `other`, and keeps the rest. Changes nothing if one does not fit.
  TensorDict& update(const TensorDict& other);
  TensorDict& erase(const Key& key);

  /// Only these leaves and branches, all of which must exist.
  TensorDict select(const Keys& keys) const;
  TensorDict exclude(const Keys& keys) const;
  /// One level of names, joined by `separator`. Two paths with the same name are an error.
  TensorDict flatten_keys(std::string_view separator = ".") const;
  TensorDict unflatten_keys(std::string_view separator = ".") const;

  /// Indexes the batch dimensions as torch::Tensor::index does: by integers, slices, None,
  /// Ellipsis, index tensors and masks.
  TensorDict index(c10::ArrayRef<at::indexing::TensorIndex> indices) const;
  TensorDict operator[](const at::indexing::TensorIndex& first) const { return index({first}); }
  /// Copies of the given rows of the first dimension. On the CPU, much faster than `index`.
  TensorDict take(std::span<const int64_t> rows) const;

  /// Reshapes the batch dimensions; one of the sizes may be -1.
  TensorDict reshape(c10::IntArrayRef batch_size) const;
  TensorDict flatten() const { return reshape({numel()}); }
  /// The same tensors, with more or fewer of their leading dimensions counted as the batch.
  TensorDict with_batch_size(c10::IntArrayRef batch_size) const;

  using LeafFunction = std::function<torch::Tensor(const torch::Tensor&)>;
  TensorDict apply(const LeafFunction& function) const { return apply(function, batch_size_); }
  TensorDict apply(const LeafFunction& function, c10::IntArrayRef new_batch_size) const;

  TensorDict to(const Device& device) const;
  /// Casts the floating-point leaves; flags and indices keep their type.
  TensorDict to(torch::Dtype dtype) const;
  TensorDict clone() const;
  TensorDict detach() const;

 private:
  void check_shape(const Key& key, const torch::Tensor& value) const;

  c10::DimVector batch_size_;
  std::vector<Entry> entries_;
};

/// Joins TensorDicts that have the same keys, along a new or an existing batch dimension.
TensorDict stack(const std::vector<TensorDict>& parts, int64_t dim = 0);
TensorDict cat(const std::vector<TensorDict>& parts, int64_t dim = 0);

/// The tree of keys, with each leaf's type and shape, and its value if it has only one.
std::ostream& operator<<(std::ostream& out, const TensorDict& dict);

}  // namespace wick
