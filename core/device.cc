#include <wick/core/device.h>

#include <wick/core/detail/transfer.h>

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <algorithm>
#include <cctype>

namespace wick {
namespace {

thread_local torch::Device current_default = torch::kCPU;

int device_count(torch::DeviceType type) {
  if (type == torch::kCPU) return 1;
  if (type == torch::kMeta || !c10::impl::hasDeviceGuardImpl(type)) return 0;
  return c10::impl::getDeviceGuardImpl(type)->deviceCount();
}

const char* why_absent(torch::DeviceType type) {
  if (type != torch::kCUDA) return "this LibTorch has none of its kind. Use auto, cpu or cuda.";
  if (c10::impl::hasDeviceGuardImpl(type))
    return "CUDA finds no GPU. Check the driver and CUDA_VISIBLE_DEVICES, or use cpu or auto.";
  return "this LibTorch has no CUDA. Use cpu or auto, or build with WICK_LIBTORCH=cuda.";
}

torch::Device parse_device(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  if (lower == "auto") return device_count(torch::kCUDA) > 0 ? torch::kCUDA : torch::kCPU;
  try {
    const torch::Device device(lower);
    TORCH_CHECK(device.str() == lower);  // Its index wraps round at 256.
    return device;
  } catch (const c10::Error&) {
    TORCH_CHECK_VALUE(false, "There is no device named \"", name,
                      "\". Use auto, cpu, cuda or cuda:N.");
  }
}

}  // namespace

Device::Device(torch::Device device) {
  const int count = device_count(device.type());
  const std::string kind = c10::DeviceTypeName(device.type(), true);
  TORCH_CHECK_VALUE(count > 0, "The device ", device, " is absent: ", why_absent(device.type()));
  TORCH_CHECK_VALUE(device.index() < count, "The device ", device, " is absent: the last one is ",
                    kind, ":", count - 1, ".");
  if (device.is_cpu()) return;
  device_ = device.has_index() ? device : c10::impl::getDeviceGuardImpl(device.type())->getDevice();
}

Device::Device(std::string_view name) : Device(parse_device(name)) {}

torch::Device default_device() { return current_default; }
torch::TensorOptions default_options() { return torch::device(current_default); }

torch::Tensor to_device(const torch::Tensor& tensor, const Device& device) {
  return detail::transfer(tensor, device.get());
}

DeviceScope::DeviceScope(const Device& device)
    : previous_(std::exchange(current_default, device.get())) {}
DeviceScope::~DeviceScope() { current_default = previous_; }

}  // namespace wick
