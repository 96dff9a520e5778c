#pragma once
#include <wick/core/tensor_dict.h>

#include <string_view>

// Reading a batch with errors that say what to fix. `writer` names what should have set the key,
// such as "the collector".
namespace wick {

const torch::Tensor& required(const TensorDict& batch, const Key& key, std::string_view writer);

/// One number a step, detached. Accepts [*B] or [*B, 1], and returns [*B].
torch::Tensor per_step(const TensorDict& batch, const Key& key, std::string_view writer);

/// `pointer`, unless it is null. `message` says what was needed.
template <class Pointer>
Pointer not_null(Pointer pointer, const char* message) {
  TORCH_CHECK_VALUE(pointer, message);
  return pointer;
}

/// Throws, naming `operation`, unless the tensors have one shape. Nothing broadcasts quietly.
void check_same_shape(std::string_view operation, std::initializer_list<torch::Tensor> tensors);

/// Throws, naming the key and both devices, if a leaf is not on `device`.
void check_device(const TensorDict& batch, torch::Device device);

/// Throws `message` unless every element of `condition` is true. On the CPU it throws at once.
/// Elsewhere looking would stall the device, so it leaves a flag there for `raise_faults`.
void check_all(const torch::Tensor& condition, const std::string& message);

/// Reads the flags that `check_all` has left on this thread, and throws for the first that is set.
/// Trainers call it before each log and checkpoint.
void raise_faults();

namespace detail {
/// Has `raise_faults` read `held`, a bool on a device that later work may clear, and set it again.
void watch_flag(const torch::Tensor& held, const std::string& message);
/// `tensors` on the host. The flags come along, so that `raise_faults` need not wait again.
TensorDict download_with_flags(const TensorDict& tensors);
}  // namespace detail

}  // namespace wick
