#pragma once
#include <wick/core/random.h>
#include <wick/core/tensor_dict.h>
#include <wick/graph/detail/tape.h>

namespace wick::detail::graph {

struct RecordOptions {
  /// The weights and buffers that the function may use. Any other tensor that it reads, and that
  /// outlives the call, joins them.
  c10::ArrayRef<torch::Tensor> weights;
  std::span<Rng* const> streams;  // What it may draw from.
  bool fold_weights = false;      // Takes those for constants. Writes to them are not undone.
  bool is_trusted = false;        // Skips the search for writes through pointers.
};

struct Recording {
  Tape tape;
  std::vector<torch::Tensor> results;  // Copies of what the function returned.
  std::string obstacle;       // Why the tape cannot stand in for the function, if it cannot.
  bool keeps_tensor = false;  // Whether the function held on to a tensor that it made.
};

using RecordedFunction = c10::function_ref<std::vector<torch::Tensor>(const TensorDict& batch)>;

/// Runs `function` once, in gear 1, on a contiguous copy of `batch`. Then, even if it throws,
/// takes back its draws and what its operators wrote to tensors from outside.
Recording record(RecordedFunction function, const TensorDict& batch, const RecordOptions& options);

}  // namespace wick::detail::graph
