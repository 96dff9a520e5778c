#pragma once
#include <wick/core/random.h>
#include <wick/core/tensor_dict.h>

#include <bit>

namespace wick::detail::graph {

/// That of the first leaf.
inline torch::Device device_of(const TensorDict& batch) {
  return batch.empty() ? torch::Device(torch::kCPU) : batch.begin()->value.device();
}

/// One call of a module's function.
struct Request {
  const TensorDict& batch;
  c10::function_ref<TensorDict(const TensorDict&)> function;
  int variant = 0;                // Tells apart the functions of one module.
  std::span<Rng* const> streams;  // What the function draws from.
  /// If it is given, the gradient of this number is added to the module's parameters.
  torch::Tensor (*objective)(const TensorDict& results) = nullptr;
  bool repeats = false;   // Many steps will follow on the same weights.
  bool any_rows = false;  // The batch's first size varies, so one plan should serve many.

  torch::Device device() const { return device_of(batch); }
  int64_t rows() const { return batch.dim() > 0 ? batch.batch_size()[0] : 1; }
  /// How many rows its plan has.
  int64_t capacity() const {
    return any_rows ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows()))) : rows();
  }
};

}  // namespace wick::detail::graph
