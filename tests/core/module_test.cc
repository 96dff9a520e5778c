#include <wick/core/module.h>

#include <tests/support/testing.h>
#include <wick/modules/linear.h>

namespace wick {
namespace {

std::shared_ptr<Linear> unit_layer() {
  return std::make_shared<Linear>(torch::ones({1, 1}), torch::zeros({1}));
}

/// An actor and a critic. It can be cloned.
class LayerPair final : public Module {
 public:
  LayerPair(std::shared_ptr<Linear> first, std::shared_ptr<Linear> second)
      : actor(register_module("actor", std::move(first))),
        critic(register_module("critic", std::move(second))) {}

  std::shared_ptr<Linear> actor, critic;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override {
    return std::make_shared<LayerPair>(cloner(actor), cloner(critic));
  }
};

/// The weight is shared, and the biases are not.
std::shared_ptr<LayerPair> tied_layer_pair() {
  const auto actor = unit_layer();
  const auto critic = std::make_shared<Linear>(actor->weight(), torch::zeros({1}));
  return std::make_shared<LayerPair>(actor, critic);
}

/// Parameters and buffers of several types. It cannot be cloned.
class MixedTensors final : public Module {
 public:
  MixedTensors()
      : gain(register_parameter("gain", torch::ones({}, torch::kDouble))),
        shift(register_parameter("shift", torch::zeros({3}, torch::kDouble))),
        count(register_buffer("count", torch::full({}, 16777217, torch::kLong))),
        mask(register_buffer("mask", torch::ones({2}, torch::kBool))) {}

  torch::Tensor gain, shift, count, mask;
};

NamedTensors other_mixed_state() {
  NamedTensors state;
  state["gain"] = torch::full({}, 5.0);
  state["shift"] = torch::full({3}, 6.0);
  state["count"] = torch::full({}, 7, torch::kLong);
  state["mask"] = torch::zeros({2}, torch::kBool);
  return state;
}

TEST(Module, CastsOnlyFloatingTensors) {
  Module parent;
  const auto child = parent.register_module("child", std::make_shared<MixedTensors>());
  parent.to(torch::kFloat32);
  EXPECT_EQ(child->shift.scalar_type(), torch::kFloat);
  EXPECT_EQ(child->count.scalar_type(), torch::kLong);
  EXPECT_EQ(child->count.item<int64_t>(), 16777217);
  EXPECT_EQ(child->mask.scalar_type(), torch::kBool);
  EXPECT_TRUE(test::throws([&] { parent.to(torch::kLong); }, {"floating"}));
  EXPECT_TRUE(test::throws([&] { parent.to("cdua"); }, {"cdua"}));
}

TEST(Module, GradientsAndTiesFollowACast) {
  const auto pair = tied_layer_pair();
  pair->actor->forward(torch::full({1}, 2.0)).sum().backward();
  pair->to(torch::kDouble);
  const torch::Tensor weight = pair->actor->weight();
  EXPECT_TRUE(weight.is_same(pair->critic->weight()));
  EXPECT_EQ(weight.scalar_type(), torch::kDouble);
  EXPECT_EQ(weight.grad().scalar_type(), torch::kDouble);
  pair->critic->forward(torch::full({1}, 3.0, torch::kDouble)).sum().backward();
  EXPECT_TRUE(test::close(weight.grad(), {5}));
}

TEST(Module, ACloneKeepsItsOwnTiedWeight) {
  const auto pair = tied_layer_pair();
  const auto copy = wick::clone(pair);
  EXPECT_EQ(unique_parameters(*pair).size(), 3U);
  EXPECT_EQ(unique_parameters(*copy).size(), 3U);
  EXPECT_TRUE(copy->actor->weight().is_same(copy->critic->weight()));
  EXPECT_TRUE(test::close(copy->actor->weight(), {1}));
  copy->actor->weight().detach().fill_(4);
  EXPECT_TRUE(test::close(copy->critic->weight(), {4}));
  EXPECT_TRUE(test::close(pair->critic->weight(), {1}));
}

TEST(Module, ACloneKeepsSharedChildrenModeAndFrozenWeights) {
  const auto layer = unit_layer();
  const auto pair = std::make_shared<LayerPair>(layer, layer);
  pair->eval();
  layer->bias().set_requires_grad(false);
  const auto copy = wick::clone(pair);
  EXPECT_TRUE(copy->actor == copy->critic);
  EXPECT_TRUE(copy->actor != layer);
  EXPECT_FALSE(copy->is_training());
  EXPECT_TRUE(copy->actor->weight().requires_grad());
  EXPECT_FALSE(copy->actor->bias().requires_grad());
}

TEST(Module, ACloneKeepsTheModeOfEachChild) {
  const auto pair = tied_layer_pair();
  pair->eval();
  pair->actor->train();
  const auto copy = wick::clone(pair);
  EXPECT_TRUE(copy->actor->is_training());
  EXPECT_FALSE(copy->critic->is_training());
}

TEST(Module, CloningWithoutRebuildIsAnError) {
  const auto mixed = std::make_shared<MixedTensors>();
  EXPECT_TRUE(test::throws([&] { wick::clone(mixed); }, {"MixedTensors", "rebuild()"}));
}

TEST(Module, NamesItsStateAsPyTorchDoes) {
  const auto pair = tied_layer_pair();
  std::string names;
  for (const auto& entry : state_dict(*pair)) names += entry.first + " ";
  EXPECT_EQ(names, "actor.bias actor.weight critic.bias critic.weight ");
}

TEST(Module, LoadsCopiesInItsOwnFloatingType) {
  MixedTensors mixed;
  const NamedTensors source = other_mixed_state();
  load_state_dict(mixed, source);
  source.at("shift").zero_();
  EXPECT_TRUE(test::close(mixed.shift, {6, 6, 6}));
  EXPECT_EQ(mixed.shift.scalar_type(), torch::kDouble);
  EXPECT_TRUE(mixed.shift.requires_grad());
  EXPECT_EQ(mixed.count.item<int64_t>(), 7);
}

TEST(Module, AStateThatDoesNotFitChangesNothing) {
  struct Case {
    std::string key;
    torch::Tensor value;  // Undefined removes the key.
    std::string message;
  };
  const std::vector<Case> cases = {{"gain", torch::ones({3}), "[3] in the saved state"},
                                   {"shift", torch::ones({1}), "[1] in the saved state"},
                                   {"shift", torch::Tensor(), "has no"},
                                   {"spare", torch::ones({1}), "no place"},
                                   {"mask", torch::ones({2}), "float in the saved state"}};
  for (const Case& c : cases) {
    SCOPED_TRACE(c.message);
    MixedTensors mixed;
    NamedTensors source = other_mixed_state();
    source[c.key] = c.value;
    if (!c.value.defined()) source.erase(c.key);
    EXPECT_TRUE(test::throws([&] { load_state_dict(mixed, source); }, {c.key, c.message}));
    EXPECT_TRUE(test::close(mixed.gain, {1}));
    EXPECT_TRUE(test::close(mixed.shift, {0, 0, 0}));
    EXPECT_EQ(mixed.count.item<int64_t>(), 16777217);
  }
}

TEST(FreezeScope, PassesGradientsThroughButNotIntoTheParameters) {
  const auto layer = std::make_shared<Linear>(torch::full({1, 1}, 2.0), torch::zeros({1}));
  layer->bias().set_requires_grad(false);
  const torch::Tensor x = torch::ones({1}, torch::requires_grad());
  torch::Tensor y;
  {
    const FreezeScope frozen(layer->parameters());
    y = layer->forward(x);
  }
  y.sum().backward();
  EXPECT_TRUE(test::close(x.grad(), {2}));
  EXPECT_FALSE(layer->weight().grad().defined());
  EXPECT_TRUE(layer->weight().requires_grad());
  EXPECT_FALSE(layer->bias().requires_grad());
}

}  // namespace
}  // namespace wick
