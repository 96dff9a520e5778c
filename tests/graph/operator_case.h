#pragma once
#include <torch/torch.h>

#include <vector>

namespace wick::test {

struct OperatorInputs {
  static constexpr int64_t kSize = 13;
  torch::Tensor x, y;    // Parameters, [kSize, kSize].
  torch::Tensor mask;    // Bool, [kSize, kSize].
  torch::Tensor index;   // Below kSize and with repeats, [kSize, kSize].
  torch::Tensor action;  // Likewise, [kSize].
};

struct OperatorCase {
  const char* name;
  torch::Tensor (*apply)(const OperatorInputs& inputs);
};

/// The numbers that a case is tried on, beyond small ones with many ties.
struct OperatorEdges {
  bool pairs = true;       // Every pair of edge values. Long sums of those would cancel.
  bool non_finite = true;  // NaN and infinities.
};

/// Each case runs as a plan, with a kernel for every operator of both passes, and gives autograd's
/// values and gradients on other numbers than it was recorded with.
void expect_kernels(const std::vector<OperatorCase>& cases, const OperatorEdges& edges = {});

}  // namespace wick::test

/// A case that is named by its own text, an expression of the members of OperatorInputs.
#define WICK_OPERATOR(...)                                                        \
  wick::test::OperatorCase {                                                      \
    #__VA_ARGS__, [](const wick::test::OperatorInputs& inputs) -> torch::Tensor { \
      const auto& [x, y, mask, index, action] = inputs;                           \
      return __VA_ARGS__;                                                         \
    }                                                                             \
  }
