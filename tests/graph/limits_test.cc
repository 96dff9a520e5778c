// What a plan cannot follow gives the right result without one, or a clear error.
#include <tests/graph/formula_loss.h>
#include <wick/graph/detail/compiler.h>

#include <gmock/gmock.h>

namespace wick {
namespace {

using test::compiled_formula;
using test::FormulaLoss;
using test::only_loss;

TEST(PlanLimits, AUsersLossCompilesOnlyWhenAsked) {
  Rng rng(1);
  FormulaLoss loss([](FormulaLoss& self, const TensorDict& batch) {
    return only_loss(self.scaled(batch).sum());
  });
  EXPECT_TRUE(test::matches_autograd(loss, test::xy_batch(rng)));
  EXPECT_TRUE(test::ran_uncompiled(loss, "compile"));
  loss.compile();
  EXPECT_TRUE(test::plan_matches_autograd(loss, test::xy_batch(rng)));
}

TEST(PlanLimits, AnOperatorThatDependsOnValuesIsNamed) {
  struct Case {
    const char* cause;
    torch::Tensor (*loss)(const torch::Tensor& x);
  };
  using In = const torch::Tensor&;
  constexpr Case kCases[] = {
      {"_local_scalar_dense", [](In x) { return x.sum() * x.mean().item<double>(); }},
      {"_local_scalar_dense", [](In x) { return (x.sum() > 0).item<bool>() ? x.sum() : x.std(); }},
      {"nonzero", [](In x) { return x.sum() * (x > 0).nonzero().size(0); }},
      {"masked_select", [](In x) { return x.masked_select(x > 0).mean(); }},
      {"index", [](In x) { return x.index({x > 0}).mean(); }},
  };
  for (const Case& c : kCases) {
    SCOPED_TRACE(c.cause);
    Rng rng(1);
    const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
      return only_loss(c.loss(self.scaled(batch)));
    });
    for (int call = 0; call < 8; ++call) {
      EXPECT_TRUE(test::matches_autograd(*loss, test::xy_batch(rng)));
      EXPECT_TRUE(test::ran_uncompiled(*loss, c.cause));
    }
  }
}

TEST(PlanLimits, AnOperatorWithoutAKernelIsNamedAndStaysInThePlan) {
  Rng rng(1);
  const auto loss = compiled_formula([](FormulaLoss& self, const TensorDict& batch) {
    return only_loss(self.scaled(batch).cumsum(0).tanh().mean());
  });
  for (int call = 0; call < 8; ++call) {
    EXPECT_TRUE(test::plan_matches_autograd(*loss, test::xy_batch(rng)));
  }
  EXPECT_THAT(loss->operators_without_kernel(), testing::Contains("aten::cumsum").Times(1));
}

void call_backward(LossModule& loss, int calls) {
  Rng rng(1);
  for (int call = 0; call < calls; ++call) loss.backward(test::xy_batch(rng));
}

TEST(PlanLimits, ACounterInTheFormulaIsAnErrorThatNamesTheTerm) {
  int calls = 0;
  const auto counted = [&](FormulaLoss& self, const TensorDict& batch) -> TensorDict {
    return {{"loss_steady", self.scaled(batch).mean()},
            {"loss_counted", self.scaled(batch).square().mean() * ++calls}};
  };
  EXPECT_THROW(call_backward(*compiled_formula(counted), 4), c10::ValueError);
  EXPECT_TRUE(test::throws([&] { call_backward(*compiled_formula(counted), 4); },
                           {"compile", "loss_counted"}));
}

TEST(PlanLimits, AVariableThatChangesLateIsFoundByALaterCheck) {
  bool warm = false;
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    const torch::Tensor x = self.scaled(batch);
    return TensorDict().set("loss_staged", warm ? x.square().mean() : x.abs().mean());
  });
  call_backward(*loss, 20);
  warm = true;
  EXPECT_TRUE(test::throws([&] { call_backward(*loss, 2000); }, {"compile", "loss_staged"}));
}

TEST(PlanLimits, KeepingATensorFromForwardIsAnError) {
  torch::Tensor kept;
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
    kept = self.scaled(batch).detach().abs();
    return only_loss(self.scaled(batch).square().mean());
  });
  EXPECT_TRUE(test::throws([&] { call_backward(*loss, 4); }, {"compile"}));
}

TEST(PlanLimits, ALiveScalarIsReadAtEachCall) {
  Rng rng(1);
  double scale = 1;
  const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) -> TensorDict {
    const torch::Tensor live = live_scalar([&scale] { return scale; });
    return {{"loss", (2 * live + 1) * self.scaled(batch).square().mean()}, {"scale", live}};
  });
  const int64_t before = detail::graph::recordings();
  for (int call = 0; call < 20; ++call) {
    scale = 1 - 0.25 * call;
    EXPECT_TRUE(test::plan_matches_autograd(*loss, test::xy_batch(rng)));
    EXPECT_TRUE(test::close(loss->backward(test::xy_batch(rng)).at("scale"), {scale}));
  }
  EXPECT_EQ(detail::graph::recordings(), before + 1);
}

TEST(PlanLimits, WorkOutsideTheOperatorsRunsUncompiled) {
  struct Case {
    const char* name;
    FormulaLoss::Formula formula;
  };
  const std::vector<Case> cases = {
      {"it changes exposed state",
       [](FormulaLoss& self, const TensorDict& batch) {
         return only_loss(self.scaled(batch).mean() * ++self.exposed_count);
       }},
      {"it draws a number from its stream",
       [](FormulaLoss& self, const TensorDict& batch) {
         return only_loss(self.scaled(batch).mean() * self.rng().uniform());
       }},
      {"it draws from another stream",
       [other = Rng(3)](FormulaLoss& self, const TensorDict& batch) mutable {
         return only_loss((self.scaled(batch) * normal_like(batch.at("x"), other)).mean());
       }},
      {"it writes to the batch",
       [](FormulaLoss& self, const TensorDict& batch) {
         batch.at("x").mul_(2);
         return only_loss(self.scaled(batch).square().mean());
       }},
      {"it writes through a pointer",
       [](FormulaLoss& self, const TensorDict& batch) {
         const torch::Tensor target = batch.at("y") + 1;
         target.data_ptr<float>()[4] = 50;
         return only_loss((self.scaled(batch) * target).mean());
       }},
  };
  for (const Case& c : cases) {
    EXPECT_TRUE(test::twins_agree([&] { return compiled_formula(c.formula); }, /*planned=*/false))
        << c.name;
  }
}

TEST(PlanLimits, AnIndexOutOfRangeThrowsAndThePlanLivesOn) {
  using In = const torch::Tensor&;
  struct Case {
    const char* name;
    torch::Tensor (*look_up)(In q, In action);
  };
  constexpr Case kCases[] = {
      {"gather", [](In q, In action) { return q.gather(1, action.unsqueeze(1)); }},
      {"scatter", [](In q, In action) { return q.scatter(1, action.unsqueeze(1), 0); }},
      {"index_select", [](In q, In action) { return q.index_select(1, action); }},
      {"index", [](In q, In action) { return q.index({torch::arange(8), action}); }},
      {"one_hot", [](In q, In action) { return q * torch::one_hot(action, 3); }},
      {"nll_loss", [](In q, In action) { return torch::nll_loss(q, action); }},
  };
  for (const Case& c : kCases) {
    SCOPED_TRACE(c.name);
    Rng rng(1);
    const auto loss = compiled_formula([&](FormulaLoss& self, const TensorDict& batch) {
      return only_loss(c.look_up(self.scaled(batch), batch.at("action")).sum());
    });
    const TensorDict batch = test::xy_batch(rng).set("action", test::indices_below(3, {8}, rng));
    for (int call = 0; call < test::kCallsToSettle; ++call) loss->backward(batch);
    for (const int64_t action : {3, -4, 1'000'000'000}) {
      const TensorDict spoilt = batch.clone();
      spoilt.at("action")[5] = action;
      EXPECT_THROW(loss->backward(spoilt), c10::Error) << action;
    }
    EXPECT_TRUE(test::plan_matches_autograd(*loss, batch));
  }
}

}  // namespace
}  // namespace wick
