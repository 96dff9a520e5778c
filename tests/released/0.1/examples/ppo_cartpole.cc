// PPO on CartPole, composed by hand: no trainer and no YAML.
#include <wick/wick.h>

#include <iostream>

int main() {
  constexpr int64_t kFrames = 100'000;
  constexpr int kEpochs = 10;

  wick::Rng rng(1);
  auto envs = wick::make_envs<wick::CartPole>({.num_envs = 8, .seed = 1});
  auto actor = wick::categorical_actor(wick::mlp({.in = 4, .out = 2, .hidden = {64, 64}}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 4, .out = 1, .hidden = {64, 64}}, rng));

  wick::Collector collector(envs, actor, {.steps = 32, .seed = 1});
  const wick::GAE gae(critic, {.gamma = 0.98, .lambda = 0.8});
  wick::ClipPPOLoss loss(actor, critic,
                         {.entropy_coeff = 0, .critic_coeff = 0.5, .normalize_advantage = true});
  wick::Adam adam(loss.trainable_parameters());
  const wick::Schedule lr{.start = 1e-3, .end = 0, .frames = kFrames};

  while (collector.frames() < kFrames) {
    adam.set_lr(lr(collector.frames()));
    const wick::TensorDict batch = gae(collector.collect());  // [8 environments, 32 steps]

    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      for (const wick::TensorDict& minibatch : wick::Minibatches(batch, 256, rng)) {
        adam.zero_grad();
        loss.backward(minibatch);
        wick::clip_grad_norm(adam.parameters(), 0.5);
        adam.step();
      }
    }

    if (collector.frames() % 10'240 == 0) {
      std::cout << collector.frames() << " frames: return "
                << wick::summarize(collector.take_episodes()).return_mean << '\n';
    }
  }

  auto fresh = wick::make_envs<wick::CartPole>({.num_envs = 10, .seed = 2});
  const auto score = wick::evaluate(fresh, actor, {.episodes = 100});
  std::cout << "final return " << score.return_mean << " ± " << score.return_std << '\n';
}
