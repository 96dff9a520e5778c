#include <tests/graph/operator_case.h>

#include <gtest/gtest.h>

namespace wick {
namespace {

TEST(PlanKernels, CoverFunctionsOfOneNumber) {
  test::expect_kernels({
      WICK_OPERATOR(x.neg()),
      WICK_OPERATOR(x.abs()),
      WICK_OPERATOR(x.sign()),
      WICK_OPERATOR(x.exp()),
      WICK_OPERATOR(x.expm1()),
      WICK_OPERATOR(x.log()),
      WICK_OPERATOR(x.log1p()),
      WICK_OPERATOR(x.log2()),
      WICK_OPERATOR(x.log10()),
      WICK_OPERATOR(x.sqrt()),
      WICK_OPERATOR(x.rsqrt()),
      WICK_OPERATOR(x.reciprocal()),
      WICK_OPERATOR(x.square()),
      WICK_OPERATOR(x.tanh()),
      WICK_OPERATOR(x.atanh()),
      WICK_OPERATOR(x.sigmoid()),
      WICK_OPERATOR(x.relu()),
      WICK_OPERATOR(x.erf()),
      WICK_OPERATOR(x.sin()),
      WICK_OPERATOR(x.cos()),
      WICK_OPERATOR(x.floor()),
      WICK_OPERATOR(x.ceil()),
      WICK_OPERATOR(x.round()),
      WICK_OPERATOR(x.trunc()),
      WICK_OPERATOR(x.nan_to_num(0.5, 2, -2)),
      WICK_OPERATOR(torch::silu(x)),
      WICK_OPERATOR(torch::leaky_relu(x, 0.2)),
      WICK_OPERATOR(torch::softplus(x)),
      WICK_OPERATOR(torch::softplus(x, 2, 4)),
      WICK_OPERATOR(torch::mish(x)),
      WICK_OPERATOR(torch::log_sigmoid(x)),
  });
}

// LibTorch's own scalar and vector loops disagree on what these make of NaN and infinities.
TEST(PlanKernels, CoverActivationsOnFiniteNumbers) {
  const std::vector cases = {
      WICK_OPERATOR(torch::gelu(x)),     WICK_OPERATOR(torch::gelu(x, "tanh")),
      WICK_OPERATOR(torch::elu(x)),      WICK_OPERATOR(torch::elu(x, 0.5)),
      WICK_OPERATOR(torch::hardtanh(x)), WICK_OPERATOR(torch::hardtanh(x, -0.5, 2)),
  };
  test::expect_kernels(cases, {.non_finite = false});
}

TEST(PlanKernels, CoverArithmetic) {
  test::expect_kernels({
      WICK_OPERATOR(x + y),
      WICK_OPERATOR(x + 2),
      WICK_OPERATOR(x.add(y, -0.5)),
      WICK_OPERATOR(x - y),
      WICK_OPERATOR(x.sub(y, 2)),
      WICK_OPERATOR(2 - x),
      WICK_OPERATOR(torch::rsub(x, y)),
      WICK_OPERATOR(x * y),
      WICK_OPERATOR(x * 0),
      WICK_OPERATOR(x / y),
      WICK_OPERATOR(x / 3),
      WICK_OPERATOR(3 / x),
      WICK_OPERATOR(x.pow(2)),
      WICK_OPERATOR(x.pow(3)),
      WICK_OPERATOR(x.pow(0)),
      WICK_OPERATOR(x.pow(0.5)),
      WICK_OPERATOR(x.pow(-1)),
      WICK_OPERATOR(x.pow(1.5)),
      WICK_OPERATOR(x.pow(y)),
      WICK_OPERATOR(torch::pow(2, x)),
      WICK_OPERATOR(torch::xlogy(x, y)),
      WICK_OPERATOR(torch::logaddexp(x, y)),
      WICK_OPERATOR(torch::lerp(x, y, 0.25)),
      WICK_OPERATOR(torch::lerp(x, y, 0.75)),
      WICK_OPERATOR(torch::lerp(x, y, mask * 0.5 + 0.25)),
      WICK_OPERATOR(torch::addcmul(x, x, y, 0.5)),
      WICK_OPERATOR(torch::addcdiv(x, x, y, 0.5)),
  });
}

TEST(PlanKernels, CoverChoicesBetweenNumbers) {
  test::expect_kernels({
      WICK_OPERATOR(torch::minimum(x, y)),
      WICK_OPERATOR(torch::maximum(x, y)),
      WICK_OPERATOR(x.clamp(-1, 0.5)),
      WICK_OPERATOR(x.clamp(1, -1)),
      WICK_OPERATOR(x.clamp(y, y + 1)),
      WICK_OPERATOR(x.clamp_min(0)),
      WICK_OPERATOR(x.clamp_min(y)),
      WICK_OPERATOR(x.clamp_max(1)),
      WICK_OPERATOR(x.clamp_max(y)),
      WICK_OPERATOR(torch::where(mask, x, y)),
      WICK_OPERATOR(torch::where(x > 0, x, 0.5)),
      WICK_OPERATOR(x.masked_fill(mask, -INFINITY)),
      WICK_OPERATOR(x.masked_fill(mask[0], 2)),
  });
}

TEST(PlanKernels, CoverComparisonsAndLogic) {
  test::expect_kernels({
      WICK_OPERATOR(x == y),
      WICK_OPERATOR(x != y),
      WICK_OPERATOR(x < y),
      WICK_OPERATOR(x <= y),
      WICK_OPERATOR(x > y),
      WICK_OPERATOR(x >= y),
      WICK_OPERATOR(x == 1),
      WICK_OPERATOR(x != 1),
      WICK_OPERATOR(x < 1),
      WICK_OPERATOR(x <= 1),
      WICK_OPERATOR(x > 1),
      WICK_OPERATOR(x >= 1),
      WICK_OPERATOR(x.isnan()),
      WICK_OPERATOR(mask.logical_not()),
      WICK_OPERATOR(x.logical_not()),
      WICK_OPERATOR(mask.logical_and(x > 0)),
      WICK_OPERATOR(x.logical_and(y)),
      WICK_OPERATOR(mask.logical_or(x > 0)),
      WICK_OPERATOR(mask.logical_xor(x > 0)),
      WICK_OPERATOR(~mask),
      WICK_OPERATOR(mask & (x > 0)),
      WICK_OPERATOR(mask | (x > 0)),
      WICK_OPERATOR(mask ^ (x > 0)),
  });
}

TEST(PlanKernels, CoverWholeNumbersAndCasts) {
  test::expect_kernels({
      WICK_OPERATOR(index + action),
      WICK_OPERATOR(3 - index * 2),
      WICK_OPERATOR((index - 6).abs()),
      WICK_OPERATOR(index.neg()),
      WICK_OPERATOR(index / 2),
      WICK_OPERATOR(index.clamp(2, 9)),
      WICK_OPERATOR(torch::minimum(index, action)),
      WICK_OPERATOR(index == action),
      WICK_OPERATOR(index > 5),
      WICK_OPERATOR(torch::where(mask, index, action)),
      WICK_OPERATOR(x * mask),
      WICK_OPERATOR(x + index),
      WICK_OPERATOR(mask.to(torch::kFloat)),
      WICK_OPERATOR(mask.to(torch::kLong)),
      WICK_OPERATOR(index.to(torch::kFloat)),
      WICK_OPERATOR(index.to(torch::kBool)),
      WICK_OPERATOR(x.to(torch::kBool)),
      WICK_OPERATOR(x.nan_to_num(0, 0, 0).to(torch::kLong)),
  });
}

TEST(PlanKernels, CoverLossesOfEachElement) {
  test::expect_kernels({
      WICK_OPERATOR(torch::mse_loss(x, y, at::Reduction::None)),
      WICK_OPERATOR(torch::smooth_l1_loss(x, y, at::Reduction::None)),
      WICK_OPERATOR(torch::smooth_l1_loss(x, y, at::Reduction::None, 0.5)),
      WICK_OPERATOR(torch::huber_loss(x, y, at::Reduction::None, 1.5)),
      WICK_OPERATOR(
          torch::binary_cross_entropy_with_logits(x, y.sigmoid(), {}, {}, at::Reduction::None)),
  });
}

TEST(PlanKernels, CoverWritesInPlace) {
  test::expect_kernels({
      WICK_OPERATOR(x.clone().neg_()),
      WICK_OPERATOR(x.clone().abs_()),
      WICK_OPERATOR(x.clone().exp_()),
      WICK_OPERATOR(x.clone().log_()),
      WICK_OPERATOR(x.clone().sqrt_()),
      WICK_OPERATOR(x.clone().reciprocal_()),
      WICK_OPERATOR(x.clone().tanh_()),
      WICK_OPERATOR(x.clone().sigmoid_()),
      WICK_OPERATOR(x.clone().relu_()),
      WICK_OPERATOR(x.clone().floor_()),
      WICK_OPERATOR(x.clone().nan_to_num_(0.5, 2, -2)),
      WICK_OPERATOR(x.clone().add_(y, 2)),
      WICK_OPERATOR(x.clone().sub_(y)),
      WICK_OPERATOR(x.clone().mul_(y)),
      WICK_OPERATOR(x.clone().div_(y)),
      WICK_OPERATOR(x.clone().pow_(2)),
      WICK_OPERATOR(x.clone().lerp_(y, 0.25)),
      WICK_OPERATOR(x.clone().addcmul_(x, y)),
      WICK_OPERATOR(x.clone().addcdiv_(x, y)),
      WICK_OPERATOR(x.clone().clamp_(-1, 1)),
      WICK_OPERATOR(x.clone().clamp_min_(0)),
      WICK_OPERATOR(x.clone().clamp_max_(0)),
      WICK_OPERATOR(x.clone().masked_fill_(mask, 1)),
      WICK_OPERATOR(x.clone().copy_(y)),
      WICK_OPERATOR(x.clone().copy_(mask)),
      WICK_OPERATOR(x.clone().fill_(2)),
      WICK_OPERATOR(x.clone().zero_()),
      WICK_OPERATOR(x.clone().t().mul_(y)),
      WICK_OPERATOR(x.clone().slice(1, 1, 12, 2).add_(1)),
      WICK_OPERATOR(mask.clone().logical_not_()),
      WICK_OPERATOR(mask.clone().logical_and_(x > 0)),
      WICK_OPERATOR(mask.clone().bitwise_or_(x > 0)),
      WICK_OPERATOR(index.clone().add_(action)),
  });
}

}  // namespace
}  // namespace wick
