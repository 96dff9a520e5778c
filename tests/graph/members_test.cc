// A user's part that reads tensors and numbers which it has not registered.
#include <tests/graph/formula_loss.h>
#include <wick/collectors/detail/acting.h>
#include <wick/core/execution.h>
#include <wick/modules/mlp.h>
#include <wick/objectives/estimators.h>

namespace wick {
namespace {

using test::compiled_formula;
using test::FormulaLoss;
using test::only_loss;

void expect_plans(LossModule& loss, int calls, Rng& rng, int64_t rows = 8) {
  for (int call = 0; call < calls; ++call)
    EXPECT_TRUE(test::plan_matches_autograd(loss, test::xy_batch(rng, rows))) << "call " << call;
}

TEST(PlanMembers, AWriteThroughAPointerIsAnError) {
  Rng rng(1);
  const torch::Tensor member = torch::zeros({3});
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    member.data_ptr<float>()[0] += 1;
    return only_loss((self.scaled(batch) * member).mean());
  });
  loss->backward(test::xy_batch(rng));
  EXPECT_TRUE(test::throws([&] { loss->backward(test::xy_batch(rng)); }, {"pointer", "compile"}));
}

TEST(PlanMembers, AReplacedOneIsNoticedAfterAnotherShapeOrAsAViewOfABuffer) {
  Rng rng(1);
  torch::Tensor member = torch::ones({3});
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    return only_loss((self.scaled(batch) * member).mean());
  });
  const torch::Tensor table = loss->register_buffer("table", test::halves({2, 3}, rng) + 3);
  expect_plans(*loss, test::kCallsToSettle, rng);
  expect_plans(*loss, 1, rng, 5);
  for (const int64_t row : {0, 1}) {
    member = table[row];
    expect_plans(*loss, test::kCallsToSettle, rng);
  }
}

TEST(PlanMembers, ALiveScalarThatCapturesALocalIsAnError) {
  Rng rng(1);
  double weight = 1;
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    return only_loss(self.scaled(batch).mean() * live_scalar([now = weight] { return now; }));
  });
  loss->backward(test::xy_batch(rng));
  weight = 1.001;
  EXPECT_TRUE(test::throws([&] { loss->backward(test::xy_batch(rng)); }, {"\"loss\"", "compile"}));
}

TEST(PlanMembers, ForgettingPlansPicksUpAChangedVariable) {
  Rng rng(1);
  bool squares = false;
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    return only_loss((squares ? self.scaled(batch).square() : self.scaled(batch)).mean());
  });
  expect_plans(*loss, test::kCallsToSettle, rng);
  squares = true;
  loss->forget_plans();
  expect_plans(*loss, test::kCallsToSettle, rng);
}

TEST(PlanMembers, OperatorsThatWorkThroughPointersFollowTheBatch) {
  Rng rng(1);
  const auto loss = compiled_formula([](FormulaLoss& self, const TensorDict& batch) {
    const torch::Tensor pooled = torch::max_pool1d(batch.at("y"), {2}).sum();
    return only_loss(self.scaled(batch).mean() * pooled * torch::quantile(batch.at("y"), 0.9));
  });
  expect_plans(*loss, 8, rng);
}

TEST(PlanMembers, HalfPrecisionRunsUncompiledAndWritesOnce) {
  Rng rng(1);
  const torch::Tensor total = torch::zeros({});
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    total.add_(torch::ones({}, torch::kBFloat16));
    return only_loss(self.scaled(batch).mean());
  });
  loss->backward(test::xy_batch(rng));
  EXPECT_TRUE(test::ran_uncompiled(*loss, "half"));
  EXPECT_EQ(total.item<float>(), 1);
}

/// Its action is a function of the observations.
class FormulaPolicy final : public Policy {
 public:
  using Formula = torch::Tensor (*)(const torch::Tensor&);
  explicit FormulaPolicy(Formula formula) : formula_(formula) { compile(); }
  TensorDict act(const TensorDict& step) override {
    return {{{"action", formula_(step.at("x"))}}, step.batch_size()};
  }

 private:
  Formula formula_;
};

TEST(PlanMembers, APolicyThatUsesTheNumberOfRowsGetsTheRealOne) {
  const torch::NoGradGuard no_grad;
  Rng rng(1);
  using In = const torch::Tensor&;
  const std::vector<std::pair<FormulaPolicy::Formula, std::vector<int64_t>>> cases = {
      {[](In x) { return x / x.size(0); }, {8, 5, 8, 7}},
      {[](In x) { return x - x.mean(0); }, {5, 8, 6}},
      {[](In x) { return torch::cat({x, torch::eye(3)}, -1); }, {3, 3}}};
  for (const auto& [formula, counts] : cases) {
    detail::PolicyRunner runner(std::make_shared<FormulaPolicy>(formula));
    for (const int64_t rows : counts) {
      const TensorDict step = test::xy_batch(rng, rows);
      EXPECT_TRUE(
          test::close(runner.decide(step, nullptr, true).at("action"), formula(step.at("x"))));
    }
  }
}

TEST(PlanMembers, AUsersCriticSeesWholeRollouts) {
  struct CentredInTime : Module {
    static torch::Tensor forward(const torch::Tensor& x) { return (x - x.mean(1, true)).sum(-1); }
  };
  Rng rng(1);
  const auto critic = value_critic(std::make_shared<CentredInTime>());
  critic->compile();
  const torch::Tensor x = test::halves({2, 5, 3}, rng), never = torch::zeros({2, 5}, torch::kBool);
  const TensorDict rollouts({{"observation", x},
                             {"next.observation", x},
                             {"next.reward", torch::ones({2, 5})},
                             {"next.terminated", never},
                             {"next.done", never}},
                            {2, 5});
  EXPECT_TRUE(
      test::close(GAE(critic)(rollouts).at("state_value").squeeze(-1), CentredInTime::forward(x)));
}

}  // namespace
}  // namespace wick
