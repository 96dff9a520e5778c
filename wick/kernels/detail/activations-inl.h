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

/// x P(x²) / Q(x²), a minimax fit on [0, 9] whose relative error is under float32's rounding.
HWY_INLINE V tanh(V x) {
  const V one = hn::Set(d, 1.0F);
  const V z = hn::Mul(x, x);
  V p = hn::MulAdd(z, hn::Set(d, 1.34198259e-08F), hn::Set(d, 2.06612653e-05F));
  V q = hn::MulAdd(z, hn::Set(d, 7.80473098e-07F), hn::Set(d, 3.29103864e-04F));
  p = hn::MulAdd(z, p, hn::Set(d, 3.49899624e-03F));
  q = hn::MulAdd(z, q, hn::Set(d, 2.58902070e-02F));
  p = hn::MulAdd(z, p, hn::Set(d, 1.33839804e-01F));
  q = hn::MulAdd(z, q, hn::Set(d, 4.67173019e-01F));
  const V y = hn::Div(hn::Mul(x, hn::MulAdd(z, p, one)), hn::MulAdd(z, q, one));
  const auto saturated = hn::Or(hn::Gt(z, hn::Set(d, 81.0F)), hn::Gt(hn::Abs(y), one));
  return hn::IfThenElse(saturated, hn::CopySignToAbs(one, x), y);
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
