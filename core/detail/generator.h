#pragma once
#include <ATen/Context.h>
#include <torch/types.h>

#include <mutex>

namespace wick::detail {

/// The state of one of LibTorch's generators, which operators such as dropout draw from.
struct SavedGenerator {
  at::Generator generator;
  torch::Tensor state;

  static SavedGenerator of(at::Generator generator) {
    const std::scoped_lock lock(generator.mutex());
    return {generator, generator.get_state()};
  }
  /// Of the device's default one.
  static SavedGenerator of(torch::Device device) {
    return of(at::globalContext().defaultGenerator(device));
  }

  void restore() const {
    at::Generator same = generator;
    const std::scoped_lock lock(same.mutex());
    same.set_state(state);
  }
};

/// While CUDA captures a graph, a draw from its generator on any other thread throws. So work that
/// may draw holds one of these, and a capture waits for all of them. They may nest.
class GeneratorShare {
 public:
  /// It does nothing off CUDA.
  explicit GeneratorShare(torch::Device device);
  ~GeneratorShare();
  GeneratorShare(const GeneratorShare&) = delete;
  GeneratorShare& operator=(const GeneratorShare&) = delete;

  /// Runs `capture` while no other thread has a share.
  static void alone(c10::function_ref<void()> capture);

 private:
  bool is_held_;
};

}  // namespace wick::detail
