#include <wick/modules/distributions.h>

#include <tests/support/testing.h>
#include <wick/kernels/distributions.h>

#include <cmath>

namespace wick {
namespace {

bool has_finite_gradient(const torch::Tensor& output, const torch::Tensor& input) {
  const auto grads = torch::autograd::grad({output.sum()}, {input}, {}, true);
  return grads[0].isfinite().all().item<bool>();
}

TEST(Categorical, MatchesHandCalculation) {
  const Categorical skewed(torch::tensor({1.0, 3.0}).log());
  const Categorical even(torch::zeros({2}));
  EXPECT_TRUE(test::close(skewed.probs(), {0.25, 0.75}));
  EXPECT_TRUE(test::close(skewed.mode(), {1}));
  EXPECT_TRUE(test::close(skewed.log_prob(torch::zeros({}, torch::kLong)), {-1.386294}));
  EXPECT_TRUE(test::close(skewed.entropy().value(), {0.562335}));
  EXPECT_TRUE(test::close(skewed.kl(even).value(), {0.130812}));
  EXPECT_TRUE(test::close(even.kl(skewed).value(), {0.143841}));
}

TEST(Categorical, SamplesAtItsProbabilities) {
  // The standard error of each frequency is at most 0.0036.
  const torch::Tensor probs = torch::tensor({0.1, 0.2, 0.7});
  const Categorical choice(probs.log().expand({20'000, 3}));
  Rng rng;
  const Distribution::Sample drawn = choice.rsample(choice.noise(rng));
  EXPECT_TRUE(test::close(torch::bincount(drawn.action) / 20'000.0, probs, 0.012));
  EXPECT_TRUE(test::close(drawn.log_prob, probs.log().index_select(0, drawn.action)));
}

TEST(Categorical, AMaskedActionIsImpossible) {
  const torch::Tensor logits = torch::tensor({0.0, 0.0, 5.0}).set_requires_grad(true);
  const torch::Tensor mask = torch::arange(3) < 2;
  const Categorical masked(logits, mask);
  EXPECT_TRUE(test::close(masked.probs(), {0.5, 0.5, 0}));
  EXPECT_TRUE(test::close(masked.entropy().value(), {0.693147}));
  EXPECT_TRUE(test::close(masked.kl(masked).value(), {0}));
  EXPECT_LT(masked.mode().item<int64_t>(), 2);
  EXPECT_TRUE(has_finite_gradient(masked.entropy().value(), logits));
  EXPECT_TRUE(has_finite_gradient(masked.kl(masked).value(), logits));
  EXPECT_TRUE(has_finite_gradient(masked.log_prob(masked.mode()), logits));

  Rng rng;
  const Categorical many(logits.expand({5000, 3}), mask.expand({5000, 3}));
  EXPECT_EQ(many.sample(rng).max().item<int64_t>(), 1);
  EXPECT_TRUE(test::throws([&] { const Categorical none(logits, torch::zeros_like(mask)); },
                           {kernels::kNoLegalAction}));
}

TEST(Categorical, OneHotEncodesTheSameChoices) {
  const torch::Tensor logits = torch::tensor({0.1, 0.2, 0.7, 0.5, 0.3, 0.2}).view({2, 3}).log();
  const OneHotCategorical vectors(logits);
  EXPECT_EQ(vectors.mode().scalar_type(), torch::kLong);
  EXPECT_TRUE(test::close(vectors.mode(), {0, 0, 1, 1, 0, 0}));
  EXPECT_TRUE(test::close(vectors.log_prob(vectors.mode()), {std::log(0.7), std::log(0.5)}));
  Rng first(4), second(4);
  const Categorical indices(logits);
  EXPECT_TRUE(test::close(vectors.sample(first), torch::one_hot(indices.sample(second), 3)));
}

TEST(Normal, MatchesHandCalculation) {
  const Normal wide(torch::zeros({3, 2}), torch::tensor({1.0, 2.0}));
  const Normal moved(torch::tensor({1.0, 0.0}).expand({3, 2}), torch::full({3, 2}, 2.0));
  // One deviation from the mean, the log-density is minus the entropy: ln 2πe + ln 2.
  const Distribution::Sample drawn = wide.rsample(torch::ones({3, 2}));
  EXPECT_TRUE(test::close(drawn.action, {1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(test::close(drawn.log_prob, torch::full({3}, -3.531024)));
  EXPECT_TRUE(test::close(wide.log_prob(drawn.action), torch::full({3}, -3.531024)));
  EXPECT_TRUE(test::close(wide.entropy().value(), torch::full({3}, 3.531024)));
  // ln 2 + (1 + 1) / 8 - 1/2, from the first dimension alone.
  EXPECT_TRUE(test::close(wide.kl(moved).value(), torch::full({3}, 0.443147)));
  EXPECT_FALSE(wide.kl(Categorical(torch::zeros({3, 2}))).has_value());
}

TEST(Normal, SamplesWithItsMeanAndDeviation) {
  const torch::Tensor loc = torch::tensor({1.0, -2.0}).set_requires_grad(true);
  const Normal gaussian(loc.expand({20'000, 2}), torch::tensor({0.5, 2.0}));
  Rng rng;
  const torch::Tensor draws = gaussian.sample(rng);
  EXPECT_FALSE(draws.requires_grad());
  EXPECT_TRUE(test::close(draws.mean(0), {1, -2}, 0.02));
  EXPECT_TRUE(test::close((draws - loc).square().mean(0).sqrt(), {0.5, 2}, 0.02));
  gaussian.rsample(gaussian.noise(rng)).action.sum().backward();
  EXPECT_TRUE(test::close(loc.grad(), {20'000, 20'000}));
}

TEST(TanhNormal, ASaturatedSampleHasAnExactLogProb) {
  const torch::Tensor loc = torch::full({1}, 10.0).set_requires_grad(true);
  const torch::Tensor scale = torch::ones({1}).set_requires_grad(true);
  const TanhNormal squashed(loc, scale);
  const Distribution::Sample drawn = squashed.rsample(torch::zeros({1}));
  EXPECT_TRUE(test::close(drawn.action, {1}, 0));
  EXPECT_NEAR(drawn.log_prob.item<double>(), 17.69477, 1e-4);
  EXPECT_TRUE(has_finite_gradient(drawn.log_prob, loc));
  EXPECT_TRUE(has_finite_gradient(drawn.log_prob, scale));
  for (const double bound : {1.0, -1.0}) {
    const torch::Tensor stored = squashed.log_prob(torch::full({1}, bound));
    EXPECT_TRUE(std::isfinite(stored.item<double>()));
    EXPECT_TRUE(has_finite_gradient(stored, loc));
  }
}

TEST(TanhNormal, SumsOverDimensionsAndCountsTheRescaling) {
  const TanhNormal squashed(torch::zeros({2, 2}), torch::ones({2}), 0.0, 4.0);
  const torch::Tensor expected = torch::full({2}, -3.224171);
  EXPECT_TRUE(test::close(squashed.log_prob(torch::full({2, 2}, 2.0)), expected));
  EXPECT_TRUE(test::close(squashed.rsample(torch::zeros({2, 2})).log_prob, expected));
  EXPECT_TRUE(test::close(squashed.mode(), {2, 2, 2, 2}));
  EXPECT_FALSE(squashed.entropy().has_value());
}

TEST(TanhNormal, ItsDensityIntegratesToOne) {
  const torch::Tensor midpoints = (torch::arange(4000, torch::kFloat) + 0.5) / 1000 - 1;
  const TanhNormal squashed(torch::full({4000, 1}, 0.3), torch::full({1}, 0.6), -1.0, 3.0);
  const torch::Tensor density = squashed.log_prob(midpoints.unsqueeze(-1)).exp();
  EXPECT_TRUE(test::close(density.sum() / 1000, {1}, 1e-3));
}

TEST(TanhNormal, HasTheDivergenceOfItsNormalWithinTheSameBounds) {
  const TanhNormal a(torch::zeros({1}), torch::ones({1}));
  const TanhNormal b(torch::ones({1}), torch::full({1}, 2.0));
  const TanhNormal elsewhere(torch::zeros({1}), torch::ones({1}), 0.0, 4.0);
  EXPECT_TRUE(test::close(a.kl(b).value(), {0.443147}));
  EXPECT_TRUE(test::throws([&] { a.kl(elsewhere); }, {"same bounds"}));
}

TEST(Distributions, RefuseShapesThatWouldBroadcast) {
  const torch::Tensor table = torch::zeros({3, 2}), scale = torch::ones({2});
  const torch::Tensor column = torch::zeros({3, 1}), flags = torch::ones({2}, torch::kBool);
  const Categorical choice(table);
  const OneHotCategorical vectors(table);
  const Normal gaussian(table, scale);
  const TanhNormal squashed(table, scale);
  EXPECT_TRUE(test::throws([&] { choice.log_prob(table.to(torch::kLong)); }, {"[3]", "[3, 2]"}));
  EXPECT_TRUE(test::throws([&] { choice.log_prob(torch::zeros({3})); }, {"integer actions"}));
  EXPECT_TRUE(test::throws([&] { choice.rsample(column); }, {"[3, 2]", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { vectors.log_prob(column); }, {"one-hot", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { gaussian.log_prob(column); }, {"[3, 2]", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { gaussian.rsample(column); }, {"[3, 2]", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { squashed.log_prob(column); }, {"[3, 2]", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { const Categorical bad(table, flags); }, {"mask", "[3, 2]"}));
  EXPECT_TRUE(test::throws([&] { const Normal bad(table, column); }, {"scale", "[3, 1]"}));
  EXPECT_TRUE(test::throws([&] { const TanhNormal bad(table, scale, column, 1.0); }, {"bounds"}));
}

}  // namespace
}  // namespace wick
