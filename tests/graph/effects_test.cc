// Draws, writes to buffers and collectives happen once a call, whether it records, checks or
// replays.
#include <tests/graph/formula_loss.h>
#include <tests/support/thread_ranks.h>
#include <wick/graph/detail/compiler.h>
#include <wick/objectives/functional.h>

namespace wick {
namespace {

using test::compiled_formula;
using test::FormulaLoss;
using test::only_loss;

/// Draws from the loss's stream and from LibTorch's, in turn. Two of them are never read.
TensorDict noisy_terms(FormulaLoss& self, const TensorDict& batch) {
  const torch::Tensor x = self.scaled(batch);
  const torch::Tensor first = normal_like(x, self.rng()), second = torch::randn_like(x);
  uniform_like(self.weight, self.rng());
  torch::rand({5});
  const torch::Tensor third = self.noise(batch, "extra", x), fourth = uniform_like(x, self.rng());
  const torch::Tensor dropped = torch::dropout(x, 0.5, /*train=*/true);
  return {{"loss", ((x + third) * fourth + dropped * second - first).tanh().mean()},
          {"first", first},
          {"third", third}};
}

TEST(PlanEffects, DrawsComeInTheSameOrderAsWithoutAPlan) {
  EXPECT_TRUE(test::twins_agree([] { return compiled_formula(noisy_terms); }, /*planned=*/true));
}

TEST(PlanEffects, EqualDrawsAreNotMerged) {
  const auto gaps = [](FormulaLoss& self, const TensorDict& batch) {
    const torch::Tensor first = normal_like(self.weight, self.rng());
    const torch::Tensor second = normal_like(self.weight, self.rng());
    const torch::Tensor third = torch::randn({3}), fourth = torch::randn({3});
    return only_loss((self.scaled(batch) * (first - second + third - fourth)).sum());
  };
  EXPECT_TRUE(test::twins_agree([&] { return compiled_formula(gaps); }, /*planned=*/true));
}

TEST(PlanEffects, RecordingCheckingAndReplayingGiveTheSameBits) {
  for (const int threads : {1, 2}) {
    const ThreadScope scope(threads);
    Rng rng(1);
    const TensorDict batch = test::xy_batch(rng, 3000);
    const auto loss = compiled_formula(noisy_terms);
    NamedTensors first;
    for (int call = 0; call < 20; ++call) {
      loss->seed(1);
      torch::manual_seed(1);
      const NamedTensors results = test::backward_results(*loss, batch);
      if (call == 0) first = results;
      EXPECT_TRUE(test::ran_a_plan(*loss));
      EXPECT_TRUE(test::all_close(results, first, 0)) << threads << " threads, call " << call;
    }
  }
}

TEST(PlanEffects, ABufferIsWrittenOnceACall) {
  const auto averaging = [] {
    const torch::Tensor average = torch::zeros({3}), calls = torch::zeros({}, torch::kLong);
    auto loss = std::make_shared<FormulaLoss>(
        [=](FormulaLoss& self, const TensorDict& batch) -> TensorDict {
          const torch::Tensor x = self.scaled(batch), before = average.clone();
          average.mul_(0.5).add_(x.detach().mean(0), 0.5);
          calls.add_(1);
          return {{"loss", (x - average).square().mean()}, {"before", before}};
        });
    loss->register_buffer("average", average);
    loss->register_buffer("calls", calls);
    loss->compile();
    return loss;
  };
  EXPECT_TRUE(test::twins_agree(averaging, /*planned=*/true));
}

TEST(PlanEffects, WritesAndDrawsBeforeARefusalAreNotRepeated) {
  const auto refused = [] {
    const torch::Tensor total = torch::zeros({3});
    auto loss = std::make_shared<FormulaLoss>([=](FormulaLoss& self, const TensorDict& batch) {
      total.add_(normal_like(total, self.rng())).add_(torch::randn_like(total));
      return only_loss(self.scaled(batch).mean() * total.sum().item<double>());
    });
    loss->register_buffer("total", total);
    loss->compile();
    return loss;
  };
  EXPECT_TRUE(test::twins_agree(refused, /*planned=*/false));
}

TensorDict standardized_terms(FormulaLoss& self, const TensorDict& batch) {
  const torch::Tensor advantage = standardize(batch.at("y"));
  return {{"loss", (self.scaled(batch) * advantage).mean()}, {"advantage", advantage}};
}

TEST(PlanEffects, RanksStayInStepWhenOnlyOneRecordsAgain) {
  EXPECT_TRUE(test::on_ranks(2, [](int rank) {
    Rng rng(1, "rank", rank);
    const auto loss = compiled_formula(standardized_terms);
    for (int call = 0; call < 14; ++call) {
      const TensorDict batch = test::xy_batch(rng, rank == 1 && call >= 7 ? 5 : 8);
      batch.at("y").add_(3 * rank);
      EXPECT_TRUE(test::plan_matches_autograd(*loss, batch)) << "rank " << rank << ", " << call;
    }
    EXPECT_EQ(detail::graph::recordings(), 1 + rank);
  }));
}

TEST(PlanEffects, RanksStayInStepWhenOnlyOneFindsThatItCannotCompile) {
  EXPECT_TRUE(test::on_ranks(2, [](int rank) {
    Rng rng(1, "rank", rank);
    const auto loss = compiled_formula([rank](FormulaLoss& self, const TensorDict& batch) {
      TensorDict terms = standardized_terms(self, batch);
      if (rank == 1) terms.set("copy", torch::full({}, terms.at("loss").item<float>()));
      return terms;
    });
    for (int call = 0; call < 8; ++call) {
      EXPECT_TRUE(test::matches_autograd(*loss, test::xy_batch(rng))) << "rank " << rank;
      EXPECT_TRUE(rank == 0 ? test::ran_a_plan(*loss) : test::ran_uncompiled(*loss));
    }
  }));
}

}  // namespace
}  // namespace wick
