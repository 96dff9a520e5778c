#pragma once
#include <wick/core/device.h>

#include <vector>

// "sim" is a second device for machines without one: LibTorch's PrivateUse1 backend, on host
// memory. Like a GPU it refuses to mix with CPU tensors, other than single numbers. It proves
// where tensors are and when they are read, and nothing about a real accelerator's kernels.
namespace wick::test {

/// Call it once, before any backward pass. The second device is the one that WICK_TEST_DEVICE
/// names, or else sim. LibTorch allows a process one accelerator, and takes sim for it.
void choose_second_device();

/// The CPU and the second device.
std::vector<torch::Device> devices();

bool has_sim();

/// What some work on this thread asks of the second device. CUDA tells only the waits.
struct Traffic {
  int64_t waits = 0;  // Reads, and uploads that block or are not from pinned memory.
  // A read is a copy to the CPU, an item(), or an operator whose shape depends on the data.
  int64_t reads = 0, uploads = 0, operators = 0;
};
Traffic traffic_of(c10::function_ref<void()> work);

}  // namespace wick::test
