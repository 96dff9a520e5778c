#pragma once
// Moving tensors between the host and a device with as little waiting as can be.
#include <torch/types.h>

#include <vector>

namespace wick::detail {

/// As wick::to_device. A tensor that is there already is returned itself.
torch::Tensor transfer(const torch::Tensor& tensor, torch::Device device);
/// The same for many. Those that come from one place go in one piece, so a download waits once.
std::vector<torch::Tensor> transfer_all(std::vector<torch::Tensor> tensors, torch::Device device);

/// Where tensors of some shapes and types lie in one array of bytes.
class Packing {
 public:
  Packing() = default;
  explicit Packing(c10::ArrayRef<torch::Tensor> like);

  int64_t bytes() const { return bytes_; }
  /// A new array with these tensors, on their device. There is at least one.
  torch::Tensor pack(c10::ArrayRef<torch::Tensor> tensors) const;
  /// Contiguous tensors over the array, which they keep alive. To LibTorch they share no memory.
  std::vector<torch::Tensor> unpack(const torch::Tensor& array) const;

 private:
  struct Part {
    size_t index;  // Among the tensors.
    c10::DimVector sizes;
    torch::Dtype dtype;
    int64_t bytes;
  };
  std::vector<Part> parts_;  // In the order of the array.
  int64_t bytes_ = 0;
};

}  // namespace wick::detail
