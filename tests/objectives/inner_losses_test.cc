// Losses that hold other losses.
#include <tests/support/testing.h>
#include <wick/wick.h>

namespace wick {
namespace {

/// Its weight is 1, and its target, which starts at 0, moves half-way at each update.
class Follower final : public LossModule {
 public:
  Follower() {
    online_ = register_module("online",
                              std::make_shared<Linear>(torch::zeros({1, 1}), torch::zeros({1})));
    target_ = register_target(online_, {.tau = 0.5});
    register_coefficient("scale", 1);
    online_->weight().detach().fill_(1);
  }
  TensorDict forward(const TensorDict& /*batch*/) override {
    return {{"loss", online_->weight().sum()}};
  }
  const torch::Tensor& target() const { return target_->weight(); }

 private:
  std::shared_ptr<Linear> online_, target_;
};

class Holder final : public LossModule {
 public:
  /// Keeps them in a ModuleList in a ModuleList.
  explicit Holder(const std::vector<std::shared_ptr<LossModule>>& losses) {
    torch::nn::ModuleList inner;
    for (const auto& loss : losses) inner->push_back(loss);
    register_module("outer", torch::nn::ModuleList(inner));
  }
  TensorDict forward(const TensorDict& /*batch*/) override { return {}; }
};

TEST(InnerLosses, EveryDescendantIsUpdatedOnce) {
  const auto first = std::make_shared<Follower>(), shared = std::make_shared<Follower>();
  const auto holding = [](const std::shared_ptr<LossModule>& loss) {
    return std::make_shared<Holder>(std::vector{loss});
  };
  Holder loss({first, holding(shared), holding(shared)});
  loss.after_update({});
  EXPECT_TRUE(test::close(first->target(), {0.5}));
  EXPECT_TRUE(test::close(shared->target(), {0.5}));
  loss.sync_targets();
  EXPECT_TRUE(test::close(shared->target(), {1}));
}

TEST(InnerLosses, ACoefficientIsSetInAllThatHaveIt) {
  const auto first = std::make_shared<Follower>(), second = std::make_shared<Follower>();
  Holder loss({first, second});
  EXPECT_EQ(loss.coefficient_names(), std::vector<std::string>{"scale"});
  loss.set_coefficient("scale", 3);
  EXPECT_TRUE(test::close(first->coefficient("scale"), {3}));
  EXPECT_TRUE(test::close(second->coefficient("scale"), {3}));
}

TEST(InnerLosses, GroupsOfOneNameAndPeriodJoin) {
  Rng rng(1);
  const auto td3 = [&](int64_t delay) {
    return std::make_shared<TD3Loss>(
        deterministic_actor(mlp({.in = 1, .out = 1, .hidden = {}}, rng), Spec::bounded({1}, -1, 1)),
        Critics{q_critic(mlp({.in = 2, .out = 1, .hidden = {}}, rng))},
        TD3Options{.policy_delay = delay});
  };
  const Holder loss({td3(2), td3(2), td3(3)});
  std::vector<std::string> groups;
  for (const auto& [name, parameters, period] : loss.parameter_groups())
    groups.push_back(c10::str(name, " ", parameters.size(), " ", period));
  EXPECT_EQ(groups, (std::vector<std::string>{"qvalue 6 1", "actor 4 2", "actor_every_3 2 3"}));
  EXPECT_TRUE(loss.squares_td_error());
}

class FollowsAnActor final : public LossModule {
 public:
  FollowsAnActor() {
    Rng rng(1);
    const auto actor = normal_actor(mlp({.in = 1, .out = 1}, rng), Spec::unbounded({1}));
    target = register_target(register_module("actor", actor), {.tau = 0.5});
  }
  TensorDict forward(const TensorDict& /*batch*/) override { return {}; }

  std::shared_ptr<NormalActor> target;
};

TEST(InnerLosses, ASoftUpdateKeepsOpenBoundsOpen) {
  for (const bool fast : {false, true}) {
    const FastPathScope gears(fast);
    FollowsAnActor loss;
    loss.after_update({});
    EXPECT_EQ(loss.target->bounds().low.item<float>(), -INFINITY);
    EXPECT_EQ(loss.target->bounds().high.item<float>(), INFINITY);
  }
}

}  // namespace
}  // namespace wick
