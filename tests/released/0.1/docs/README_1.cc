#include <wick/wick.h>

#include <iostream>

int main() {
  wick::Rng rng(1);
  auto envs = wick::make_envs<wick::CartPole>({.num_envs = 8, .seed = 1});
  auto actor = wick::categorical_actor(wick::mlp({.in = 4, .out = 2}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 4, .out = 1}, rng));
  wick::Collector collector(envs, actor, {.steps = 32});
  const wick::GAE gae(critic, {.gamma = 0.98, .lambda = 0.8});
  wick::ClipPPOLoss loss(actor, critic, {.normalize_advantage = true});
  wick::Adam adam(loss.trainable_parameters());

  while (collector.frames() < 20'000) {
    const wick::TensorDict batch = gae(collector.collect());
    for (int epoch = 0; epoch < 10; ++epoch) {
      adam.zero_grad();
      loss.backward(batch);
      adam.step();
    }
  }
  std::cout << wick::evaluate(envs, actor, {.episodes = 16}).return_mean << '\n';
}
