#pragma once
#include <torch/types.h>

#include <string>
#include <string_view>

namespace wick {

/// A device that is present, named by a string ("cpu", "cuda:1", "auto") or a torch::Device.
/// A misspelt or absent one throws; nothing falls back to the CPU. "auto" is CUDA if the machine
/// has it, and otherwise the CPU.
class Device {
 public:
  // NOLINTBEGIN(*-explicit-*): one parameter type takes every spelling.
  Device() = default;
  Device(torch::Device device);
  Device(torch::DeviceType type) : Device(torch::Device(type)) {}
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}
  // NOLINTEND(*-explicit-*)

  /// As tensors report it: the CPU without an index, any other device with one.
  torch::Device get() const { return device_; }

 private:
  torch::Device device_ = torch::kCPU;
};

/// Where this thread puts tensors that are made from sizes alone. At first, the CPU.
torch::Device default_device();
/// For LibTorch's own factories, which cannot see the default: torch::zeros(3, default_options()).
torch::TensorOptions default_options();

/// The tensor on `device`. Unlike Tensor::to, an upload does not wait for the device: it goes by
/// way of pinned memory, so the source may be changed at once. TensorDict::to moves many in one
/// piece.
torch::Tensor to_device(const torch::Tensor& tensor, const Device& device);

/// Sets the thread's default device, and restores the previous one at the end of the scope.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  torch::Device previous_;
};

}  // namespace wick
