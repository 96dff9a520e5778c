// The tile kernels that take one element at a time: copies, indexing, and whole numbers.
#include <wick/kernels/dense.h>
#include <wick/kernels/tile.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace wick::kernels {
namespace {

template <class From, class To>
To convert(From x) {
  // A float outside an int64's range, NaN too, becomes what x86 makes of it.
  if constexpr (std::is_floating_point_v<From> && std::is_same_v<To, int64_t>) {
    if (!(x > -0x1p63 && x < 0x1p63)) return INT64_MIN;
  }
  return static_cast<To>(x);
}

template <class From, class To>
void copy_tile(const Tile& whole) {
  Tile tile = whole;
  if (tile.rows > 16 && tile.row_stride[1] == 0 && tile.col_stride[0] == 1 &&
      tile.row_stride[0] == tile.cols) {
    // One row, repeated: each copy doubles what is there.
    const size_t size = std::exchange(tile.rows, 1) * tile.cols;
    copy_tile<From, To>(tile);
    To* const out = tile.row<To>(0, 0);
    for (size_t done = tile.cols; done < size; done *= 2)
      std::copy_n(out, std::min(done, size - done), out + done);
    return;
  }
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, float>) {
    if (tile.row_stride[1] == 1 && tile.col_stride[0] == 1 && tile.rows >= 4 && tile.cols >= 8) {
      return transpose({tile.row<float>(1, 0), tile.cols, tile.rows, tile.col_stride[1]},
                       {tile.row<float>(0, 0), tile.rows, tile.cols, tile.row_stride[0]});
    }
  }
  if (tile.cols < 8 && tile.rows > tile.cols) {  // The longer loop goes inside.
    std::swap(tile.rows, tile.cols);
    std::swap(tile.row_stride, tile.col_stride);
  }
  const size_t cols = tile.cols, in_stride = tile.col_stride[1], out_stride = tile.col_stride[0];
  for (size_t r = 0; r < tile.rows; ++r) {
    const From* __restrict const in = tile.row<From>(1, r);
    To* __restrict const out = tile.row<To>(0, r);
    if (out_stride == 1 && in_stride == 0) {
      std::fill_n(out, cols, convert<From, To>(*in));
    } else if (out_stride == 1 && in_stride == 1) {
      for (size_t c = 0; c < cols; ++c) out[c] = convert<From, To>(in[c]);
    } else {
      for (size_t c = 0; c < cols; ++c) out[c * out_stride] = convert<From, To>(in[c * in_stride]);
    }
  }
}

template <class From>
TileKernel copy_tile_from(Element to) {
  if (to == Element::kFloat) return copy_tile<From, float>;
  if (to == Element::kBool) return copy_tile<From, bool>;
  return to == Element::kInt64 ? copy_tile<From, int64_t> : copy_tile<From, From>;
}

[[noreturn]] void throw_out_of_range(int64_t index, size_t extent) {
  throw std::out_of_range("index " + std::to_string(index) +
                          " is out of bounds for a dimension with size " + std::to_string(extent));
}

/// Calls `body(result's row, x's row, column, index)` for each index.
template <class T, class Body>
void for_indices(const Tile& tile, Body body) {
  for (size_t c = 0; c < tile.cols; ++c) {
    for (size_t r = 0; r < tile.rows; ++r) {
      const int64_t index = tile.row<int64_t>(2, r)[c * tile.col_stride[2]];
      if (static_cast<size_t>(index) >= tile.extent) throw_out_of_range(index, tile.extent);
      body(tile.row<T>(0, r), tile.row<T>(1, r), c, static_cast<size_t>(index));
    }
  }
}

template <class T>
void gather_tile(const Tile& tile) {
  const size_t out_stride = tile.col_stride[0], in_stride = tile.col_stride[1];
  for_indices<T>(tile, [=](T* out, const T* x, size_t c, size_t index) {
    out[c * out_stride] = x[index * in_stride];
  });
}

template <bool kAdd>
void scatter_tile(const Tile& tile) {
  const size_t out_stride = tile.col_stride[0], in_stride = tile.col_stride[1];
  for_indices<float>(tile, [=](float* out, const float* x, size_t c, size_t index) {
    float& place = out[index * out_stride];
    place = kAdd ? place + x[c * in_stride] : x[c * in_stride];
  });
}

template <size_t kArity, auto kFunction>
void integer_tile(const Tile& whole) {
  const Tile tile = whole;  // A copy cannot alias the result.
  for (size_t r = 0; r < tile.rows; ++r) {
    for (size_t c = 0; c < tile.cols; ++c) {
      std::array<int64_t, 3> x{};
      for (size_t i = 0; i < kArity; ++i)
        x[i] = tile.row<int64_t>(i + 1, r)[c * tile.col_stride[i + 1]];
      tile.row<int64_t>(0, r)[c * tile.col_stride[0]] = static_cast<int64_t>(kFunction(x));
    }
  }
}

/// Unsigned arithmetic wraps around, as LibTorch's does.
constexpr uint64_t wrapping(int64_t x) { return static_cast<uint64_t>(x); }

}  // namespace

TileKernel integer_map_kernel(Function function) {
  switch (function) {
    case Function::kNeg:
      return integer_tile<1, [](auto x) { return -wrapping(x[0]); }>;
    case Function::kAbs:
      return integer_tile<1, [](auto x) { return x[0] < 0 ? -wrapping(x[0]) : wrapping(x[0]); }>;
    case Function::kAdd:
      return integer_tile<2, [](auto x) { return wrapping(x[0]) + wrapping(x[1]); }>;
    case Function::kSub:
      return integer_tile<2, [](auto x) { return wrapping(x[0]) - wrapping(x[1]); }>;
    case Function::kMul:
      return integer_tile<2, [](auto x) { return wrapping(x[0]) * wrapping(x[1]); }>;
    case Function::kMin:
      return integer_tile<2, [](auto x) { return std::min(x[0], x[1]); }>;
    case Function::kMax:
      return integer_tile<2, [](auto x) { return std::max(x[0], x[1]); }>;
    case Function::kEqual:
      return integer_tile<2, [](auto x) { return x[0] == x[1]; }>;
    case Function::kNotEqual:
      return integer_tile<2, [](auto x) { return x[0] != x[1]; }>;
    case Function::kLess:
      return integer_tile<2, [](auto x) { return x[0] < x[1]; }>;
    case Function::kLessEqual:
      return integer_tile<2, [](auto x) { return x[0] <= x[1]; }>;
    case Function::kWhere:
      return integer_tile<3, [](auto x) { return x[0] != 0 ? x[1] : x[2]; }>;
    default:
      return nullptr;
  }
}

TileKernel copy_kernel(Element from, Element to) {
  constexpr TileKernel (*kFrom[])(Element) = {copy_tile_from<float>,   copy_tile_from<double>,
                                              copy_tile_from<bool>,    copy_tile_from<uint8_t>,
                                              copy_tile_from<int8_t>,  copy_tile_from<int16_t>,
                                              copy_tile_from<int32_t>, copy_tile_from<int64_t>};
  return kFrom[static_cast<size_t>(from)](to);
}

TileKernel gather_kernel(Element element) {
  return element == Element::kFloat ? gather_tile<float> : gather_tile<int64_t>;
}

TileKernel scatter_kernel(bool add) { return add ? scatter_tile<true> : scatter_tile<false>; }

}  // namespace wick::kernels
