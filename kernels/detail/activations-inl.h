// Compiled once for each instruction set, hence the toggling guard.
#if defined(WICK_KERNELS_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WICK_KERNELS_ACTIVATIONS_INL_H
#undef WICK_KERNELS_ACTIVATIONS_INL_H
#else
#define WICK_KERNELS_ACTIVATIONS_INL_H
#endif

#include <wick/kernels/matrix.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr D d;
constexpr size_t kLanes = hn::MaxLanes(d);

/// Calls `body(offset, load, store)` for each vector of `count` floats; the last may be partial.
template <class Body>
HWY_INLINE void for_vectors(size_t count, Body body) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    body(
        i, [](const float* p) HWY_ATTR { return hn::LoadU(d, p); },
        [](V v, float* p) HWY_ATTR { hn::StoreU(v, d, p); });
  }
  if (const size_t rest = count - i) {
    body(
        i, [rest](const float* p) HWY_ATTR { return hn::LoadN(d, p, rest); },
        [rest](V v, float* p) HWY_ATTR { hn::StoreN(v, d, p, rest); });
  }
}

HWY_INLINE V splat(float x) { return hn::Set(d, x); }

// Like LibTorch's, these pass a NaN on.
HWY_INLINE V relu(V x) { return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x); }

HWY_INLINE V minimum(V a, V b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }
HWY_INLINE V maximum(V a, V b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }

/// Results under the smallest normal number become zero: denormals are slow.
HWY_INLINE V exp(V x) {
  const V low = hn::Set(d, -87.0F), high = hn::Set(d, 89.0F);
  const V y = hn::IfThenZeroElse(hn::Lt(x, low), hn::Exp(d, hn::Clamp(x, low, high)));
  return hn::IfThenElse(hn::IsNaN(x), x, y);
}

/// 1 + exp(-x), in half the time of `exp`, since the small end is lost in the sum anyway.
HWY_INLINE V logistic_denominator(V x) {
  const V t = hn::IfThenElse(hn::Gt(x, splat(80)), splat(80), x);
  // Adding 1.5 · 2²³ rounds to a whole number n, which lands in the low bits as an exponent would.
  const V shift = splat(0x1.8p23F + 127), shifted = hn::MulAdd(t, splat(-1.44269504F), shift);
  const V n = hn::Sub(shifted, shift);
  const V r = hn::MulAdd(n, splat(2.12194440e-4F), hn::NegMulSub(n, splat(0.693359375F), t));
  // exp r, as a Taylor series whose even and odd terms do not wait for each other.
  const V square = hn::Mul(r, r);
  const V even =
      hn::MulAdd(hn::MulAdd(splat(1.0F / 720), square, splat(1.0F / 24)), square, splat(0.5F));
  const V odd =
      hn::MulAdd(hn::MulAdd(splat(1.0F / 120), square, splat(1.0F / 6)), square, splat(1));
  const V series = hn::MulAdd(odd, r, hn::MulAdd(even, square, splat(1)));
  const V power =
      hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), shifted)));
  return hn::IfThenElse(hn::Lt(x, splat(-88)), hn::Inf(d), hn::MulAdd(series, power, splat(1)));
}

HWY_INLINE V sigmoid(V x) { return hn::Div(splat(1), logistic_denominator(x)); }

/// x P(x²) / Q(x²), a minimax fit on [0, 9] whose relative error is under float32's rounding.
/// It takes several vectors through each step together, since one alone waits on its own results.
template <size_t kCount>
HWY_INLINE void tanh_of_each(V (&x)[kCount]) {
  constexpr float kP[] = {1.34198259e-08F, 2.06612653e-05F, 3.49899624e-03F, 1.33839804e-01F, 1};
  constexpr float kQ[] = {7.80473098e-07F, 3.29103864e-04F, 2.58902070e-02F, 4.67173019e-01F, 1};
  V z[kCount], p[kCount], q[kCount];
  for (size_t j = 0; j < kCount; ++j) {
    z[j] = hn::Mul(x[j], x[j]);
    p[j] = hn::Set(d, kP[0]);
    q[j] = hn::Set(d, kQ[0]);
  }
  for (size_t k = 1; k < 5; ++k) {
    for (size_t j = 0; j < kCount; ++j) {
      p[j] = hn::MulAdd(z[j], p[j], hn::Set(d, kP[k]));
      q[j] = hn::MulAdd(z[j], q[j], hn::Set(d, kQ[k]));
    }
  }
  const V one = hn::Set(d, 1.0F);
  for (size_t j = 0; j < kCount; ++j) {
    const V y = hn::Div(hn::Mul(x[j], p[j]), q[j]);
    const auto saturated = hn::Or(hn::Gt(z[j], hn::Set(d, 81.0F)), hn::Gt(hn::Abs(y), one));
    x[j] = hn::IfThenElse(saturated, hn::CopySignToAbs(one, x[j]), y);
  }
}

HWY_INLINE V tanh(V x) {
  V one[1] = {x};
  tanh_of_each(one);
  return one[0];
}

HWY_INLINE V elu(V x) {
  const V negative = hn::Expm1(d, hn::Clamp(x, hn::Set(d, -20.0F), hn::Zero(d)));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), negative, x);
}

/// dy times the activation's slope, given its output y.
template <Activation kActivation>
HWY_INLINE V times_slope(V dy, V y) {
  if constexpr (kActivation == Activation::kRelu) {
    return hn::IfThenZeroElse(hn::Le(y, hn::Zero(d)), dy);
  } else if constexpr (kActivation == Activation::kTanh) {
    return hn::Mul(dy, hn::NegMulAdd(y, y, hn::Set(d, 1.0F)));
  } else if constexpr (kActivation == Activation::kElu) {
    return hn::MulAdd(dy, hn::Min(y, hn::Zero(d)), dy);
  } else {
    return dy;
  }
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
