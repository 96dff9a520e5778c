#include <wick/trainers/detail/across_ranks.h>

#include <wick/core/communicator.h>
#include <wick/core/detail/host.h>

namespace wick::detail {
namespace {

template <class T>
void pack_into(std::vector<T>& buffer, const torch::Tensor& tensor) {
  constexpr torch::Dtype kType = c10::CppTypeToScalarType<T>::value;
  const torch::Tensor host =
      is_plain(tensor, kType) ? tensor : tensor.detach().to(torch::kCPU, kType).contiguous();
  buffer.insert(buffer.end(), elements<T>(host).begin(), elements<T>(host).end());
}

template <class T>
void unpack_from(T* numbers, const torch::Tensor& tensor) {
  constexpr torch::Dtype kType = c10::CppTypeToScalarType<T>::value;
  if (!is_plain(tensor, kType)) {
    tensor.copy_(torch::from_blob(numbers, tensor.sizes(), kType));
    return;
  }
  std::copy_n(numbers, tensor.numel(), elements<T>(tensor).begin());
  mark_written(tensor);
}

// The buffer has each gradient after a flag for its presence, and then the terms' means.
template <class T>
TensorDict average_as(const std::vector<torch::Tensor>& parameters, const TensorDict& terms) {
  thread_local std::vector<T> buffer;
  buffer.clear();
  for (const torch::Tensor& parameter : parameters) {
    const torch::Tensor& grad = parameter.grad();
    buffer.push_back(grad.defined() ? 1 : 0);
    grad.defined() ? pack_into(buffer, grad) : buffer.resize(buffer.size() + parameter.numel());
  }
  for (const auto& [key, term] : terms)
    pack_into(buffer, term.numel() == 1 ? term : term.mean(torch::kFloat));

  communicator().sum(buffer);
  const T share = T{1} / static_cast<T>(communicator().size());
  for (T& number : buffer) number *= share;

  T* next = buffer.data();
  for (const torch::Tensor& parameter : parameters) {
    if (*next++ > 0) {
      if (!parameter.grad().defined()) parameter.mutable_grad() = torch::empty_like(parameter);
      unpack_from(next, parameter.grad());
    }
    next += parameter.numel();
  }
  return terms.apply([&](const torch::Tensor& term) {
    const T mean = *next++;
    if (term.dim() == 0 && is_plain_float(term)) return host_scalar(static_cast<float>(mean));
    return torch::full_like(term, mean,
                            term.is_floating_point() ? term.scalar_type() : torch::kFloat);
  });
}

}  // namespace

void copy_from_first_rank(const std::vector<torch::Tensor>& tensors) {
  const torch::NoGradGuard no_grad;
  for (const torch::Tensor& tensor : tensors) {
    if (!tensor.defined() || !tensor.is_floating_point()) continue;
    std::vector<double> numbers;
    communicator().rank() == 0 ? pack_into(numbers, tensor) : numbers.resize(tensor.numel());
    communicator().sum(numbers);
    unpack_from(numbers.data(), tensor);
  }
}

void average_in_place(const std::vector<torch::Tensor>& tensors) {
  if (tensors.empty()) return;
  const torch::NoGradGuard no_grad;
  std::vector<double> numbers;
  for (const torch::Tensor& tensor : tensors) pack_into(numbers, tensor);
  communicator().sum(numbers);
  for (double& number : numbers) number /= communicator().size();
  double* next = numbers.data();
  for (const torch::Tensor& tensor : tensors)
    unpack_from(std::exchange(next, next + tensor.numel()), tensor);
}

TensorDict average_over_ranks(const std::vector<torch::Tensor>& parameters,
                              const TensorDict& terms) {
  const torch::NoGradGuard no_grad;
  const bool wide = std::ranges::any_of(
      parameters, [](const auto& each) { return each.scalar_type() == torch::kDouble; });
  return wide ? average_as<double>(parameters, terms) : average_as<float>(parameters, terms);
}

}  // namespace wick::detail
