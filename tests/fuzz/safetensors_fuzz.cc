#include <wick/core/safetensors.h>

#include <cstdint>

// Any bytes give tensors that can be read whole, or a ValueError.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    size_t total = 0;
    for (const auto& [name, tensor] :
         wick::parse_safetensors(std::as_bytes(std::span(data, size))).tensors) {
      // Copied here, where the sanitizer sees it, and not inside LibTorch.
      const auto* start = static_cast<const char*>(tensor.const_data_ptr());
      total += std::string(start, start + tensor.nbytes()).size();
    }
    if (total > size) __builtin_trap();
  } catch (const c10::ValueError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
