#pragma once
#include <wick/kernels/matrix.h>

// A GRU or an LSTM over whole sequences, with the gates in LibTorch's order. Every matrix but the
// weights has a row for each step, and the steps of a sequence lie together.
namespace wick::kernels {

struct Sequences {
  bool is_lstm;  // Its state is h and then c.
  std::size_t steps;
  /// [rows, 1]. A step starts from the state after the one before it where this is not 0, and from
  /// its stored state otherwise. The first step of a sequence always does the latter.
  ConstMatrix continues;
};

/// What the backward pass needs of each step.
template <class T>
struct UnrolledSteps {
  MatrixView<T> after, before;  // The states.
  /// [rows, 4 · size]: i, f, g and o; or r, z, n, and the state's share of n before the reset.
  MatrixView<T> gates;
};

/// `inputs` is the input's share of the gates, and `weight_t` the transposed weight_hh.
void unroll(const Sequences& sequences, ConstMatrix inputs, ConstMatrix stored,
            ConstMatrix weight_t, const float* bias, const UnrolledSteps<float>& steps);

struct UnrolledSlopes {
  Matrix inputs, stored;
  /// Of the state's share of the gates. Only a GRU has it; an LSTM's equals `inputs`.
  Matrix hidden;
};

void unroll_backward(const Sequences& sequences, const UnrolledSteps<const float>& steps,
                     ConstMatrix dafter, ConstMatrix weight, const UnrolledSlopes& slopes);

}  // namespace wick::kernels
