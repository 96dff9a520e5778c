// Specs with starts, whole numbers and named parts.
#include <wick/core/spec.h>

#include <tests/support/testing.h>

namespace wick {
namespace {

Spec car_controls() {
  return Spec::composite({{"gear", Spec::categorical(3, -1)},
                          {"pedals", Spec::bounded({2}, 0, 100)},
                          {"lights", Spec::multi_categorical({2, 2})}});
}

TEST(ActionSpec, ChoicesCountFromTheirStart) {
  const Spec one = Spec::categorical(3, -1), two = Spec::multi_categorical({2, 3}, {5, -2});
  EXPECT_TRUE(one.contains(torch::tensor({-1, 0, 1}, torch::kLong)));
  EXPECT_FALSE(one.contains(torch::tensor(2, torch::kLong)));
  EXPECT_TRUE(two.contains(torch::tensor({6, -2}, torch::kLong)));
  EXPECT_FALSE(two.contains(torch::tensor({0, 0}, torch::kLong)));
  Rng rng(1);
  EXPECT_TRUE(test::close(std::get<0>(torch::_unique(one.rand({200}, rng))), {-1, 0, 1}));
  EXPECT_TRUE(two.contains(two.rand({200}, rng)));
  EXPECT_NE(one, Spec::categorical(3));
  EXPECT_EQ(c10::str(one), "categorical(3) from -1");
}

TEST(ActionSpec, RoundsOnlyTheMarkedElementsAndKeepsThemInside) {
  const Spec spec = Spec::bounded({2}, -0.5, 3.5).rounded({true, false});
  std::vector<float> actions = {1.4F, 1.4F, 2.5F, 2.5F, 9, 9, -0.9F, -0.9F};
  spec.round(actions);
  EXPECT_EQ(actions, (std::vector<float>{1, 1.4F, 2, 2.5F, 3, 9, 0, -0.9F}));
  EXPECT_TRUE(spec.contains(torch::tensor({1.0, 1.5})));
  EXPECT_FALSE(spec.contains(torch::tensor({1.5, 1.0})));
  EXPECT_TRUE(test::throws([] { Spec::bounded({1}, 0.2, 0.8).rounded(); }, {"no whole number"}));
}

TEST(ActionSpec, PartsLieEndToEnd) {
  const Spec spec = car_controls();
  EXPECT_EQ(spec.kind(), Spec::Kind::kComposite);
  EXPECT_EQ(spec.counts(), (std::vector<int64_t>{3, 2, 2}));
  const torch::Tensor action = torch::tensor({{-1.0, 20.5, 80.0, 0.0, 1.0}});
  EXPECT_TRUE(spec.contains(action));
  const TensorDict parts = spec.split(action);
  EXPECT_TRUE(parts.at("gear").equal(torch::tensor({-1}, torch::kLong)));
  EXPECT_TRUE(parts.at("pedals").equal(torch::tensor({{20.5, 80.0}})));
  EXPECT_TRUE(parts.at("lights").equal(torch::tensor({{0, 1}}, torch::kLong)));
  Rng rng(1);
  EXPECT_TRUE(spec.contains(spec.rand({200}, rng)));
}

TEST(ActionSpec, PartsOfOneKindMakeAnOrdinarySpec) {
  const Spec choices =
      Spec::composite({{"a", Spec::categorical(2)}, {"b", Spec::categorical(3, 1)}});
  EXPECT_EQ(choices.kind(), Spec::Kind::kMultiCategorical);
  EXPECT_EQ(choices.starts(), (std::vector<int64_t>{0, 1}));
  const Spec numbers =
      Spec::composite({{"a", Spec::bounded({1}, 0, 1)}, {"b", Spec::bounded({2}, 2, 3)}});
  EXPECT_TRUE(numbers.has_finite_bounds());
  EXPECT_EQ(numbers.low(), (std::vector<float>{0, 2, 2}));
}

TEST(ActionSpec, RefusesPartsThatItCannotLayOut) {
  EXPECT_TRUE(test::throws([] { Spec::composite({}); }, {"at least one"}));
  EXPECT_TRUE(
      test::throws([] { Spec::composite({{"a", Spec::one_hot(2)}}); }, {"\"a\"", "categorical"}));
  EXPECT_TRUE(test::throws(
      [] { Spec::composite({{"a", Spec::categorical(2)}, {"a", Spec::categorical(2)}}); },
      {"twice"}));
}

}  // namespace
}  // namespace wick
