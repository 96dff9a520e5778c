#include <tests/graph/operator_case.h>

#include <gtest/gtest.h>

namespace wick {
namespace {

constexpr std::array<int64_t, 1> kLastDimension = {-1};

torch::Tensor both_moments(const std::tuple<torch::Tensor, torch::Tensor>& moments) {
  return torch::stack({std::get<0>(moments), std::get<1>(moments)});
}

TEST(PlanKernels, CoverReductions) {
  const std::vector cases = {
      WICK_OPERATOR(x.sum()),
      WICK_OPERATOR(x.sum(0)),
      WICK_OPERATOR(x.sum(1, true)),
      WICK_OPERATOR(x.sum(c10::IntArrayRef{0, 1})),
      WICK_OPERATOR(mask.sum(1)),
      WICK_OPERATOR(index.sum(0)),
      WICK_OPERATOR(x.mean()),
      WICK_OPERATOR(x.mean(0)),
      WICK_OPERATOR(x.mean(-1, true)),
      WICK_OPERATOR(x.amax()),
      WICK_OPERATOR(x.amax(0)),
      WICK_OPERATOR(x.amax(1)),
      WICK_OPERATOR(x.amin(0)),
      WICK_OPERATOR(x.amin(1, true)),
      WICK_OPERATOR(x.max()),
      WICK_OPERATOR(x.min()),
      WICK_OPERATOR(std::get<0>(x.max(1))),
      WICK_OPERATOR(std::get<1>(x.max(1))),
      WICK_OPERATOR(std::get<0>(x.min(0, true))),
      WICK_OPERATOR(std::get<1>(x.min(0))),
      WICK_OPERATOR(x.argmax()),
      WICK_OPERATOR(x.argmax(1)),
      WICK_OPERATOR(x.argmin(0)),
      WICK_OPERATOR((x > 1.5).any()),
      WICK_OPERATOR((x > 1.5).any(1)),
      WICK_OPERATOR((x < 2).all()),
      WICK_OPERATOR((x < 2).all(0)),
      WICK_OPERATOR(x.logsumexp(0)),
      WICK_OPERATOR(x.logsumexp(1, true)),
      WICK_OPERATOR(x.norm()),
      WICK_OPERATOR(x.norm(2, 1)),
      WICK_OPERATOR(x.norm(1, 0)),
      WICK_OPERATOR((x * 0).norm(2, 1)),
  };
  test::expect_kernels(cases, {.pairs = false});
}

// Whether LibTorch's running mean makes NaN of an infinity depends on where that stands.
TEST(PlanKernels, CoverMoments) {
  const std::vector cases = {
      WICK_OPERATOR(x.var()),
      WICK_OPERATOR(x.var(false)),
      WICK_OPERATOR(x.var(kLastDimension, true)),
      WICK_OPERATOR(x.std()),
      WICK_OPERATOR(x.std(kLastDimension, false, true)),
      WICK_OPERATOR(x.t().std(kLastDimension, true)),
      WICK_OPERATOR(both_moments(torch::var_mean(x))),
      WICK_OPERATOR(both_moments(torch::var_mean(x, kLastDimension, false))),
      WICK_OPERATOR(both_moments(torch::std_mean(x))),
      WICK_OPERATOR(both_moments(torch::std_mean(x, kLastDimension, true))),
  };
  test::expect_kernels(cases, {.pairs = false, .non_finite = false});
}

TEST(PlanKernels, CoverSoftmaxAndLosses) {
  const std::vector cases = {
      WICK_OPERATOR(x.softmax(0)),
      WICK_OPERATOR(x.softmax(1)),
      WICK_OPERATOR(x.log_softmax(0)),
      WICK_OPERATOR(x.log_softmax(1)),
      WICK_OPERATOR((x * 100).softmax(1)),
      WICK_OPERATOR(x.masked_fill(mask, -INFINITY).softmax(1)),
      WICK_OPERATOR(x.masked_fill(mask, -INFINITY).log_softmax(1)),
      WICK_OPERATOR(torch::layer_norm(x, x.size(1))),
      WICK_OPERATOR(torch::layer_norm(x, x.size(1), y[0], y[1])),
      WICK_OPERATOR(torch::mse_loss(x, y)),
      WICK_OPERATOR(torch::mse_loss(x, y, at::Reduction::Sum)),
      WICK_OPERATOR(torch::smooth_l1_loss(x, y)),
      WICK_OPERATOR(torch::huber_loss(x, y)),
      WICK_OPERATOR(torch::binary_cross_entropy_with_logits(x, y.sigmoid())),
      WICK_OPERATOR(torch::nll_loss(x, action)),
      WICK_OPERATOR(torch::nll_loss(x, action, {}, at::Reduction::None)),
      WICK_OPERATOR(torch::nll_loss(x, action, {}, at::Reduction::Sum)),
      WICK_OPERATOR(torch::cross_entropy_loss(x, action)),
  };
  test::expect_kernels(cases, {.pairs = false});
}

TEST(PlanKernels, CoverViewsAndCopies) {
  const std::vector cases = {
      WICK_OPERATOR(x.view(-1)),
      WICK_OPERATOR(x.t().reshape(-1)),
      WICK_OPERATOR(x.flatten().unflatten(0, x.sizes())),
      WICK_OPERATOR(x.t()),
      WICK_OPERATOR(x.unsqueeze(1).permute({2, 0, 1})),
      WICK_OPERATOR(x.unsqueeze(0).squeeze()),
      WICK_OPERATOR(x.slice(0, 1, 12, 3)),
      WICK_OPERATOR(x.slice(1, -5)),
      WICK_OPERATOR(x.narrow(1, 2, 4)),
      WICK_OPERATOR(x.select(1, 3)),
      WICK_OPERATOR(x[4]),
      WICK_OPERATOR(x.diagonal()),
      WICK_OPERATOR(x.slice(1, 0, 4).repeat({2, 1, 3})),
      WICK_OPERATOR(x[0].repeat({4, 1})),
      WICK_OPERATOR(torch::constant_pad_nd(x, {1, 2, 0, 3}, 0.5)),
      WICK_OPERATOR(x[0].expand_as(y)),
      WICK_OPERATOR(x.unsqueeze(1).expand({-1, 3, -1})),
      WICK_OPERATOR(x.unbind(1)[2]),
      WICK_OPERATOR(x.chunk(3, 1)[2]),
      WICK_OPERATOR(x.split(5)[1]),
      WICK_OPERATOR(x.split_with_sizes({4, 9}, 1)[1]),
      WICK_OPERATOR(x.detach()),
      WICK_OPERATOR(x.clone()),
      WICK_OPERATOR(x.t().contiguous()),
      WICK_OPERATOR(torch::cat({x, y})),
      WICK_OPERATOR(torch::cat({x, y.slice(1, 0, 2), x}, 1)),
      WICK_OPERATOR(torch::cat({index, index}, 1)),
      WICK_OPERATOR(torch::stack({x, y})),
      WICK_OPERATOR(torch::stack({x, y.t()}, -1)),
      WICK_OPERATOR(torch::stack({mask, ~mask}, 1)),
  };
  test::expect_kernels(cases, {.pairs = false});
}

TEST(PlanKernels, CoverIndexing) {
  const std::vector cases = {
      WICK_OPERATOR(std::get<0>(x.sort(/*stable=*/true, -1, /*descending=*/false))),
      WICK_OPERATOR(std::get<0>(x.t().sort(/*stable=*/true, 1, /*descending=*/true))),
      WICK_OPERATOR(y.gather(1, std::get<1>(x.sort(/*stable=*/true, -1, /*descending=*/false)))),
      WICK_OPERATOR(x.gather(0, index)),
      WICK_OPERATOR(x.gather(1, index)),
      WICK_OPERATOR(x.gather(1, action.unsqueeze(1))),
      WICK_OPERATOR(index.gather(1, index)),
      WICK_OPERATOR(mask.gather(1, index)),
      WICK_OPERATOR(x.scatter(1, action.unsqueeze(1), y.slice(1, 0, 1))),
      WICK_OPERATOR(x.scatter(1, index, 2)),
      WICK_OPERATOR(x.scatter_add(0, index, y)),
      WICK_OPERATOR(x.scatter_add(1, index, y)),
      WICK_OPERATOR(x.clone().scatter_(1, index, 2)),
      WICK_OPERATOR(x.clone().scatter_add_(1, index, y)),
      WICK_OPERATOR(x.index_select(0, action)),
      WICK_OPERATOR(x.index_select(1, action)),
      WICK_OPERATOR(torch::one_hot(action, x.size(1))),
      WICK_OPERATOR(x * torch::one_hot(action, x.size(1))),
      WICK_OPERATOR(x.index({torch::arange(x.size(0)), action})),
      WICK_OPERATOR(torch::stack({x, y}, -1).index({torch::arange(x.size(0)), action - 3})),
      WICK_OPERATOR(x * y.detach().index({action - 3})),
  };
  test::expect_kernels(cases, {.pairs = false});
}

TEST(PlanKernels, CoverProducts) {
  const std::vector cases = {
      WICK_OPERATOR(x.mm(y)),
      WICK_OPERATOR(x.t().mm(y)),
      WICK_OPERATOR(x.mm(y.t())),
      WICK_OPERATOR(x.slice(1, 0, 12, 2).mm(y.slice(0, 0, 6))),
      WICK_OPERATOR(torch::addmm(y[0], x, y)),
      WICK_OPERATOR(torch::stack({x, y}).bmm(torch::stack({y, y.t()}))),
      WICK_OPERATOR(torch::baddbmm(y[0], x.view({13, 1, 13}).repeat({1, 2, 1}),
                                   y.expand({13, 13, 13}), 2, 0.5)),
      WICK_OPERATOR(torch::addmm(y, x, y, 0.5, -2)),
      WICK_OPERATOR(y.clone().addmm_(x, y)),
      WICK_OPERATOR(torch::linear(x, y)),
      WICK_OPERATOR(torch::linear(x, y, y[0])),
      WICK_OPERATOR(torch::linear(torch::stack({x, y}), y, y[0])),
      WICK_OPERATOR(x.mv(y[0])),
      WICK_OPERATOR(x.t().mv(y.select(1, 0))),
      WICK_OPERATOR(x[1].dot(y[0])),
      WICK_OPERATOR(x[0].dot(y.select(1, 0))),
  };
  test::expect_kernels(cases, {.pairs = false});
}

}  // namespace
}  // namespace wick
