#include <wick/core/spec.h>

#include <tests/support/testing.h>

#include <limits>

namespace wick {
namespace {

constexpr float kNoBound = std::numeric_limits<float>::infinity();

Spec spec_between(std::vector<float> low, std::vector<float> high) {
  const std::vector<int64_t> shape(1, std::ssize(low));
  return Spec::bounded(shape, std::move(low), std::move(high));
}

TEST(Spec, MakesValuesOfItsShapeAndType) {
  struct Case {
    Spec spec;
    std::string text, batched_shape;
    torch::Dtype dtype;
  };
  const std::vector<Case> cases = {
      {Spec::bounded({2}, -1.0, 3.0), "float32 [2] from -1 to 3", "[5, 4, 2]", torch::kFloat},
      {spec_between({0, -kNoBound}, {kNoBound, 1}), "float32 [2] from [0, -inf] to [inf, 1]",
       "[5, 4, 2]", torch::kFloat},
      {Spec::bounded({2, 3}, 0.0, 255.0, torch::kByte), "uint8 [2, 3] from 0 to 255",
       "[5, 4, 2, 3]", torch::kByte},
      {Spec::unbounded({3}, torch::kDouble), "float64 [3]", "[5, 4, 3]", torch::kDouble},
      {Spec::unbounded({}, torch::kBool), "bool []", "[5, 4]", torch::kBool},
      {Spec::categorical(3), "categorical(3)", "[5, 4]", torch::kLong},
      {Spec::one_hot(3), "one_hot(3)", "[5, 4, 3]", torch::kLong},
      {Spec::multi_categorical({2, 7}), "multi_categorical([2, 7])", "[5, 4, 2]", torch::kLong}};
  Rng rng(1);
  for (const Case& c : cases) {
    SCOPED_TRACE(c.text);
    EXPECT_EQ(c10::str(c.spec), c.text);
    const torch::Tensor zero = c.spec.zero({5, 4}), drawn = c.spec.rand({5, 4}, rng);
    for (const torch::Tensor& value : {zero, drawn}) {
      EXPECT_EQ(c10::str(value.sizes()), c.batched_shape);
      EXPECT_EQ(value.scalar_type(), c.dtype);
    }
    EXPECT_FALSE(zero.any().item<bool>());
    EXPECT_TRUE(c.spec.contains(drawn));
  }
}

TEST(Spec, DrawsUniformlyOverEveryValue) {
  Rng rng(2);
  const auto shares = [](const torch::Tensor& values) { return values.bincount() / 6000.0; };
  const torch::Tensor thirds = torch::full({3}, 1.0 / 3);
  const Spec whole = Spec::bounded({}, -1.0, 1.0, torch::kLong);
  EXPECT_TRUE(test::close(shares(whole.rand({6000}, rng) + 1), thirds, 0.02));
  EXPECT_TRUE(test::close(shares(Spec::categorical(3).rand({6000}, rng)), thirds, 0.02));
  EXPECT_TRUE(test::close(Spec::one_hot(3).rand({6000}, rng).sum(0) / 6000.0, thirds, 0.02));

  const torch::Tensor box = spec_between({0, 10}, {1, 12}).rand({6000}, rng);
  EXPECT_TRUE(test::close(box.amin(0), {0, 10}, 0.003));
  EXPECT_TRUE(test::close(box.amax(0), {1, 12}, 0.003));
}

TEST(Spec, ContainsOnlyPossibleValues) {
  const Spec box = spec_between({0, -kNoBound}, {1, kNoBound});
  EXPECT_TRUE(box.contains(torch::tensor({1.0, -1e30})));
  EXPECT_FALSE(box.contains(torch::tensor({1.5, 0.0})));
  EXPECT_FALSE(box.contains(torch::tensor({0.0F, kNoBound})));
  EXPECT_FALSE(box.contains(torch::zeros({2}, torch::kDouble)));
  EXPECT_FALSE(box.contains(torch::zeros({2, 1})));
  EXPECT_FALSE(box.contains(torch::zeros({})));
  EXPECT_FALSE(Spec::unbounded({2}).contains(torch::zeros({2}) / 0));

  EXPECT_TRUE(Spec::categorical(3).contains(torch::tensor({0, 2})));
  EXPECT_FALSE(Spec::categorical(3).contains(torch::tensor(3)));
  EXPECT_FALSE(Spec::categorical(3).contains(torch::tensor(-1)));
  EXPECT_TRUE(Spec::multi_categorical({2, 7}).contains(torch::tensor({1, 6})));
  EXPECT_FALSE(Spec::multi_categorical({2, 7}).contains(torch::tensor({2, 1})));
  EXPECT_TRUE(Spec::one_hot(2).contains(torch::tensor({0, 1})));
  EXPECT_FALSE(Spec::one_hot(2).contains(torch::tensor({1, 1})));
  EXPECT_FALSE(Spec::one_hot(2).contains(torch::tensor({2, -1})));
}

TEST(Spec, KnowsWhetherItsBoundsAreFinite) {
  EXPECT_TRUE(Spec::bounded({2}, -1.0, 1.0).has_finite_bounds());
  EXPECT_FALSE(spec_between({0, 0}, {1, kNoBound}).has_finite_bounds());
  EXPECT_FALSE(Spec::unbounded({2}).has_finite_bounds());
}

TEST(Spec, ImpossibleSpecsAreErrors) {
  EXPECT_TRUE(test::throws([] { Spec::bounded({1}, 2.0, 1.0); }, {"lower bound 2"}));
  EXPECT_TRUE(test::throws([] { spec_between({0, 0}, {1, 1, 1}); }, {"needs 2 bounds"}));
  EXPECT_TRUE(test::throws([] { Spec::unbounded({2, 0}); }, {"[2, 0]"}));
  EXPECT_TRUE(test::throws([] { Spec::unbounded({1 << 20, 1 << 20}); }, {"2^31"}));
  EXPECT_TRUE(test::throws([] { Spec::categorical(0); }, {"positive"}));
  EXPECT_TRUE(test::throws([] { Spec::one_hot(0); }, {"positive"}));
  EXPECT_TRUE(test::throws([] { Spec::multi_categorical({2, -1}); }, {"[2, -1]"}));
  EXPECT_TRUE(test::throws([] { Spec::unbounded({2}).count(); }, {"categorical", "float32 [2]"}));
}

TEST(CompositeSpec, DescribesATensorDict) {
  const CompositeSpec spec{{"arm.angle", Spec::unbounded({2})}, {"mode", Spec::categorical(3)}};
  EXPECT_EQ(c10::str(spec), "{arm.angle: float32 [2], mode: categorical(3)}");
  EXPECT_TRUE(test::close(spec.zero({4}).at("arm.angle"), torch::zeros({4, 2})));
  Rng rng(3);
  TensorDict values = spec.rand({4}, rng);
  EXPECT_TRUE(spec.contains(values));
  EXPECT_FALSE(spec.contains(values.exclude({"mode"})));
  EXPECT_FALSE(spec.contains(values.set("mode", torch::zeros({4, 1}, torch::kLong))));
  EXPECT_FALSE(spec.contains(values.set("mode", torch::full({4}, 3, torch::kLong))));
}

TEST(CompositeSpec, ALoneSpecIsTheObservation) {
  CompositeSpec spec(Spec::categorical(3));
  EXPECT_EQ(spec.at("observation").count(), 3);
  EXPECT_TRUE(test::throws([&] { spec.at("pixels"); }, {"pixels", "observation"}));
  EXPECT_TRUE(test::throws([&] { spec.set("observation.x", Spec::one_hot(2)); }, {"collides"}));
}

}  // namespace
}  // namespace wick
