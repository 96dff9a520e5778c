#include <wick/core/tensor_dict.h>

#include <tests/support/testing.h>

namespace wick {
namespace {

/// Batch size [2, 3].
TensorDict sample_dict() {
  return TensorDict({{"action", torch::arange(6).reshape({2, 3})},
                     {"next.observation", torch::arange(24.0).reshape({2, 3, 4})},
                     {"next.done", torch::zeros({2, 3}, torch::kBool)}},
                    {2, 3});
}

std::string key_names(const TensorDict& dict) { return c10::str(dict.keys()); }
std::string batch_text(const TensorDict& dict) { return c10::str(dict.batch_size()); }

TEST(Key, SplitsAtDotsUnlessLiteral) {
  EXPECT_EQ(Key("next") / "reward", Key("next.reward"));
  EXPECT_EQ(Key("a.b.c").levels(), (std::vector<std::string>{"a", "b", "c"}));
  EXPECT_EQ(Key::literal("a.b").levels().size(), 1U);
  EXPECT_EQ(Key("a.b.c").below("a").str("/"), "b/c");
  EXPECT_TRUE(Key("next.reward").is_under("next"));
  EXPECT_FALSE(Key("next_reward").is_under("next"));
  EXPECT_FALSE(Key("next").is_under("next"));
  for (const char* bad : {"", ".a", "a.", "a..b"}) {
    EXPECT_TRUE(test::throws([&] { (void)Key(bad); }, {"empty name"})) << bad;
  }
}

TEST(TensorDict, FindsLeavesAndBranches) {
  const TensorDict dict = sample_dict();
  EXPECT_EQ(dict.dim(), 2);
  EXPECT_EQ(dict.numel(), 6);
  EXPECT_TRUE(dict.contains("next"));
  EXPECT_FALSE(dict.contains("nex"));
  EXPECT_EQ(dict.find("next"), nullptr);
  EXPECT_EQ(key_names(dict.nested("next")), "[done, observation]");
  EXPECT_TRUE(dict.nested("next").at("done").is_same(dict.at("next.done")));
}

TEST(TensorDict, IndexesEveryLevelLikeATensor) {
  using Indices = std::vector<at::indexing::TensorIndex>;
  const TensorDict dict = sample_dict();
  const auto check = [&](const Indices& indices, const std::string& batch_size) {
    const TensorDict picked = dict.index(indices);
    EXPECT_EQ(batch_text(picked), batch_size);
    EXPECT_EQ(batch_text(picked.nested("next")), batch_size);
    for (const auto& entry : dict) {
      EXPECT_TRUE(test::close(picked.at(entry.key), entry.value.index(indices), 0)) << entry.key;
    }
  };
  const torch::Tensor mask = torch::tensor({1, 0, 1, 1, 1, 0}).reshape({2, 3}).to(torch::kBool);
  check({torch::tensor({0, 1}), torch::tensor({2, 0})}, "[2]");
  check({mask}, "[4]");
  check({torch::zeros({2, 3}, torch::kBool)}, "[0]");
  EXPECT_TRUE(test::throws([&] { dict[torch::ones({3}, torch::kBool)]; }, {"mask", "[3]"}));
}

TEST(TensorDict, IndexStaysWithinTheBatchDimensions) {
  const TensorDict dict = sample_dict().select({"next.observation"});
  const TensorDict last = dict.index({at::indexing::Ellipsis, -1});
  EXPECT_EQ(batch_text(last), "[2]");
  EXPECT_TRUE(test::close(last.at("next.observation"), {8, 9, 10, 11, 20, 21, 22, 23}));
  EXPECT_EQ(batch_text(dict[at::indexing::None]), "[1, 2, 3]");
  EXPECT_TRUE(test::throws([&] { dict.index({1, 1, 1}); }, {"too many indices"}));
}

TEST(TensorDict, FlatteningCollidesAndUnflatteningMerges) {
  const torch::Tensor one = torch::tensor(1), two = torch::tensor(2);
  TensorDict colliding;
  colliding.set(Key::literal("a.b"), one).set("a.b", two);
  EXPECT_TRUE(test::throws([&] { colliding.flatten_keys(); }, {"collide", "a.b"}));
  EXPECT_TRUE(test::throws([&] { colliding.unflatten_keys(); }, {"collide", "a.b"}));

  TensorDict mixed;
  mixed.set(Key::literal("c.a"), one).set("c.b", two);
  const TensorDict branch = mixed.unflatten_keys().nested("c");
  EXPECT_EQ(key_names(branch), "[a, b]");
  EXPECT_TRUE(test::close(branch.at("a"), {1}));
  EXPECT_TRUE(test::close(branch.at("b"), {2}));
}

TEST(TensorDict, ACopyHasItsOwnKeysAndSharesTensors) {
  const TensorDict original = sample_dict();
  TensorDict copy = original;
  copy.erase("next").set("reward", torch::ones({2, 3}));
  EXPECT_EQ(key_names(copy), "[action, reward]");
  EXPECT_EQ(key_names(original), "[action, next.done, next.observation]");

  const TensorDict cloned = original.clone();
  copy.at("action").fill_(7);
  EXPECT_TRUE(test::close(original.at("action"), {7, 7, 7, 7, 7, 7}));
  EXPECT_TRUE(test::close(cloned.at("action"), {0, 1, 2, 3, 4, 5}));
}

TEST(TensorDict, SettingABranchReplacesItAndUpdatingMerges) {
  const TensorDict reward({{"reward", torch::ones({2, 3})}}, {2, 3});
  EXPECT_EQ(key_names(sample_dict().set("next", reward)), "[action, next.reward]");
  const TensorDict more({{"next.reward", torch::ones({2, 3})}}, {2, 3});
  EXPECT_EQ(key_names(sample_dict().update(more)),
            "[action, next.done, next.observation, next.reward]");
}

TEST(TensorDict, AFailedUpdateChangesNothing) {
  TensorDict dict = sample_dict();
  const TensorDict other({{"action", torch::zeros({2, 3})}, {"odd", torch::zeros({2, 5})}}, {2});
  EXPECT_TRUE(test::throws([&] { dict.update(other); }, {"odd", "[2, 3]", "[2, 5]"}));
  EXPECT_TRUE(test::close(dict.at("action"), {0, 1, 2, 3, 4, 5}));
}

TEST(TensorDict, CastsOnlyFloatingLeaves) {
  const TensorDict cast = sample_dict().to(torch::kDouble);
  EXPECT_EQ(cast.at("next.observation").scalar_type(), torch::kDouble);
  EXPECT_EQ(cast.at("action").scalar_type(), torch::kLong);
  EXPECT_EQ(cast.at("next.done").scalar_type(), torch::kBool);
  EXPECT_TRUE(test::throws([&] { cast.to(torch::kLong); }, {"floating"}));
}

TEST(TensorDict, TakeKeepsGradientsAndDetachDropsThem) {
  const torch::Tensor x = torch::ones({3}, torch::requires_grad());
  const TensorDict dict({{"x", x}}, {3});
  dict.take(std::vector<int64_t>{2, 0, 2}).at("x").sum().backward();
  EXPECT_TRUE(test::close(x.grad(), {1, 0, 2}));
  EXPECT_FALSE(dict.detach().at("x").requires_grad());
}

TEST(TensorDict, KeyErrorsNameTheKey) {
  TensorDict dict = sample_dict();
  const torch::Tensor x = torch::zeros({2, 3});
  EXPECT_TRUE(test::throws([&] { dict.at("reward"); }, {"\"reward\"", "action, next.done"}));
  EXPECT_TRUE(test::throws([&] { dict.at("next"); }, {"\"next\"", "branch"}));
  EXPECT_TRUE(test::throws([&] { dict.flatten_keys().at("next.done"); }, {"Key::literal"}));
  EXPECT_TRUE(test::throws([&] { dict.nested("action"); }, {"branch", "\"action\""}));
  EXPECT_TRUE(test::throws([&] { dict.select({"reward"}); }, {"\"reward\""}));
  EXPECT_TRUE(test::throws([&] { dict.set("next", x); }, {"\"next\"", "collides"}));
  EXPECT_TRUE(test::throws([&] { dict.set("action.x", x); }, {"action.x", "collides"}));
  EXPECT_TRUE(test::throws([&] { dict.set("x", torch::Tensor()); }, {"\"x\"", "undefined"}));
  EXPECT_TRUE(test::throws([&] { (void)TensorDict({{"a", x}, {"a", x}}, {2}); }, {"twice"}));
}

TEST(TensorDict, ShapeErrorsNameTheShapes) {
  TensorDict dict = sample_dict();
  const std::vector<int64_t> beyond = {0, 2}, negative = {-1};
  EXPECT_TRUE(test::throws([&] { dict.set("x", torch::zeros({3, 2})); }, {"[2, 3]", "[3, 2]"}));
  EXPECT_TRUE(test::throws([&] { dict.with_batch_size({2, 3, 4}); }, {"action", "[2, 3, 4]"}));
  EXPECT_TRUE(test::throws([&] { dict.reshape({4}); }, {"[4]"}));
  EXPECT_TRUE(test::throws([&] { dict.take(beyond); }, {"row 2", "[2, 3]"}));
  EXPECT_TRUE(test::throws([&] { dict.take(negative); }, {"row -1"}));
}

TEST(TensorDict, JoiningRefusesPartsThatDiffer) {
  const TensorDict dict = sample_dict();
  using Parts = std::vector<TensorDict>;
  const Parts fewer_keys = {dict, dict.exclude({"action"})};
  const Parts other_type = {dict, dict.to(torch::kDouble)};
  const Parts other_batch = {dict, dict.reshape({3, 2})};
  EXPECT_TRUE(test::throws([&] { wick::stack(Parts()); }, {"at least one"}));
  EXPECT_TRUE(test::throws([&] { wick::stack(fewer_keys); }, {"different keys"}));
  EXPECT_TRUE(test::throws([&] { wick::cat(other_type); }, {"next.observation"}));
  EXPECT_TRUE(test::throws([&] { wick::stack(other_batch); }, {"[2, 3]", "[3, 2]"}));
  EXPECT_TRUE(test::throws([&] { wick::cat(other_batch); }, {"[2, 3]", "[3, 2]"}));
}

TEST(TensorDict, PrintsASortedTree) {
  EXPECT_EQ(c10::str(sample_dict()),
            "TensorDict [2, 3]\n"
            "  action: int64 [2, 3]\n"
            "  next:\n"
            "    done: bool [2, 3]\n"
            "    observation: float32 [2, 3, 4]");
  EXPECT_EQ(c10::str(TensorDict().set("loss", torch::tensor(0.5))),
            "TensorDict []\n  loss: float32 [] = 0.5");
}

}  // namespace
}  // namespace wick
