#include <wick/kernels/tile.h>

#include <wick/kernels/detail/targets.h>

#include <cmath>
#include <cstdint>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/reduce.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/activations-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

/// Whether `next` takes the place of `best`. The first NaN beats everything.
template <Reducer kReducer, class T>
HWY_INLINE bool beats(T next, T best) {
  const bool higher = kReducer == Reducer::kMax || kReducer == Reducer::kArgMax;
  return !std::isnan(best) && !(higher ? next <= best : next >= best);
}

template <Reducer kReducer, class T>
HWY_INLINE T join(T so_far, T next) {
  if constexpr (kReducer == Reducer::kSum) return so_far + next;
  return beats<kReducer>(next, so_far) ? next : so_far;
}

template <Reducer kReducer>
HWY_INLINE V join_lanes(V a, V b) {
  if constexpr (kReducer == Reducer::kSum) return hn::Add(a, b);
  return kReducer == Reducer::kMax ? maximum(a, b) : minimum(a, b);
}

template <Reducer kReducer>
HWY_INLINE V neutral() {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return hn::Set(d, kReducer == Reducer::kSum   ? 0
                    : kReducer == Reducer::kMax ? -kInfinity
                                                : kInfinity);
}

/// Joins `count` vectors, `load(0)` onwards, in four independent chains.
template <Reducer kReducer, class Load>
HWY_INLINE V join_all(size_t count, Load load) {
  V a = neutral<kReducer>(), b = a, c = a, e = a;
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    a = join_lanes<kReducer>(a, load(i));
    b = join_lanes<kReducer>(b, load(i + 1));
    c = join_lanes<kReducer>(c, load(i + 2));
    e = join_lanes<kReducer>(e, load(i + 3));
  }
  for (; i < count; ++i) a = join_lanes<kReducer>(a, load(i));
  return join_lanes<kReducer>(join_lanes<kReducer>(a, b), join_lanes<kReducer>(c, e));
}

template <Reducer kReducer>
HWY_INLINE float reduce_contiguous(const float* x, size_t count) {
  const size_t whole = count / kLanes;
  V all =
      join_all<kReducer>(whole, [x](size_t i) HWY_ATTR { return hn::LoadU(d, x + i * kLanes); });
  if (const size_t rest = count % kLanes)
    all = join_lanes<kReducer>(all, hn::LoadNOr(neutral<kReducer>(), d, x + whole * kLanes, rest));
  if constexpr (kReducer == Reducer::kSum) return hn::ReduceSum(d, all);
  if (!hn::AllFalse(d, hn::IsNaN(all))) return std::numeric_limits<float>::quiet_NaN();
  return kReducer == Reducer::kMax ? hn::ReduceMax(d, all) : hn::ReduceMin(d, all);
}

/// Lanes run across the rows, which lie side by side.
template <Reducer kReducer>
void reduce_across_lanes(const Tile& tile) {
  const size_t stride = tile.col_stride[1];
  for_vectors(tile.rows, [&](size_t r, auto load, auto store) HWY_ATTR {
    const float* const x = tile.row<float>(1, r);
    float* const out = tile.row<float>(0, r);
    const V all =
        join_all<kReducer>(tile.cols, [&](size_t c) HWY_ATTR { return load(x + c * stride); });
    store(tile.accumulate ? join_lanes<kReducer>(load(out), all) : all, out);
  });
}

/// For rows of two to four numbers that lie end to end. Returns how many rows it has done.
template <Reducer kReducer>
size_t reduce_short_rows(const Tile& tile) {
  size_t r = 0;
  for (; r + kLanes <= tile.rows; r += kLanes) {
    const float* const x = tile.row<float>(1, r);
    V a = hn::Zero(d), b = a, c = neutral<kReducer>(), e = c;
    if (tile.cols == 2) hn::LoadInterleaved2(d, x, a, b);
    if (tile.cols == 3) hn::LoadInterleaved3(d, x, a, b, c);
    if (tile.cols == 4) hn::LoadInterleaved4(d, x, a, b, c, e);
    hn::StoreU(join_lanes<kReducer>(join_lanes<kReducer>(join_lanes<kReducer>(a, b), c), e), d,
               tile.row<float>(0, r));
  }
  return r;
}

template <Reducer kReducer, class T>
void reduce_tile(const Tile& whole) {
  const Tile tile = whole;  // A copy cannot alias the result.
  const size_t stride = tile.col_stride[1];
  constexpr bool kHasVectors = std::is_same_v<T, float>;
  if (kHasVectors && tile.rows > 1 && tile.row_stride[0] == 1 && tile.row_stride[1] == 1)
    return reduce_across_lanes<kReducer>(tile);
  const bool is_short = kHasVectors && tile.cols >= 2 && tile.cols <= 4 && stride == 1 &&
                        tile.row_stride[1] == tile.cols && tile.row_stride[0] == 1 &&
                        !tile.accumulate;
  for (size_t r = is_short ? reduce_short_rows<kReducer>(tile) : 0; r < tile.rows; ++r) {
    const T* const x = tile.row<T>(1, r);
    T all = x[0];
    if (kHasVectors && stride == 1 && tile.cols >= 8) {
      all = reduce_contiguous<kReducer>(tile.row<float>(1, r), tile.cols);
    } else {
      _Pragma("GCC unroll 1") for (size_t c = 1; c < tile.cols; ++c) {
        all = join<kReducer>(all, x[c * stride]);
      }
    }
    T& out = *tile.row<T>(0, r);
    out = tile.accumulate ? join<kReducer>(out, all) : all;
  }
}

template <Reducer kReducer, class T>
void find_winners(const Tile& tile) {
  const size_t stride = tile.col_stride[1], cols = tile.cols;
  for (size_t r = 0; r < tile.rows; ++r) {
    const T* const x = tile.row<T>(1, r);
    size_t best = 0;
    for (size_t c = 1; c < cols; ++c)
      best = beats<kReducer>(x[c * stride], x[best * stride]) ? c : best;
    *tile.row<int64_t>(0, r) = static_cast<int64_t>(best);
  }
}

template <class T>
TileKernel reduce_tile_of(Reducer reducer) {
  using enum Reducer;
  constexpr TileKernel kKernels[] = {reduce_tile<kSum, T>, reduce_tile<kMax, T>,
                                     reduce_tile<kMin, T>, find_winners<kArgMax, T>,
                                     find_winners<kArgMin, T>};
  return kKernels[static_cast<size_t>(reducer)];
}

}  // namespace

TileKernel find_reduce_kernel(Reducer reducer, bool integer) {
  return integer ? reduce_tile_of<int64_t>(reducer) : reduce_tile_of<float>(reducer);
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(find_reduce_kernel);

TileKernel reduce_kernel(Reducer reducer) {
  return HWY_DYNAMIC_DISPATCH(find_reduce_kernel)(reducer, false);
}

TileKernel integer_reduce_kernel(Reducer reducer) {
  return HWY_DYNAMIC_DISPATCH(find_reduce_kernel)(reducer, true);
}

}  // namespace wick::kernels
#endif
