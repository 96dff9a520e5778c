#include <wick/kernels/elementwise.h>

#include <wick/kernels/detail/targets.h>

#include <hwy/cache_control.h>

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/elementwise.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/activations-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {

/// Calls `for_vectors`, with a `body(offset, load, store)` that returns the vector for `out`.
template <class Body>
HWY_INLINE void write_vectors(float* out, size_t count, Readers readers, Body body) {
  const bool streams = readers == Readers::kOtherThreads && hn::IsAligned(d, out);
  for_vectors(count, [&](size_t i, auto load, auto store) HWY_ATTR {
    const V result = body(i, load, store);
    streams&& i + kLanes <= count ? hn::Stream(result, d, out + i) : store(result, out + i);
  });
  if (streams) hwy::FlushStream();
}

void adam(const AdamStep& step, const float* grad, float* weight, float* exp_avg, float* exp_avg_sq,
          size_t count) {
  const AdamStep s = step;  // A copy cannot alias the weights, so it stays in registers.
  const auto flush = [](V x) HWY_ATTR {
    return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), hn::Set(d, 1e-32F)), x);
  };
  write_vectors(weight, count, s.readers, [&](size_t i, auto load, auto store) HWY_ATTR {
    const V w = load(weight + i);
    const V g = hn::MulAdd(w, hn::Set(d, s.l2), load(grad + i));
    const V m = flush(hn::MulAdd(load(exp_avg + i), hn::Set(d, s.beta1),
                                 hn::Mul(g, hn::Set(d, s.one_minus_beta1))));
    const V v = flush(hn::MulAdd(load(exp_avg_sq + i), hn::Set(d, s.beta2),
                                 hn::Mul(hn::Mul(g, hn::Set(d, s.one_minus_beta2)), g)));
    const V scale = hn::MulAdd(hn::Sqrt(v), hn::Set(d, s.inverse_correction), hn::Set(d, s.eps));
    store(m, exp_avg + i);
    store(v, exp_avg_sq + i);
    return hn::NegMulAdd(hn::Div(m, scale), hn::Set(d, s.step_size),
                         hn::Mul(w, hn::Set(d, s.decay)));
  });
}

/// Σ term(x), in four independent float sums.
template <class Accumulate>
HWY_INLINE float reduce(const float* x, size_t count, Accumulate accumulate) {
  V a = hn::Zero(d), b = a, c = a, e = a;
  size_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    a = accumulate(hn::LoadU(d, x + i), a);
    b = accumulate(hn::LoadU(d, x + i + kLanes), b);
    c = accumulate(hn::LoadU(d, x + i + 2 * kLanes), c);
    e = accumulate(hn::LoadU(d, x + i + 3 * kLanes), e);
  }
  for_vectors(count - i,
              [&](size_t j, auto load, auto) HWY_ATTR { a = accumulate(load(x + i + j), a); });
  return hn::ReduceSum(d, hn::Add(hn::Add(a, b), hn::Add(c, e)));
}

double sum_of_squares(const float* x, size_t count) {
  constexpr size_t kBlock = 4096;  // Float sums stay accurate over this many terms.
  double total = 0;
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t size = std::min(kBlock, count - first);
    const float sum =
        reduce(x + first, size, [](V v, V s) HWY_ATTR { return hn::MulAdd(v, v, s); });
    if (std::isinf(sum)) {
      for (size_t i = first; i < first + size; ++i) total += double{x[i]} * x[i];
    } else {
      total += sum;
    }
  }
  return total;
}

bool all_finite(const float* x, size_t count) {
  // 0 · x is zero, unless x is infinite or NaN.
  return reduce(x, count, [](V v, V s) HWY_ATTR { return hn::MulAdd(v, hn::Zero(d), s); }) == 0;
}

template <class Function>
HWY_INLINE void map(float* x, size_t count, Function function) {
  for_vectors(count, [&](size_t i, auto load, auto store)
                         HWY_ATTR { store(function(load(x + i)), x + i); });
}

void scale(float factor, float* x, size_t count) {
  map(x, count, [&](V v) HWY_ATTR { return hn::Mul(v, hn::Set(d, factor)); });
}

void add(const float* x, float* y, size_t count) {
  for_vectors(count, [&](size_t i, auto load, auto store)
                         HWY_ATTR { store(hn::Add(load(x + i), load(y + i)), y + i); });
}

void lerp(float weight, const float* x, float* y, size_t count, Readers readers) {
  write_vectors(y, count, readers, [&](size_t i, auto load, auto) HWY_ATTR {
    const V old = load(y + i);
    return hn::MulAdd(hn::Sub(load(x + i), old), hn::Set(d, weight), old);
  });
}

void hand_over(const float* x, float* y, size_t count) {
  write_vectors(y, count, Readers::kOtherThreads,
                [&](size_t i, auto load, auto) HWY_ATTR { return load(x + i); });
}

void exp_in_place(float* x, size_t count) {
  map(x, count, [](V v) HWY_ATTR { return exp(v); });
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(adam);
HWY_EXPORT(sum_of_squares);
HWY_EXPORT(all_finite);
HWY_EXPORT(scale);
HWY_EXPORT(add);
HWY_EXPORT(lerp);
HWY_EXPORT(hand_over);
HWY_EXPORT(exp_in_place);

void adam(const AdamStep& step, std::span<const float> grad, std::span<float> weight,
          std::span<float> exp_avg, std::span<float> exp_avg_sq) noexcept {
  HWY_DYNAMIC_DISPATCH(adam)(step, grad.data(), weight.data(), exp_avg.data(), exp_avg_sq.data(),
                             weight.size());
}
double sum_of_squares(std::span<const float> x) noexcept {
  return HWY_DYNAMIC_DISPATCH(sum_of_squares)(x.data(), x.size());
}
bool all_finite(std::span<const float> x) noexcept {
  return HWY_DYNAMIC_DISPATCH(all_finite)(x.data(), x.size());
}
void scale(float factor, std::span<float> x) noexcept {
  HWY_DYNAMIC_DISPATCH(scale)(factor, x.data(), x.size());
}
void add(std::span<const float> x, std::span<float> y) noexcept {
  HWY_DYNAMIC_DISPATCH(add)(x.data(), y.data(), y.size());
}
void lerp(float weight, std::span<const float> x, std::span<float> y, Readers readers) noexcept {
  HWY_DYNAMIC_DISPATCH(lerp)(weight, x.data(), y.data(), y.size(), readers);
}
void hand_over(std::span<const float> x, std::span<float> y) noexcept {
  HWY_DYNAMIC_DISPATCH(hand_over)(x.data(), y.data(), y.size());
}
void exp(std::span<float> x) noexcept { HWY_DYNAMIC_DISPATCH(exp_in_place)(x.data(), x.size()); }

// Each step waits for the one after it, and time is the contiguous dimension: this one is scalar.
void reverse_scan(std::span<const float> x, std::span<const float> decay, std::size_t steps,
                  std::span<float> out) noexcept {
  for (std::size_t first = 0; first < out.size(); first += steps) {
    float later = 0;
    for (std::size_t t = first + steps; t-- > first;) out[t] = later = x[t] + decay[t] * later;
  }
}

void generalized_advantage(const Rollouts& rollouts, float gamma, float lambda,
                           std::span<float> advantage, std::span<float> value_target) noexcept {
  const auto [reward, value, next_value, terminated, done, steps] = rollouts;
  for (std::size_t first = 0; first < advantage.size(); first += steps) {
    float later = 0;
    for (std::size_t t = first + steps; t-- > first;) {
      const float delta = reward[t] + gamma * (terminated[t] ? 0 : next_value[t]) - value[t];
      advantage[t] = later = done[t] || terminated[t] ? delta : delta + gamma * lambda * later;
      value_target[t] = later + value[t];
    }
  }
}

}  // namespace wick::kernels
#endif
