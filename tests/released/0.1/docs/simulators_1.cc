#include <wick/wick.h>

int main() {
  wick::Rng rng(1);
  auto actor = wick::categorical_actor(wick::mlp({.in = 3, .out = 2}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 3, .out = 1}, rng));
  wick::EmbeddedAgent agent({wick::Spec::unbounded({3}), wick::Spec::categorical(2)},
                            {.loss = std::make_shared<wick::ClipPPOLoss>(actor, critic),
                             .policy = actor,
                             .estimator = std::make_shared<wick::GAE>(critic)},
                            wick::OnPolicyOptions{.steps = 64}, {.total_frames = 1'000});

  // Two players take turns, in games of ten moves.
  for (int64_t move = 0; !agent.is_frozen(); ++move) {
    const torch::Tensor action = agent.act({move % 2}, torch::rand({1, 3}));
    const double gain = action.item<int64_t>() == 1 ? 1 : -1;
    const bool over = move % 10 == 9;
    const wick::Outcome mover{.reward = gain, .terminated = over};
    const wick::Outcome other{.reward = -gain, .terminated = over};
    agent.observe({move % 2, 1 - move % 2}, {mover, other});
  }
}
