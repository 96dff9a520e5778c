#include <tests/support/testing.h>
#include <wick/modules/distributions.h>
#include <wick/objectives/functional.h>

namespace wick {
namespace {

/// The value, its gradients under random weights, and the gradients of their squares.
std::vector<torch::Tensor> two_derivatives(const std::function<torch::Tensor()>& formula,
                                           const std::vector<torch::Tensor>& inputs, bool fast) {
  const FastPathScope gears(fast);
  Rng rng(3);
  const torch::Tensor value = formula(), weights = normal_like(value, rng);
  std::vector<torch::Tensor> all = torch::autograd::grad({value}, inputs, {weights}, true);
  torch::Tensor squares = torch::zeros({});
  for (const torch::Tensor& grad : torch::autograd::grad({value}, inputs, {weights}, true, true)) {
    squares = squares + grad.square().sum();
  }
  for (const torch::Tensor& second : torch::autograd::grad({squares}, inputs))
    all.push_back(second);
  all.push_back(value);
  return all;
}

TEST(FusedFormulas, EqualTheOperatorsToTheSecondDerivative) {
  Rng rng(1);
  for (const std::vector<int64_t>& batch : {std::vector<int64_t>{}, {1}, {3}, {37}, {4, 5}}) {
    std::vector<int64_t> vectors = batch;
    vectors.push_back(3);
    const auto leaf = [](const torch::Tensor& tensor) { return tensor.requires_grad_(); };
    const torch::Tensor x = leaf(normal(0.0, 0.3, batch, rng)),
                        other = normal(0.0, 1.0, batch, rng);
    const torch::Tensor loc = leaf(normal(0.0, 1.0, vectors, rng)),
                        action = normal(0.0, 1.0, vectors, rng);
    const torch::Tensor own = leaf(uniform(0.5, 2.0, vectors, rng)),
                        shared = leaf(uniform(0.5, 2.0, {3}, rng));
    const struct {
      const char* name;
      std::function<torch::Tensor()> formula;
      std::vector<torch::Tensor> inputs;
    } cases[] = {
        {"clipped surrogate", [&] { return clipped_surrogate(x, other, 0.2); }, {x}},
        {"l2", [&] { return distance(x, other, Distance::kL2); }, {x}},
        {"smooth l1", [&] { return distance(x, other, Distance::kSmoothL1); }, {x}},
        {"normal, a scale for each row",
         [&] { return Normal(loc, own).log_prob(action); },
         {loc, own}},
        {"normal, one scale", [&] { return Normal(loc, shared).log_prob(action); }, {loc, shared}},
    };
    for (const auto& c : cases) {
      SCOPED_TRACE(c10::str(c.name, ", batch ", c10::IntArrayRef(batch)));
      const auto fused = two_derivatives(c.formula, c.inputs, true);
      const auto reference = two_derivatives(c.formula, c.inputs, false);
      for (size_t i = 0; i < fused.size(); ++i)
        EXPECT_TRUE(test::close(fused[i], reference[i], 1e-4)) << i;
    }
  }
}

TEST(FusedFormulas, ATargetThatNeedsAGradientGetsOne) {
  const torch::Tensor target = torch::tensor({1.0F}).requires_grad_();
  distance(torch::tensor({3.0F}), target, Distance::kL2).backward();
  EXPECT_TRUE(test::close(target.grad(), {-4.0}));
}

}  // namespace
}  // namespace wick
