#pragma once
#include <wick/graph/detail/record.h>

#include <unordered_map>

namespace wick::detail::graph {

/// What a recording knows of each piece of memory that it has seen. It fills in the tape's
/// storages, and keeps no memory alive that the function has let go of.
class MemoryMap {
 public:
  MemoryMap(Recording& recording, const TensorDict& batch, const RecordOptions& options);

  /// The first reason stands.
  void refuse(std::string obstacle);

  /// Whether it is a dense tensor.
  static bool is_ordinary(const torch::Tensor& tensor);
  bool is_constant(const torch::Tensor& tensor) { return entry_of(tensor).is_constant; }

  Place read(const torch::Tensor& tensor);
  /// Around an operator that writes to the tensor.
  Place begin_write(const torch::Tensor& tensor);
  void end_write(const torch::Tensor& tensor);

  void add_constant(const torch::Tensor& made);
  /// Undefined if the tensor views memory that is known already.
  Place add_computed(const torch::Tensor& made);

  static uint32_t checksum(const torch::Tensor& tensor);

  /// Puts back what was written to tensors from outside.
  void undo_writes();
  /// Lists the tensors from outside. Call it once the function's own are gone.
  void finish();

 private:
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  struct Entry {
    c10::weak_intrusive_ptr<c10::StorageImpl> memory;
    int storage = -1;  // On the tape. For a constant, that of its latest contents.
    bool is_constant = false, is_made = false, is_weight = false;
    std::optional<uint32_t> hash;  // Of what the last operator left there.
    bool is_stranger = false;      // It was there before, and is no weight.
    std::vector<WeakTensor> seen;  // The tensors over it, unless it was made in the call.
  };

  std::pair<Entry&, bool> insert(const torch::Tensor& tensor);
  Entry& entry_of(const torch::Tensor& tensor);
  int add_storage(Storage::Kind kind, const torch::Tensor& tensor);
  void list_outside(const Entry& entry);

  Recording& recording_;
  const RecordOptions& options_;
  std::unordered_map<const c10::StorageImpl*, Entry> entries_;
  std::vector<std::pair<torch::Tensor, torch::Tensor>> overwritten_;  // Each with its old bytes.
};

}  // namespace wick::detail::graph
