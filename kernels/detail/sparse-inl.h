// The same product where about half of `a` is zero, as it is after a ReLU and in a ReLU's gradient.
// Compiled once for each instruction set.
#if defined(WICK_KERNELS_SPARSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_KERNELS_SPARSE_INL_H
#undef WICK_KERNELS_SPARSE_INL_H
#else
#define WICK_KERNELS_SPARSE_INL_H
#endif

#include <wick/kernels/detail/product-inl.h>

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {

// A square of `b` with this side stays in the first-level cache, and one word marks which of as
// many elements of a row of `a` are not zero.
constexpr size_t kSide = 64, kSideVectors = kSide / kLanes, kMarkedRows = 256;

HWY_INLINE hn::Mask<D> is_not_zero(V x) { return hn::Not(hn::Eq(x, hn::Zero(d))); }

HWY_INLINE bool suits_sparse(const Product& p, size_t depth) {
  constexpr size_t kSampledLines = 8;
  // A narrower row has too little work to pay for finding its zeros.
  if (p.c.cols < 8 * kLanes) return false;
  const bool has_lines = p.a_col == 1 ? depth >= kSide : p.a_row == 1 && p.c.rows % kSide == 0;
  if (kLanes < 8 || !has_lines || p.c.cols % kSide != 0 || p.c.rows < 32 || depth < 32 ||
      depth % 2 != 0 || p.finish == Finish::kTanhSlope) {
    return false;
  }
  size_t count = 0;
  for (size_t line = 0; line < kSampledLines; ++line) {
    const float* const a = p.a + line * (p.a_col == 1 ? p.a_row : p.a_col);
    for (size_t at = 0; at < kSide; at += kLanes)
      count += hn::CountTrue(d, is_not_zero(hn::LoadU(d, a + at)));
  }
  return 100 * count < 68 * kSampledLines * kSide;  // Where the two ways break even.
}

/// Bit k of marks[r] says whether a(r, k) is not zero, for k < depth ≤ kSide.
HWY_INLINE void mark_not_zero(const Product& p, size_t depth, uint64_t* marks) {
  if (p.a_col == 1) {
    for (size_t r = 0; r < p.c.rows; ++r) {
      const float* const a = p.a + r * p.a_row;
      uint64_t word = 0;
      for_vectors(depth, [&](size_t at, auto load, auto) WICK_INLINE_LAMBDA {
        uint64_t bits = 0;
        hn::StoreMaskBits(d, is_not_zero(load(a + at)), reinterpret_cast<uint8_t*>(&bits));
        word |= bits << at;
      });
      marks[r] = word;
    }
    return;
  }
  constexpr hn::RebindToUnsigned<D> kWords;
  for (size_t r = 0; r < p.c.rows; r += kLanes) {
    const auto half = [&](size_t first) WICK_INLINE_LAMBDA {
      auto bits = hn::Zero(kWords), bit = hn::Set(kWords, 1);
      for (size_t k = first; k < std::min(first + 32, depth); ++k, bit = hn::Add(bit, bit)) {
        const auto is_set =
            hn::RebindMask(kWords, is_not_zero(hn::LoadU(d, p.a + k * p.a_col + r)));
        bits = hn::Or(bits, hn::IfThenElseZero(is_set, bit));
      }
      return bits;
    };
    hn::StoreInterleaved2(half(0), half(32), kWords, reinterpret_cast<uint32_t*>(marks + r));
  }
}

/// Copies [depth, kSide] of `b` from `column` on. False if a number in it is not finite, since
/// that one turns even a zero into NaN.
HWY_INLINE bool pack_square(const Product& p, size_t depth, size_t column, float* square) {
  for (size_t at = 0; p.b_transposed && at < kSide; at += kLanes)
    transpose_strip(p.b.row(column + at), p.b.stride, depth, square + at, kSide);
  V zeros[kSideVectors];
  WICK_UNROLL for (size_t v = 0; v < kSideVectors; ++v) zeros[v] = hn::Zero(d);
  for (size_t k = 0; k < depth; ++k) {
    float* const row = square + k * kSide;
    WICK_UNROLL for (size_t v = 0; v < kSideVectors; ++v) {
      const V b = hn::LoadU(d, (p.b_transposed ? row : p.b.row(k) + column) + v * kLanes);
      if (!p.b_transposed) hn::Store(b, d, row + v * kLanes);
      zeros[v] = hn::MulAdd(b, hn::Zero(d), zeros[v]);
    }
  }
  for (size_t v = 1; v < kSideVectors; ++v) zeros[0] = hn::Add(zeros[0], zeros[v]);
  return hn::AllFalse(d, hn::IsNaN(zeros[0]));
}

HWY_NOINLINE void multiply_marked(const Product& whole, const uint64_t* marks, uint64_t always,
                                  const float* square, size_t column) {
  const Product p = whole;  // A copy cannot alias the result.
  // Eight sums must be in flight. Where a row has fewer vectors, alternate terms have their own.
  constexpr size_t kChains = kSideVectors < 8 ? 2 : 1;
  for (size_t r = 0; r < p.c.rows; ++r) {
    const float* const a = p.a + r * p.a_row;
    float* const c = p.c.row(r) + column;
    const float* const start = p.accumulate ? c : p.bias ? p.bias + column : nullptr;
    V sums[2][kSideVectors];
    WICK_UNROLL for (size_t v = 0; v < kSideVectors; ++v) {
      sums[0][v] = start ? hn::LoadU(d, start + v * kLanes) : hn::Zero(d);
      sums[1][v] = hn::Zero(d);
    }
    uint64_t left = marks[r] | always;
    left |=
        (left + 1) & -static_cast<uint64_t>(std::popcount(left) % 2);  // A zero evens the count.
    while (left != 0) {
      WICK_UNROLL for (size_t term = 0; term < 2; ++term, left &= left - 1) {
        const size_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(left);
        const V factor = hn::Set(d, a[k * p.a_col]);
        WICK_UNROLL for (size_t v = 0; v < kSideVectors; ++v) {
          V& sum = sums[term % kChains][v];
          sum = hn::MulAdd(factor, hn::Load(d, square + k * kSide + v * kLanes), sum);
        }
      }
    }
    WICK_UNROLL for (size_t v = 0; v < kSideVectors; ++v) {
      V sum = kChains == 2 ? hn::Add(sums[0][v], sums[1][v]) : sums[0][v];
      if (p.finish == Finish::kRelu) sum = relu(sum);
      if (p.finish == Finish::kReluSlope)
        sum = times_slope<Activation::kRelu>(sum,
                                             hn::LoadU(d, p.output.row(r) + column + v * kLanes));
      hn::StoreU(sum, d, c + v * kLanes);
    }
  }
}

HWY_NOINLINE void multiply_sparse(const Product& whole, size_t depth) {
  alignas(64) float square[kSide * kSide];
  alignas(64) uint64_t marks[kMarkedRows];
  for (size_t row = 0; row < whole.c.rows; row += kMarkedRows) {
    for (size_t k = 0; k < depth; k += kSide) {
      const size_t count = std::min(kSide, depth - k);
      Product part = whole.terms(k, count, depth);
      part.a += row * whole.a_row;
      part.c = whole.c.slice_rows(row, std::min(kMarkedRows, whole.c.rows - row));
      part.output = whole.output.slice_rows(row, part.c.rows);
      mark_not_zero(part, count, marks);
      for (size_t column = 0; column < whole.c.cols; column += kSide) {
        const bool is_finite = pack_square(part, count, column, square);
        multiply_marked(part, marks, is_finite ? 0 : ~uint64_t{0} >> (kSide - count), square,
                        column);
      }
    }
  }
}

/// The choice goes by the numbers alone, so a run repeats.
HWY_INLINE void multiply(const Product& p) {
  const size_t depth = p.b_transposed ? p.b.cols : p.b.rows;
  suits_sparse(p, depth) ? multiply_sparse(p, depth) : multiply_dense(p, depth);
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
