#include <tests/support/testing.h>
#include <wick/wick.h>

#include <unistd.h>

#include <set>

namespace wick {
namespace {

/// Notes the kernel's id of the thread that takes the second of two tasks.
class ThreadNotingLoss final : public LossModule {
 public:
  ThreadNotingLoss() : weight_(register_parameter("weight", torch::zeros({1}))) {}
  TensorDict forward(const TensorDict& /*batch*/) override {
    parallel_for(2, [&](size_t task) {
      if (task == 1) helpers.insert(gettid());
    });
    return {{"loss", weight_.sum()}};
  }

  std::set<pid_t> helpers;

 private:
  torch::Tensor weight_;
};

TEST(BackgroundThreads, AnEmbeddedAgentStartsItsPoolOnce) {
  for (const Learning learning : {Learning::kInline, Learning::kBackground}) {
    const auto loss = std::make_shared<ThreadNotingLoss>();
    const auto actor = q_actor(std::make_shared<Linear>(torch::zeros({2, 1}), torch::zeros({2})));
    EmbeddedAgent agent({Spec::unbounded({1}), Spec::categorical(2)}, {loss, actor},
                        OnPolicyOptions{.steps = 1}, {.threads = 2}, {.learning = learning});
    for (int step = 0; step < 8; ++step) {
      agent.act({0}, torch::zeros({1, 1}));
      agent.learn();
    }
    EXPECT_EQ(agent.trainer().frames(), 7);
    EXPECT_EQ(loss->helpers.size(), 1U);
    EXPECT_FALSE(loss->helpers.contains(gettid()));
  }
}

}  // namespace
}  // namespace wick
