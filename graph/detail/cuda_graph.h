#pragma once
// The only part of Wick that knows CUDA.
#include <torch/types.h>

#include <memory>

namespace wick::detail::graph {

/// The kernels that some work launches, to be launched again in one call on the same addresses.
class CudaGraph {
 public:
  /// Why there can be none on this device; empty if there can.
  static std::string why_absent(torch::Device device);

  /// Calls `work` twice: to warm it up, which is all that runs, and to capture it. Throws if it
  /// waits for the GPU. The device's generator is left as it was. Make it within
  /// GeneratorShare::alone.
  CudaGraph(torch::Device device, c10::function_ref<void()> work);
  ~CudaGraph();

  /// On the current stream.
  void replay();

 private:
  struct Captured;
  std::unique_ptr<Captured> captured_;
};

}  // namespace wick::detail::graph
