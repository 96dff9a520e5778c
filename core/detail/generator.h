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

}  // namespace wick::detail
