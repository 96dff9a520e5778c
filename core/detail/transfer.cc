#include <wick/core/detail/transfer.h>

#include <wick/core/detail/host_op.h>

#include <algorithm>
#include <bit>

namespace wick::detail {
namespace {

/// LibTorch never gives pinned memory back, and beside so long a copy a wait costs little.
constexpr size_t kMostPinnedBytes = 256 << 20;

bool can_be_packed(const torch::Tensor& tensor) {
  return tensor.layout() == torch::kStrided && !tensor.requires_grad() && tensor.numel() > 0;
}

torch::Tensor upload_packed(const Packing& packing, const std::vector<torch::Tensor>& tensors,
                            torch::Device device) {
  const torch::Tensor staged =
      torch::empty({packing.bytes()}, torch::dtype(torch::kByte).pinned_memory(true));
  const std::vector<torch::Tensor> parts = packing.unpack(staged);
  for (size_t i = 0; i < parts.size(); ++i) parts[i].copy_(tensors[i]);
  return staged.to(device, /*non_blocking=*/true);
}

}  // namespace

torch::Tensor transfer(const torch::Tensor& tensor, torch::Device device) {
  if (tensor.device() == device) return tensor;
  if (!tensor.is_cpu() || !can_be_packed(tensor) || tensor.nbytes() > kMostPinnedBytes)
    return tensor.to(device);
  // This always copies, and LibTorch keeps the copy until the device has read it.
  return at::_pin_memory(tensor.contiguous()).to(device, /*non_blocking=*/true);
}

std::vector<torch::Tensor> transfer_all(std::vector<torch::Tensor> tensors, torch::Device device) {
  std::vector<torch::Tensor*> places;
  std::vector<torch::Tensor> together;
  size_t total = 0;
  for (torch::Tensor& tensor : tensors) {
    if (!tensor.defined() || tensor.device() == device) continue;
    // A recording cannot follow the pointers of packed tensors.
    if (!is_recording() && can_be_packed(tensor) && total + tensor.nbytes() <= kMostPinnedBytes &&
        (together.empty() || tensor.device() == together[0].device())) {
      total += tensor.nbytes();
      places.push_back(&tensor);
      together.push_back(tensor);
    } else {
      tensor = transfer(tensor, device);
    }
  }
  if (together.size() == 1) *places[0] = transfer(together[0], device);
  if (together.size() <= 1) return tensors;

  const Packing packing(together);
  const std::vector<torch::Tensor> moved =
      packing.unpack(together[0].is_cpu() ? upload_packed(packing, together, device)
                                          : packing.pack(together).to(device));
  for (size_t i = 0; i < moved.size(); ++i) *places[i] = moved[i];
  return tensors;
}

Packing::Packing(c10::ArrayRef<torch::Tensor> like) {
  for (const torch::Tensor& tensor : like) {
    parts_.push_back({parts_.size(), c10::DimVector(tensor.sizes()), tensor.scalar_type(),
                      static_cast<int64_t>(tensor.nbytes())});
    bytes_ += parts_.back().bytes;
  }
  // With the roundest lengths first, each part is aligned, and no padding is needed.
  std::ranges::stable_sort(parts_, std::greater(), [](const Part& part) {
    return std::countr_zero(static_cast<uint64_t>(part.bytes));
  });
}

torch::Tensor Packing::pack(c10::ArrayRef<torch::Tensor> tensors) const {
  std::vector<torch::Tensor> pieces;
  for (const Part& part : parts_) {
    const torch::Tensor plain = tensors[part.index].contiguous();
    pieces.push_back(plain.as_strided({plain.numel()}, {1}).view(torch::kByte));
  }
  return torch::cat(pieces);
}

std::vector<torch::Tensor> Packing::unpack(const torch::Tensor& array) const {
  std::vector<torch::Tensor> tensors(parts_.size());
  auto* next = static_cast<std::byte*>(array.data_ptr());
  for (const Part& part : parts_) {
    tensors[part.index] = at::for_blob(std::exchange(next, next + part.bytes), part.sizes)
                              .deleter([array](void* /*data*/) {})
                              .options(torch::dtype(part.dtype).device(array.device()))
                              .target_device(array.device())
                              .make_tensor();
  }
  return tensors;
}

}  // namespace wick::detail
