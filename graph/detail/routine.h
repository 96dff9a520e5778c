#pragma once
#include <wick/kernels/matrix.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace wick::detail::graph {

/// A kernel for one pass of a whole layer, such as a convolution. A plan may call it on any
/// block of the batch's rows, and from several threads at once.
struct Routine {
  struct Call {
    /// One that is not of floats still counts its own elements.
    std::span<const kernels::Matrix> in, out;
    bool accumulate;                 // Whether a routine that `sums_rows` must add to its results.
    kernels::Activation activation;  // For the first result, if it `takes_activation`.
  };

  /// With its settings. Routines of one name give the same results for the same operands.
  std::string name;
  /// The first so many operands follow the rows of the batch. The rest are weights.
  size_t row_operands = 1;
  bool sums_rows = false;  // If not, the results follow those rows too.
  bool takes_activation = false;
  int64_t cost =
      0;  // Multiplications for each element of the first operand, or the time of as many.
  std::function<void(const Call&)> run;
};

}  // namespace wick::detail::graph
