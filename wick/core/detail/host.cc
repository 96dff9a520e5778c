#include <wick/core/detail/host.h>

#include <ATen/EmptyTensor.h>

namespace wick::detail {

torch::Tensor host_empty(c10::IntArrayRef sizes, torch::Dtype dtype) {
  return torch::Tensor(at::detail::empty_cpu(sizes, dtype));
}

torch::Tensor host_scalar(float value) {
  torch::Tensor scalar = host_empty({});
  elements(scalar)[0] = value;
  return scalar;
}

}  // namespace wick::detail
