#include <wick/kernels/recurrence.h>

#include <wick/kernels/dense.h>
#include <wick/kernels/detail/targets.h>
#include <wick/kernels/mlp.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wick/kernels/recurrence.cc"
#include <hwy/foreach_target.h>

#include <wick/kernels/detail/activations-inl.h>

HWY_BEFORE_NAMESPACE();
namespace wick::kernels::HWY_NAMESPACE {
namespace {

/// One step of one sequence. `hidden` is the state's share of the gates.
struct CellStep {
  size_t size;
  const float *inputs, *hidden, *before;
  float *gates, *after;
};

// Short loops let the processor work on several vectors at once.
HWY_INLINE void lstm_step(const CellStep& s) {
  const size_t n = s.size;
  for (size_t gate = 0; gate < 4 * n; gate += n) {
    for_vectors(n, [&](size_t k, auto load, auto store) HWY_ATTR {
      const V sum = hn::Add(load(s.inputs + gate + k), load(s.hidden + gate + k));
      store(gate == 2 * n ? tanh(sum) : sigmoid(sum), s.gates + gate + k);
    });
  }
  for_vectors(n, [&](size_t k, auto load, auto store) HWY_ATTR {
    const float* const gates = s.gates + k;
    const V fresh = hn::Mul(load(gates), load(gates + 2 * n));
    const V c = hn::MulAdd(load(gates + n), load(s.before + n + k), fresh);
    store(hn::Mul(load(gates + 3 * n), tanh(c)), s.after + k);
    store(c, s.after + n + k);
  });
}

HWY_INLINE void gru_step(const CellStep& s) {
  const size_t n = s.size;
  for (size_t gate = 0; gate < 2 * n; gate += n) {
    for_vectors(n, [&](size_t k, auto load, auto store) HWY_ATTR {
      store(sigmoid(hn::Add(load(s.inputs + gate + k), load(s.hidden + gate + k))),
            s.gates + gate + k);
    });
  }
  for_vectors(n, [&](size_t k, auto load, auto store) HWY_ATTR {
    const V share = load(s.hidden + 2 * n + k);
    const V fresh = tanh(hn::MulAdd(load(s.gates + k), share, load(s.inputs + 2 * n + k)));
    store(fresh, s.gates + 2 * n + k);
    store(share, s.gates + 3 * n + k);
    store(hn::MulAdd(load(s.gates + n + k), hn::Sub(load(s.before + k), fresh), fresh),
          s.after + k);
  });
}

/// `dstate` is what the later steps pass back. It becomes the gradient of the state before this
/// step, apart from what goes through the weights.
struct CellSlopes {
  size_t size;
  const float *gates, *before, *after, *dafter;
  float *dstate, *dinputs, *dhidden;
};

HWY_INLINE V times_sigmoid_slope(V dy, V y) { return hn::Mul(dy, hn::NegMulAdd(y, y, y)); }
HWY_INLINE V times_tanh_slope(V dy, V y) { return times_slope<Activation::kTanh>(dy, y); }

HWY_INLINE void lstm_slopes(const CellSlopes& s) {
  const size_t n = s.size;
  for_vectors(n, [&](size_t k, auto load, auto store) HWY_ATTR {
    const float* const gates = s.gates + k;
    const V i = load(gates), f = load(gates + n), g = load(gates + 2 * n), o = load(gates + 3 * n);
    const V squashed = tanh(load(s.after + n + k));
    const V dh = hn::Add(load(s.dafter + k), load(s.dstate + k));
    const V dc = hn::Add(hn::Add(load(s.dafter + n + k), load(s.dstate + n + k)),
                         times_tanh_slope(hn::Mul(dh, o), squashed));
    store(times_sigmoid_slope(hn::Mul(dc, g), i), s.dinputs + k);
    store(times_sigmoid_slope(hn::Mul(dc, load(s.before + n + k)), f), s.dinputs + n + k);
    store(times_tanh_slope(hn::Mul(dc, i), g), s.dinputs + 2 * n + k);
    store(times_sigmoid_slope(hn::Mul(dh, squashed), o), s.dinputs + 3 * n + k);
    store(hn::Zero(d), s.dstate + k);
    store(hn::Mul(dc, f), s.dstate + n + k);
  });
}

HWY_INLINE void gru_slopes(const CellSlopes& s) {
  const size_t n = s.size;
  for_vectors(n, [&](size_t k, auto load, auto store) HWY_ATTR {
    const float* const gates = s.gates + k;
    const V reset = load(gates), keep = load(gates + n), fresh = load(gates + 2 * n);
    const V dh = hn::Add(load(s.dafter + k), load(s.dstate + k));
    const V dfresh = times_tanh_slope(hn::NegMulAdd(dh, keep, dh), fresh);
    const V dreset = times_sigmoid_slope(hn::Mul(dfresh, load(gates + 3 * n)), reset);
    const V dkeep = times_sigmoid_slope(hn::Mul(dh, hn::Sub(load(s.before + k), fresh)), keep);
    for (float* const to : {s.dinputs, s.dhidden}) {
      store(dreset, to + k);
      store(dkeep, to + n + k);
    }
    store(dfresh, s.dinputs + 2 * n + k);
    store(hn::Mul(dfresh, reset), s.dhidden + 2 * n + k);
    store(hn::Mul(dh, keep), s.dstate + k);
  });
}

/// Step `t` of each sequence.
template <class T>
MatrixView<T> at_step(MatrixView<T> all, size_t t, size_t steps) {
  return {all.row(t), all.rows / steps, all.cols, all.stride * steps};
}

HWY_INLINE bool follows(const Sequences& sequences, size_t row, size_t t) {
  return t > 0 && sequences.continues(row, 0) != 0;
}

}  // namespace

void unroll(const Sequences& sequences, ConstMatrix inputs, ConstMatrix stored,
            ConstMatrix weight_t, const float* bias, const UnrolledSteps<float>& steps) {
  thread_local Buffer buffer;
  const size_t length = sequences.steps, count = inputs.rows / length, size = weight_t.rows;
  const Matrix hidden = buffer.matrix(count, inputs.cols);
  for (size_t t = 0; t < length; ++t) {
    for (size_t row = t; row < inputs.rows; row += length) {
      const float* const start =
          follows(sequences, row, t) ? steps.after.row(row - 1) : stored.row(row);
      std::copy_n(start, stored.cols, steps.before.row(row));
    }
    kernels::dense_forward_transposed(at_step(steps.before, t, length).slice_cols(0, size),
                                      weight_t, bias, Activation::kIdentity, hidden);
    for (size_t sequence = 0, row = t; sequence < count; ++sequence, row += length) {
      const CellStep step{size,
                          inputs.row(row),
                          hidden.row(sequence),
                          steps.before.row(row),
                          steps.gates.row(row),
                          steps.after.row(row)};
      sequences.is_lstm ? lstm_step(step) : gru_step(step);
    }
  }
}

void unroll_backward(const Sequences& sequences, const UnrolledSteps<const float>& steps,
                     ConstMatrix dafter, ConstMatrix weight, const UnrolledSlopes& slopes) {
  thread_local Buffer state_buffer, product_buffer;
  const size_t length = sequences.steps, count = dafter.rows / length, size = weight.cols;
  const Matrix dstate = state_buffer.matrix(count, dafter.cols);
  const Matrix through_weights = product_buffer.matrix(count, size);
  const Matrix dhidden = sequences.is_lstm ? slopes.inputs : slopes.hidden;
  std::fill_n(dstate.data, count * dstate.cols, 0.0F);
  for (size_t t = length; t-- > 0;) {
    for (size_t sequence = 0, row = t; sequence < count; ++sequence, row += length) {
      const CellSlopes step{size,
                            steps.gates.row(row),
                            steps.before.row(row),
                            steps.after.row(row),
                            dafter.row(row),
                            dstate.row(sequence),
                            slopes.inputs.row(row),
                            dhidden.row(row)};
      sequences.is_lstm ? lstm_slopes(step) : gru_slopes(step);
    }
    kernels::dense_backward_input(at_step(dhidden, t, length), weight, {}, Activation::kIdentity,
                                  through_weights);
    for (size_t sequence = 0, row = t; sequence < count; ++sequence, row += length) {
      float *const back = dstate.row(sequence), *const dstored = slopes.stored.row(row);
      for (size_t k = 0; k < size; ++k) back[k] += through_weights(sequence, k);
      const bool goes_on = follows(sequences, row, t);
      if (!goes_on) std::copy_n(back, dstate.cols, dstored);
      std::fill_n(goes_on ? dstored : back, dstate.cols, 0.0F);
    }
  }
}

}  // namespace wick::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wick::kernels {

HWY_EXPORT(unroll);
HWY_EXPORT(unroll_backward);

void unroll(const Sequences& sequences, ConstMatrix inputs, ConstMatrix stored,
            ConstMatrix weight_t, const float* bias, const UnrolledSteps<float>& steps) {
  HWY_DYNAMIC_DISPATCH(unroll)(sequences, inputs, stored, weight_t, bias, steps);
}
void unroll_backward(const Sequences& sequences, const UnrolledSteps<const float>& steps,
                     ConstMatrix dafter, ConstMatrix weight, const UnrolledSlopes& slopes) {
  HWY_DYNAMIC_DISPATCH(unroll_backward)(sequences, steps, dafter, weight, slopes);
}

}  // namespace wick::kernels
#endif
