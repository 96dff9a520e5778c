#include <wick/trainers/detail/across_ranks.h>

#include <wick/core/communicator.h>
#include <wick/core/detail/host.h>
#include <wick/core/detail/transfer.h>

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

/// Runs `change` on the tensors, which it gets on the host. Those that are on a device come down in
/// one piece, and go back in one.
void change_on_host(const std::vector<torch::Tensor>& tensors,
                    c10::function_ref<void(const std::vector<torch::Tensor>&)> change) {
  const auto away = std::ranges::find_if_not(tensors, &torch::Tensor::is_cpu);
  if (away == tensors.end()) return change(tensors);
  const std::vector<torch::Tensor> host = transfer_all(tensors, torch::kCPU);
  change(host);
  at::_foreach_copy_(tensors, transfer_all(host, away->device()));
}

// The buffer has each gradient after a flag for its presence, and then the terms' means.
template <class T>
TensorDict average_as(const std::vector<torch::Tensor>& parameters, const TensorDict& terms) {
  std::vector<torch::Tensor> own;  // A gradient for each parameter, and then the means.
  for (const torch::Tensor& parameter : parameters)
    own.push_back(parameter.grad().defined() ? parameter.grad() : torch::zeros_like(parameter));
  for (const auto& [key, term] : terms) {
    const torch::Dtype dtype = term.is_floating_point() ? term.scalar_type() : torch::kFloat;
    own.push_back(term.dim() == 0 && is_plain_float(term) ? host_scalar(elements(term)[0])
                                                          : term.mean(dtype));
  }

  change_on_host(own, [&](const std::vector<torch::Tensor>& host) {
    thread_local std::vector<T> buffer;
    buffer.clear();
    for (size_t i = 0; i < host.size(); ++i) {
      if (i < parameters.size()) buffer.push_back(parameters[i].grad().defined() ? 1 : 0);
      pack_into(buffer, host[i]);
    }
    communicator().sum(buffer);
    const T share = T{1} / static_cast<T>(communicator().size());
    for (T& number : buffer) number *= share;
    T* next = buffer.data();
    for (size_t i = 0; i < host.size(); ++i) {
      if (i < parameters.size() && *next++ > 0) parameters[i].mutable_grad() = own[i];
      unpack_from(std::exchange(next, next + host[i].numel()), host[i]);
    }
  });
  auto mean = own.begin() + std::ssize(parameters);
  return terms.apply([&](const torch::Tensor& term) {
    return term.dim() == 0 ? *mean++ : mean++->expand_as(term).contiguous();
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
  change_on_host(tensors, [](const std::vector<torch::Tensor>& host) {
    std::vector<double> numbers;
    for (const torch::Tensor& tensor : host) pack_into(numbers, tensor);
    communicator().sum(numbers);
    for (double& number : numbers) number /= communicator().size();
    double* next = numbers.data();
    for (const torch::Tensor& tensor : host)
      unpack_from(std::exchange(next, next + tensor.numel()), tensor);
  });
}

TensorDict average_over_ranks(const std::vector<torch::Tensor>& parameters,
                              const TensorDict& terms) {
  const torch::NoGradGuard no_grad;
  const bool wide = std::ranges::any_of(
      parameters, [](const auto& each) { return each.scalar_type() == torch::kDouble; });
  return wide ? average_as<double>(parameters, terms) : average_as<float>(parameters, terms);
}

}  // namespace wick::detail
