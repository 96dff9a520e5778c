#pragma once
#include <wick/core/random.h>

#include <torch/torch.h>

#include <functional>

// The operators from which random programs are built.
namespace wick::test {

/// What an operator does to rounding.
enum class Arithmetic {
  kSum,      // Exact operands give an exact result, of one more bit.
  kProduct,  // Likewise, but their bits add up.
  kKinked,   // As kSum, and it must be given exact operands.
  kSmooth,   // It rounds, and small errors stay small.
  kPole,     // It rounds, and must be given exact operands.
};

/// The programs that may use it. LibTorch's scalar and vector loops disagree on what a few
/// operators make of NaN and infinities, so those are kept to finite programs.
enum class Programs { kAll, kFinite, kNonFinite };

struct ElementRule {
  const char* text;
  torch::Tensor (*apply)(const torch::Tensor& a, const torch::Tensor& b, const torch::Tensor& c);
  int operands;  // Each later one broadcasts to the first.
  Arithmetic arithmetic;
  Programs programs = Programs::kAll;
};

/// It works along dimension `d`; a reduction keeps that dimension if `keep` is set.
struct AxisRule {
  const char* text;
  torch::Tensor (*apply)(const torch::Tensor& a, int64_t d, bool keep);
  Arithmetic arithmetic;
};

const std::vector<ElementRule>& element_rules();
const std::vector<AxisRule>& axis_rules();
/// They write to `a`. Autograd keeps nothing of `a` for those of kSum, so more writes may follow.
const std::vector<ElementRule>& write_rules();

struct RandomView {
  std::string text;
  std::function<torch::Tensor(const torch::Tensor&)> apply;
};
/// A view, never empty, for tensors of this shape, which has at least one dimension.
RandomView random_view(c10::IntArrayRef shape, bool writable, Rng& rng);

}  // namespace wick::test
