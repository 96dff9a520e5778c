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

torch::Tensor flags(const std::vector<bool>& values) {
  torch::Tensor tensor = host_empty({std::ssize(values)}, torch::kBool);
  std::copy(values.begin(), values.end(), elements<bool>(tensor).begin());
  return tensor;
}

torch::Tensor as_rows_of(const torch::Tensor& flags, const torch::Tensor& leaf) {
  c10::DimVector sizes(flags.sizes());
  sizes.resize(leaf.dim(), 1);
  return flags.reshape(sizes);
}

}  // namespace wick::detail
