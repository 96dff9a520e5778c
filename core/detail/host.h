#pragma once
#include <wick/core/execution.h>
#include <wick/kernels/elementwise.h>
#include <wick/kernels/matrix.h>

#include <torch/types.h>

#include <cstring>
#include <span>

// Between tensors and the plain memory that kernels work on.
namespace wick::detail {

/// Whether the tensor's elements lie in order in host memory.
inline bool is_plain(const torch::Tensor& tensor) {
  return tensor.is_cpu() && tensor.layout() == torch::kStrided && tensor.is_contiguous() &&
         tensor.unsafeGetTensorImpl()->unsafe_storage() && !tensor.is_neg() &&
         !tensor._is_zerotensor();
}
inline bool is_plain(const torch::Tensor& tensor, torch::Dtype dtype) {
  return tensor.scalar_type() == dtype && is_plain(tensor);
}
inline bool is_plain_float(const torch::Tensor& tensor) { return is_plain(tensor, torch::kFloat); }

/// As data_ptr, which costs a call into LibTorch, for a plain tensor.
inline std::byte* bytes(const torch::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  return static_cast<std::byte*>(impl.unsafe_storage().mutable_data()) +
         impl.storage_offset() * impl.itemsize();
}

/// The elements of a plain tensor.
template <class T = float>
std::span<T> elements(const torch::Tensor& tensor) {
  return {reinterpret_cast<T*>(bytes(tensor)), static_cast<size_t>(tensor.numel())};
}

/// A plain float tensor, as rows of its last dimension.
inline kernels::Matrix matrix(const torch::Tensor& tensor) {
  const auto cols = static_cast<size_t>(tensor.sizes().back());
  return {static_cast<float*>(tensor.data_ptr()), static_cast<size_t>(tensor.numel()) / cols, cols};
}

/// torch::empty on the CPU, at a third of the cost.
torch::Tensor host_empty(c10::IntArrayRef sizes, torch::Dtype dtype = torch::kFloat);
torch::Tensor host_scalar(float value);
/// A bool vector on the CPU.
torch::Tensor flags(const std::vector<bool>& values);
/// Flags [*B] or [*B, 1], shaped to broadcast over `leaf` [*B, ...].
torch::Tensor as_rows_of(const torch::Tensor& flags, const torch::Tensor& leaf);

/// Tells autograd that a kernel has written to the tensor.
inline void mark_written(const torch::Tensor& tensor) {
  if (!tensor.is_inference()) tensor.unsafeGetTensorImpl()->bump_version();
}

/// Whether nothing else can see the tensor's memory, so that it is safe to write over.
inline bool is_unshared(const torch::Tensor& tensor) {
  return tensor.use_count() == 1 && tensor.storage().use_count() == 1;
}

inline c10::DimVector join_sizes(c10::IntArrayRef front, c10::IntArrayRef back) {
  c10::DimVector sizes(front.begin(), front.end());
  sizes.append(back.begin(), back.end());
  return sizes;
}

inline kernels::Readers readers_of_weights() {
  return thread_count() > 1 ? kernels::Readers::kOtherThreads : kernels::Readers::kThisThread;
}

/// Calls `body(part)`, where `part(span)` is some of a span's elements, so that all are covered. It
/// uses several threads if the `total` of elements is large.
template <class Body>
void for_parts(size_t total, Body body) {
  constexpr size_t kWorthSplitting = 32'768, kLineFloats = 16;
  const size_t parts = total < kWorthSplitting ? 1 : thread_count();
  const auto run = [&](size_t index) {
    body([=](std::span<float> all) {
      const auto start = [&](size_t part) {
        return part == parts ? all.size() : all.size() * part / parts / kLineFloats * kLineFloats;
      };
      return all.subspan(start(index), start(index + 1) - start(index));
    });
  };
  parts == 1 ? run(0) : parallel_for(parts, run);
}

/// Calls `body(size)`, with a compile-time size for the usual small rows so that copies inline.
template <class Body>
void with_row_size(size_t size, Body body) {
  const auto is = [&]<size_t kSize>() {
    return size == kSize && (body(std::integral_constant<size_t, kSize>()), true);
  };
  if (!(is.template operator()<4>() || is.template operator()<1>() || is.template operator()<8>() ||
        is.template operator()<12>() || is.template operator()<16>())) {
    body(size);
  }
}

/// std::memcpy, without its call for the few bytes that a step has.
inline void copy_bytes(const void* source, void* target, size_t size) {
  const auto* const from = static_cast<const std::byte*>(source);
  auto* const to = static_cast<std::byte*>(target);
  const auto both_ends = [&]<size_t kPiece>() {
    if (size < kPiece || size > 2 * kPiece) return false;
    std::memcpy(to, from, kPiece);
    std::memcpy(to + size - kPiece, from + size - kPiece, kPiece);
    return true;
  };
  if (!(both_ends.operator()<4>() || both_ends.operator()<16>() || both_ends.operator()<8>() ||
        both_ends.operator()<32>()))
    std::memcpy(to, from, size);
}

/// Copies `count` rows of `size` bytes between arrays whose rows lie the given strides apart.
inline void copy_rows(const std::byte* from, size_t from_stride, std::byte* to, size_t to_stride,
                      size_t size, size_t count) {
  with_row_size(size, [=](auto fixed) {
    for (size_t r = 0; r < count; ++r)
      std::memcpy(to + r * to_stride, from + r * from_stride, fixed);
  });
}

}  // namespace wick::detail
