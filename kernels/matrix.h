#pragma once
#include <cstddef>
#include <type_traits>

namespace wick::kernels {

/// A row-major view of floats, at any alignment. Rows lie `stride` floats apart.
template <class T>
struct MatrixView {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::size_t stride = cols;

  T* row(std::size_t r) const { return data + r * stride; }
  T& operator()(std::size_t r, std::size_t c) const { return data[r * stride + c]; }

  MatrixView slice_rows(std::size_t first, std::size_t count) const {
    return {data ? row(first) : nullptr, count, cols, stride};
  }
  MatrixView slice_cols(std::size_t first, std::size_t count) const {
    return {data + first, rows, count, stride};
  }
  operator MatrixView<const T>() const  // NOLINT(google-explicit-constructor)
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride};
  }
};

using Matrix = MatrixView<float>;
using ConstMatrix = MatrixView<const float>;

/// Activations whose slope can be told from their output, so a pass keeps one buffer a layer.
enum class Activation { kIdentity, kRelu, kTanh, kElu };

}  // namespace wick::kernels
