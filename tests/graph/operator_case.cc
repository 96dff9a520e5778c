#include <tests/graph/operator_case.h>

#include <tests/graph/formula_loss.h>

#include <cmath>

namespace wick::test {
namespace {

constexpr int64_t kSide = OperatorInputs::kSize;

class OperatorLoss final : public LossModule {
 public:
  explicit OperatorLoss(const OperatorCase& tried)
      : x(register_parameter("x", torch::zeros({kSide, kSide}))),
        y(register_parameter("y", torch::zeros({kSide, kSide}))),
        tried_(tried) {}

  TensorDict forward(const TensorDict& batch) override {
    const torch::Tensor value =
        tried_.apply({x, y, batch.at("mask"), batch.at("index"), batch.at("action")});
    const torch::Tensor minimised = value.requires_grad() ? value : x;
    const torch::Tensor weights = batch.at("weights").flatten().slice(0, 0, minimised.numel());
    return {{"loss", (minimised * weights.view(minimised.sizes())).sum()},
            {"value", value.detach()}};
  }

  torch::Tensor x, y;

 private:
  OperatorCase tried_;
};

struct OperatorNumbers {
  const char* name;
  torch::Tensor x, y;
};

OperatorNumbers every_pair(const char* name, const std::vector<float>& values) {
  const torch::Tensor rows = at::tensor(values).expand({kSide, kSide});
  return {name, rows, rows.t()};
}

std::vector<OperatorNumbers> operator_numbers(const OperatorEdges& edges, Rng& rng) {
  const auto ties = [&](const char* name) {
    return OperatorNumbers{name, halves({kSide, kSide}, rng), halves({kSide, kSide}, rng)};
  };
  std::vector<OperatorNumbers> all = {ties("the recorded numbers"), ties("ties")};
  if (edges.pairs) {
    all.push_back(every_pair("pairs of edge values",
                             {-20, -3, -1.5, -1, -0.5, -1e-3, 0, 1e-3, 0.5, 1, 2, 2.5, 21}));
  }
  if (edges.pairs && edges.non_finite) {
    all.push_back(every_pair("pairs with NaN and infinities",
                             {NAN, -INFINITY, -3, -2, -1, -0.5, 0, 0.25, 0.5, 1, 2, 3, INFINITY}));
  }
  if (edges.non_finite) {
    all.push_back(ties("a few NaN and infinities"));
    all.back().x[1][2] = NAN;
    all.back().x[3][0] = INFINITY;
    all.back().x[5][12] = -INFINITY;
  }
  return all;
}

TensorDict operator_batch(Rng& rng) {
  return TensorDict({{"mask", halves({kSide, kSide}, rng) > 0},
                     {"index", indices_below(kSide, {kSide, kSide}, rng)},
                     {"action", indices_below(kSide, {kSide}, rng)},
                     {"weights", halves({kSide, 3 * kSide}, rng) / 4 + 1}},
                    {kSide});
}

testing::AssertionResult same_elements(const torch::Tensor& actual, const torch::Tensor& expected) {
  if (actual.sizes() != expected.sizes() || actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure() << c10::str(actual.dtype(), actual.sizes(), " is not ",
                                                   expected.dtype(), expected.sizes());
  }
  const torch::Tensor a = actual.flatten().to(torch::kDouble);
  const torch::Tensor b = expected.flatten().to(torch::kDouble);
  const torch::Tensor wrong = (~torch::isclose(a, b, 1e-4, 1e-4, /*equal_nan=*/true)).nonzero();
  if (wrong.numel() == 0) return testing::AssertionSuccess();
  const auto first = wrong[0].item<int64_t>();
  return testing::AssertionFailure()
         << wrong.numel() << " differ; element " << first << " (row " << first / kSide
         << ", column " << first % kSide << ") is " << a[first].item<double>() << " and not "
         << b[first].item<double>();
}

void expect_kernel(const OperatorCase& tried, const OperatorEdges& edges) {
  Rng rng(1);
  OperatorLoss loss(tried);
  loss.compile();
  for (const OperatorNumbers& numbers : operator_numbers(edges, rng)) {
    SCOPED_TRACE(numbers.name);
    loss.x.detach().copy_(numbers.x);
    loss.y.detach().copy_(numbers.y);
    const TensorDict batch = operator_batch(rng);
    const NamedTensors expected = autograd_results(loss, batch);
    const NamedTensors actual = backward_results(loss, batch);
    ASSERT_TRUE(ran_a_plan(loss));
    ASSERT_EQ(c10::Join(", ", loss.operators_without_kernel()), "");
    ASSERT_EQ(actual.size(), expected.size());
    for (const auto& [name, tensor] : expected) {
      if (name == "loss") continue;  // A long sum, which may cancel.
      EXPECT_TRUE(same_elements(actual.at(name), tensor)) << name;
    }
  }
}

}  // namespace

void expect_kernels(const std::vector<OperatorCase>& cases, const OperatorEdges& edges) {
  for (const OperatorCase& tried : cases) {
    SCOPED_TRACE(tried.name);
    EXPECT_NO_THROW(expect_kernel(tried, edges));
  }
}

}  // namespace wick::test
