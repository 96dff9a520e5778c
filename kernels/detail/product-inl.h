// The matrix product under every dense layer. Compiled once for each instruction set.
#if defined(WICK_KERNELS_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_KERNELS_PRODUCT_INL_H
#undef WICK_KERNELS_PRODUCT_INL_H
#else
#define WICK_KERNELS_PRODUCT_INL_H
#endif

#include <wick/kernels/detail/activations-inl.h>

#include <algorithm>
#include <cstdint>
#include <utility>

// A tile stays in registers only if every loop over it unrolls and every lambda inlines.
#define WICK_UNROLL _Pragma("GCC unroll 8")
#define WICK_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {

/// What happens to a tile of sums before it leaves the registers.
enum class Finish { kStore, kRelu, kReluSlope, kTanhSlope };

/// c = finish(start + a b), for a [m, k] and b [k, n] with n ≥ kLanes. Elements of `a` are
/// broadcast, so it may have any strides; vectors run along the rows of `b` and `c`.
struct Product {
  const float* a;
  size_t a_row, a_col;
  ConstMatrix b;
  bool b_transposed = false;  // If so, `b` is given as [n, k].
  Matrix c;
  const float* bias = nullptr;  // The start is this row, or `c` if accumulating, or zero.
  bool accumulate = false;
  Finish finish = Finish::kStore;
  ConstMatrix output;  // Of the activation whose slope is applied.
  /// For the functions with kByTables, as a convolution needs: a(r, k) is at a_rows[r] + a_cols[k],
  /// and row r of `c` starts at c_rows[r].
  const int32_t *a_rows = nullptr, *a_cols = nullptr, *c_rows = nullptr;

  /// What adds `count` terms of each sum, from the `first` on, out of `depth`.
  Product terms(size_t first, size_t count, size_t depth) const {
    Product part = *this;
    if (a_cols) {
      part.a_cols += first;
    } else {
      part.a += first * a_col;
    }
    part.b = b_transposed ? b.slice_cols(first, count) : b.slice_rows(first, count);
    part.accumulate = accumulate || first > 0;
    if (first + count < depth) part.finish = Finish::kStore;
    return part;
  }
};

/// A few vectors of columns of `b`. When n is no multiple of the vector length, the last vector
/// steps back to end at n. It overlaps its neighbour, and nothing needs a mask.
struct Panel {
  const float* b;
  size_t stride, depth;
  size_t b_last;  // Where the last vector starts in `b`,
  size_t c_last;  // and in `c`, counted from `column`.
  size_t column;
};

template <size_t kRows, size_t kVectors, bool kByTables>
HWY_INLINE void tile(const Product& p, const Panel& panel, size_t row) {
  const size_t c_last = panel.c_last, b_last = panel.b_last, c_stride = p.c.stride;
  const auto each = [&](auto body) WICK_INLINE_LAMBDA {
    WICK_UNROLL for (size_t r = 0; r < kRows; ++r) {
      WICK_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        body(r, v, v + 1 == kVectors ? c_last : v * kLanes);
      }
    }
  };
  float* const c = (kByTables ? p.c.data : p.c.row(row)) + panel.column;
  const int32_t* const c_rows = kByTables ? p.c_rows + row : nullptr;
  const auto c_row = [&](size_t r)
                         WICK_INLINE_LAMBDA { return c + (kByTables ? c_rows[r] : r * c_stride); };
  V sums[kRows][kVectors];
  if (p.accumulate) {
    each([&](size_t r, size_t v, size_t at)
             WICK_INLINE_LAMBDA { sums[r][v] = hn::LoadU(d, c_row(r) + at); });
  } else if (p.bias) {
    const float* const bias = p.bias + panel.column;
    each([&](size_t r, size_t v, size_t at)
             WICK_INLINE_LAMBDA { sums[r][v] = hn::LoadU(d, bias + at); });
  } else {
    each([&](size_t r, size_t v, size_t) WICK_INLINE_LAMBDA { sums[r][v] = hn::Zero(d); });
  }

  const size_t a_col = p.a_col, b_stride = panel.stride;
  const float* a[kRows];
  WICK_UNROLL for (size_t r = 0; r < kRows; ++r) {
    a[r] = p.a + (kByTables ? p.a_rows[row + r] : (row + r) * p.a_row);
    asm("" : "+r"(a[r]));  // Keeps the compiler from chaining each row's address to the last.
  }
  const float* b = panel.b;
  const int32_t* a_cols = p.a_cols;
  _Pragma("GCC unroll 1") for (size_t k = panel.depth, at = 0; k != 0;
                               --k, at += a_col, b += b_stride) {
    if constexpr (kByTables) at = *a_cols++;
    V columns[kVectors];
    WICK_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      columns[v] = hn::LoadU(d, b + (v + 1 == kVectors ? b_last : v * kLanes));
    }
    WICK_UNROLL for (size_t r = 0; r < kRows; ++r) {
      const V factor = hn::Set(d, a[r][at]);
      WICK_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, columns[v], sums[r][v]);
      }
    }
  }

  const auto store = [&](auto finish) WICK_INLINE_LAMBDA {
    each([&](size_t r, size_t v, size_t at)
             WICK_INLINE_LAMBDA { hn::StoreU(finish(sums[r][v], r, at), d, c_row(r) + at); });
  };
  if (p.finish == Finish::kStore)
    return store([](V sum, size_t, size_t) WICK_INLINE_LAMBDA { return sum; });
  if (p.finish == Finish::kRelu) {
    return store([](V sum, size_t, size_t) WICK_INLINE_LAMBDA { return relu(sum); });
  }
  const float* const y = p.output.row(row) + panel.column;
  const size_t y_stride = p.output.stride;
  if (p.finish == Finish::kReluSlope) {
    return store([&](V sum, size_t r, size_t at) WICK_INLINE_LAMBDA {
      return times_slope<Activation::kRelu>(sum, hn::LoadU(d, y + r * y_stride + at));
    });
  }
  store([&](V sum, size_t r, size_t at) WICK_INLINE_LAMBDA {
    return times_slope<Activation::kTanh>(sum, hn::LoadU(d, y + r * y_stride + at));
  });
}

/// Covers the rows from `row` on with tiles of kRows, and the rest with one smaller tile.
template <size_t kRows, size_t kVectors, bool kByTables>
HWY_NOINLINE void tiles(const Product& p, const Panel& panel, size_t row = 0) {
  for (; row + kRows <= p.c.rows; row += kRows) tile<kRows, kVectors, kByTables>(p, panel, row);
  if constexpr (kRows > 1) {
    if (row < p.c.rows) tiles<kRows - 1, kVectors, kByTables>(p, panel, row);
  }
}

/// Four floats from each of every fourth row, side by side.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* first, size_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, first);
  } else {
    constexpr hn::Half<Tag> kHalf;
    return hn::Combine(tag, load_quads(kHalf, first + hn::MaxLanes(kHalf) * stride, stride),
                       load_quads(kHalf, first, stride));
  }
}

/// Transposes the 4 × 4 matrix in each 128-bit block of four vectors.
HWY_INLINE void transpose_quads(V (&v)[4]) {
  constexpr hn::Repartition<uint64_t, D> kPairs;
  const auto low01 = hn::BitCast(kPairs, hn::InterleaveLower(d, v[0], v[1]));
  const auto high01 = hn::BitCast(kPairs, hn::InterleaveUpper(d, v[0], v[1]));
  const auto low23 = hn::BitCast(kPairs, hn::InterleaveLower(d, v[2], v[3]));
  const auto high23 = hn::BitCast(kPairs, hn::InterleaveUpper(d, v[2], v[3]));
  v[0] = hn::BitCast(d, hn::InterleaveLower(kPairs, low01, low23));
  v[1] = hn::BitCast(d, hn::InterleaveUpper(kPairs, low01, low23));
  v[2] = hn::BitCast(d, hn::InterleaveLower(kPairs, high01, high23));
  v[3] = hn::BitCast(d, hn::InterleaveUpper(kPairs, high01, high23));
}

/// out [cols, kLanes] = the transpose of in [kLanes, cols].
HWY_INLINE void transpose_strip(const float* in, size_t in_stride, size_t cols, float* out,
                                size_t out_stride) {
  size_t k = 0;
  for (; k + 4 <= cols; k += 4) {
    V v[4];
    WICK_UNROLL for (size_t j = 0; j < 4; ++j) {
      v[j] = load_quads(d, in + j * in_stride + k, in_stride);
    }
    transpose_quads(v);
    WICK_UNROLL for (size_t j = 0; j < 4; ++j) hn::StoreU(v[j], d, out + (k + j) * out_stride);
  }
  for (; k < cols; ++k) {
    for (size_t j = 0; j < kLanes; ++j) out[k * out_stride + j] = in[j * in_stride + k];
  }
}

// A packed panel of this depth and two vectors stays in the first-level cache.
constexpr size_t kMaxDepth = 256;
// AVX-512 has the registers for four. Such a panel spills, but `a` is read half as often.
constexpr size_t kWidestPanel = kLanes >= 16 ? 4 : 2;
// So few rows do not repay packing a panel.
constexpr size_t kFewRows = 3;

template <size_t kRows, size_t kVectors, bool kByTables>
HWY_INLINE void multiply_panel(const Product& p, size_t column) {
  const size_t last = std::min((kVectors - 1) * kLanes, p.c.cols - kLanes - column);
  const size_t depth = p.b_transposed ? p.b.cols : p.b.rows;
  // Rows an even number of cache lines apart crowd into a few cache sets; a copy spreads them.
  const size_t room = kByTables ? 4096 : 8192;
  const bool crowded = p.c.rows > 16 && p.b.stride % 32 == 0 && depth * p.b.stride > room;
  if (kRows <= kFewRows || !(p.b_transposed || crowded)) {
    return tiles<kRows, kVectors, kByTables>(
        p, {p.b.data + column, p.b.stride, depth, last, last, column});
  }
  constexpr size_t kWidth = std::min(kVectors, kWidestPanel) * kLanes;
  alignas(64) float packed[kMaxDepth * kWidth];
  for (size_t v = 0; v * kLanes < kWidth; ++v) {
    const size_t from = column + (v + 1 == kVectors ? last : v * kLanes);
    if (p.b_transposed) {
      transpose_strip(p.b.row(from), p.b.stride, depth, packed + v * kLanes, kWidth);
    } else {
      for (size_t k = 0; k < depth; ++k) {
        hn::Store(hn::LoadU(d, p.b.row(k) + from), d, packed + k * kWidth + v * kLanes);
      }
    }
  }
  tiles<kRows, kVectors, kByTables>(p, {packed, kWidth, depth, kWidth - kLanes, last, column});
}

template <bool kByTables>
HWY_NOINLINE void multiply_shallow(const Product& p) {
  size_t vectors = (p.c.cols + kLanes - 1) / kLanes, column = 0;
  const auto take = [&]<size_t kRows, size_t kVectors>() WICK_INLINE_LAMBDA {
    // An overlapping vector must share a tile with its neighbour, so none is left over alone.
    for (; vectors >= kVectors && vectors != kVectors + 1; vectors -= kVectors) {
      multiply_panel<kRows, kVectors, kByTables>(p, column);
      column += kVectors * kLanes;
    }
  };
  // Few rows need wide tiles to keep eight independent sums in flight.
  if constexpr (!kByTables) {
    if (!p.b_transposed && p.c.rows == 1) take.template operator()<1, 8>();
    if (!p.b_transposed && p.c.rows <= kFewRows) take.template operator()<kFewRows, 4>();
  }
  if (vectors % 2 == 1) {
    multiply_panel<8, 1, kByTables>(p, std::exchange(column, column + kLanes));
    --vectors;
  }
  if constexpr (kWidestPanel == 4) take.template operator()<6, 4>();
  take.template operator()<6, 2>();
}

template <bool kByTables = false>
HWY_INLINE void multiply_dense(const Product& whole, size_t depth) {
  if (depth <= kMaxDepth) return multiply_shallow<kByTables>(whole);
  const size_t blocks = (depth + kMaxDepth - 1) / kMaxDepth;
  const size_t block = std::min(kMaxDepth, ((depth + blocks - 1) / blocks + 3) / 4 * 4);
  for (size_t k = 0; k < depth; k += block)
    multiply_shallow<kByTables>(whole.terms(k, std::min(block, depth - k), depth));
}

template <class Tag>
HWY_INLINE auto sum_blocks(Tag /*tag*/, hn::Vec<Tag> v) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return v;
  } else {
    constexpr hn::Half<Tag> kHalf;
    return sum_blocks(kHalf, hn::Add(hn::LowerHalf(kHalf, v), hn::UpperHalf(kHalf, v)));
  }
}

/// The sum of the lanes of each of four vectors.
HWY_INLINE hn::Vec<hn::Full128<float>> sum_each(V (&v)[4]) {
  transpose_quads(v);
  return sum_blocks(d, hn::Add(hn::Add(v[0], v[1]), hn::Add(v[2], v[3])));
}

/// Calls `emit(r, x · rows[r])` for each row. Here vectors run along the summed dimension, which
/// suits products that are too narrow for tiles.
template <class Emit>
HWY_INLINE void dots(const float* x, ConstMatrix rows, Emit emit) {
  for (size_t r = 0; r < rows.rows; r += 4) {
    const float* row[4];
    V sums[4];
    WICK_UNROLL for (size_t j = 0; j < 4; ++j) {
      row[j] = rows.row(std::min(r + j, rows.rows - 1));
      sums[j] = hn::Zero(d);
    }
    for_vectors(rows.cols, [&](size_t i, auto load, auto) WICK_INLINE_LAMBDA {
      const V shared = load(x + i);
      WICK_UNROLL for (size_t j = 0; j < 4; ++j) {
        sums[j] = hn::MulAdd(shared, load(row[j] + i), sums[j]);
      }
    });
    alignas(16) float totals[4];
    hn::Store(sum_each(sums), hn::Full128<float>(), totals);
    WICK_UNROLL for (size_t j = 0; j < 4; ++j) {
      if (r + j < rows.rows) emit(r + j, totals[j]);
    }
  }
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
