#include <wick/kernels/tile.h>

#include <wick/kernels/detail/targets.h>

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/map.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/activations-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE V as_number(hn::Mask<D> holds) { return hn::IfThenElseZero(holds, splat(1)); }

/// `inside` where 0 < x < ∞, and elsewhere what a logarithm of x is.
HWY_INLINE V with_log_limits(V x, V inside) {
  const V outside = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), hn::NaN(d));
  return hn::IfThenElse(hn::Gt(x, splat(0)), hn::IfThenElse(hn::IsInf(x), x, inside), outside);
}

// A load cannot take its numbers straight from a masked store, and waits for the cache. So the
// usual counts go without a mask.
constexpr hn::Full128<float> kFour;

HWY_INLINE V load_few(const float* from, size_t count) {
  if (count == 1) return splat(*from);
  return count == 4 ? hn::ZeroExtendResizeBitCast(d, kFour, hn::LoadU(kFour, from))
                    : hn::LoadN(d, from, count);
}

HWY_INLINE void store_few(V v, float* to, size_t count) {
  if (count == 1) return void(*to = hn::GetLane(v));
  count == 4 ? hn::StoreU(hn::ResizeBitCast(kFour, v), kFour, to) : hn::StoreN(v, d, to, count);
}

template <class Scalar>
HWY_INLINE V each_lane(V a, V b, Scalar scalar) {
  HWY_ALIGN float x[kLanes], y[kLanes];
  hn::Store(a, d, x);
  hn::Store(b, d, y);
  for (size_t i = 0; i < kLanes; ++i) x[i] = scalar(x[i], y[i]);
  return hn::Load(d, x);
}

/// Abramowitz and Stegun 7.1.26, and near 0, where that cancels, the Taylor series.
HWY_INLINE V erf(V x) {
  const V size = hn::Abs(x), square = hn::Mul(x, x);
  const V t = hn::Div(splat(1), hn::MulAdd(size, splat(0.3275911F), splat(1)));
  V tail = splat(1.061405429F), series = splat(-1.0F / 1320);
  for (const float c : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0.0F})
    tail = hn::MulAdd(tail, t, splat(c));
  for (const float c : {1.0F / 216, -1.0F / 42, 1.0F / 10, -1.0F / 3, 1.0F})
    series = hn::MulAdd(series, square, splat(c));
  return hn::IfThenElse(hn::Lt(size, splat(0.5F)), hn::Mul(hn::Mul(x, splat(1.128379167F)), series),
                        hn::CopySign(hn::NegMulAdd(tail, exp(hn::Neg(square)), splat(1)), x));
}

HWY_INLINE V normal_cdf(V x) {
  return hn::MulAdd(erf(hn::Mul(x, splat(0.70710678F))), splat(0.5F), splat(0.5F));
}

HWY_INLINE V gelu_slope(V x) {
  const V density = hn::Mul(exp(hn::Mul(hn::Mul(x, x), splat(-0.5F))), splat(0.39894228F));
  return hn::MulAdd(x, density, normal_cdf(x));
}

/// tanh(softplus x) is n / (n + 2), for n = eˣ (eˣ + 2), so one exponential serves Mish.
struct MishParts {
  V e, n, denominator;
};
HWY_INLINE MishParts mish_parts(V x) {
  const V e = exp(minimum(x, splat(20))), n = hn::Mul(e, hn::Add(e, splat(2)));
  return {e, n, hn::Add(n, splat(2))};
}

HWY_INLINE V mish(V x) {
  const MishParts parts = mish_parts(x);
  return hn::Mul(x, hn::Div(parts.n, parts.denominator));
}

HWY_INLINE V mish_slope(V x) {
  const auto [e, n, denominator] = mish_parts(x);
  const V inverse = hn::Div(splat(1), denominator);
  const V bend = hn::Mul(hn::Mul(hn::MulAdd(e, e, e), inverse), hn::Mul(inverse, splat(4)));
  return hn::MulAdd(x, hn::IfThenZeroElse(hn::Gt(x, splat(20)), bend), hn::Mul(n, inverse));
}

template <Function kF>
HWY_INLINE V apply(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) {
  using enum Function;
  if constexpr (kF == kNeg) return hn::Neg(a);
  if constexpr (kF == kAbs) return hn::Abs(a);
  if constexpr (kF == kExp) return exp(a);
  if constexpr (kF == kExpm1) {
    const auto near_zero = hn::Lt(hn::Abs(a), splat(1));
    return hn::IfThenElse(near_zero, hn::Expm1(d, hn::IfThenElseZero(near_zero, a)),
                          hn::Sub(exp(a), splat(1)));
  }
  if constexpr (kF == kLog) return with_log_limits(a, hn::Log(d, a));
  if constexpr (kF == kLog1p) return with_log_limits(hn::Add(a, splat(1)), hn::Log1p(d, a));
  if constexpr (kF == kSqrt) return hn::Sqrt(a);
  if constexpr (kF == kTanh) return tanh(a);
  if constexpr (kF == kSigmoid) return sigmoid(a);
  if constexpr (kF == kSilu) return hn::Div(a, logistic_denominator(a));
  if constexpr (kF == kRelu) return relu(a);
  if constexpr (kF == kElu) return elu(a);
  if constexpr (kF == kGelu) return hn::Mul(a, normal_cdf(a));
  if constexpr (kF == kMish) return mish(a);
  if constexpr (kF == kErf) return erf(a);
  if constexpr (kF == kSin) return each_lane(a, a, [](float x, float) { return std::sin(x); });
  if constexpr (kF == kCos) return each_lane(a, a, [](float x, float) { return std::cos(x); });
  if constexpr (kF == kFloor) return hn::Floor(a);
  if constexpr (kF == kRound) return hn::Round(a);
  if constexpr (kF == kAdd) return hn::Add(a, b);
  if constexpr (kF == kSub) return hn::Sub(a, b);
  if constexpr (kF == kMul) return hn::Mul(a, b);
  if constexpr (kF == kDiv) return hn::Div(a, b);
  if constexpr (kF == kPow) return each_lane(a, b, [](float x, float y) { return std::pow(x, y); });
  if constexpr (kF == kMin) return minimum(a, b);
  if constexpr (kF == kMax) return maximum(a, b);
  if constexpr (kF == kEqual) return as_number(hn::Eq(a, b));
  if constexpr (kF == kNotEqual) return as_number(hn::Not(hn::Eq(a, b)));
  if constexpr (kF == kLess) return as_number(hn::Lt(a, b));
  if constexpr (kF == kLessEqual) return as_number(hn::Le(a, b));
  if constexpr (kF == kReluSlope) return times_slope<Activation::kRelu>(a, b);
  if constexpr (kF == kTanhSlope) return times_slope<Activation::kTanh>(a, b);
  if constexpr (kF == kEluSlope) return times_slope<Activation::kElu>(a, b);
  if constexpr (kF == kGeluSlope) return hn::Mul(a, gelu_slope(b));
  if constexpr (kF == kMishSlope) return hn::Mul(a, mish_slope(b));
  if constexpr (kF == kSiluSlope) {
    // The output is x · sigmoid x, so a division gives that back.
    const V s = hn::IfThenElse(hn::Lt(hn::Abs(b), splat(1e-30F)), splat(0.5F), hn::Div(c, b));
    return hn::Mul(a, hn::MulAdd(c, hn::Sub(splat(1), s), s));
  }
  if constexpr (kF == kWhere) return hn::IfThenElse(hn::Eq(a, splat(0)), c, b);
}

constexpr size_t arity(Function function) {
  return function < Function::kAdd ? 1 : function < Function::kSiluSlope ? 2 : 3;
}

template <Function kF>
HWY_NOINLINE void map_rows(const Tile& tile) {
  constexpr size_t kArity = arity(kF);
  const Tile own = tile;  // A copy cannot alias the result.
  // A repeated operand is read from a vector of its copies, so one loop serves every case.
  HWY_ALIGN float repeated[kArity][kLanes];
  for (size_t r = 0; r < own.rows; ++r) {
    const float* in[kArity];
    for (size_t i = 0; i < kArity; ++i) {
      in[i] = own.row<float>(i + 1, r);
      if (own.col_stride[i + 1] != 0) continue;
      hn::Store(splat(*in[i]), d, repeated[i]);
      in[i] = repeated[i];
    }
    float* const out = own.row<float>(0, r);
    for_vectors(own.cols, [&](size_t at, auto load, auto store) HWY_ATTR {
      V x[3] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      for (size_t i = 0; i < kArity; ++i) x[i] = load(in[i] + at * own.col_stride[i + 1]);
      store(apply<kF>(x[0], x[1], x[2]), out + at);
    });
  }
}

/// A policy's step is mostly tiles of less than one vector.
template <Function kF>
void map_tile(const Tile& tile) {
  if (tile.rows > 1 || tile.cols > kLanes) return map_rows<kF>(tile);
  V x[3] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (size_t i = 0; i < arity(kF); ++i) {
    const float* const in = tile.row<float>(i + 1, 0);
    x[i] = tile.col_stride[i + 1] == 0 ? splat(*in) : load_few(in, tile.cols);
  }
  store_few(apply<kF>(x[0], x[1], x[2]), tile.row<float>(0, 0), tile.cols);
}

template <size_t... kAll>
TileKernel map_tile_of(Function function, std::index_sequence<kAll...> /*all*/) {
  constexpr TileKernel kKernels[] = {map_tile<static_cast<Function>(kAll)>...};
  return kKernels[static_cast<size_t>(function)];
}

}  // namespace

TileKernel find_map_kernel(Function function) {
  return map_tile_of(function,
                     std::make_index_sequence<static_cast<size_t>(Function::kWhere) + 1>());
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(find_map_kernel);

TileKernel map_kernel(Function function) { return HWY_DYNAMIC_DISPATCH(find_map_kernel)(function); }

}  // namespace wick::kernels
#endif
