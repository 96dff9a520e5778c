// PPO on CartPole, composed by hand: no trainer and no YAML.
#include <wick/wick.h>

#include <cstdlib>
#include <iostream>

int main(int argc, char** argv) {
  const uint64_t seed = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1;
  constexpr int64_t kFrames = 100'000;
  constexpr int kEpochs = 20;

  wick::Rng rng(seed);
  const auto network = [&](int64_t out, double output_gain) {
    return wick::mlp(
        {.in = 4, .out = out, .init = wick::Init::kOrthogonal, .output_gain = output_gain}, rng);
  };
  auto envs = wick::make_envs<wick::CartPole>({.num_envs = 8, .seed = seed});
  auto actor = wick::categorical_actor(network(2, 0.01));  // Both actions start equally likely.
  auto critic = wick::value_critic(network(1, 1));

  wick::Collector collector(envs, actor, {.steps = 32, .seed = seed});
  const wick::GAE gae(critic, {.gamma = 0.98, .lambda = 0.8});
  wick::ClipPPOLoss loss(actor, critic,
                         {.entropy_coeff = 0,
                          .critic_coeff = 0.5,
                          .loss_critic_type = wick::Distance::kL2,
                          .normalize_advantage = true});
  wick::Adam adam(loss.trainable_parameters());
  const wick::Schedule lr{.start = 5e-3, .end = 0, .frames = kFrames};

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

  auto fresh = wick::make_envs<wick::CartPole>({.num_envs = 10, .seed = seed + 1});
  const auto score = wick::evaluate(fresh, actor, {.episodes = 100});
  std::cout << "final return " << score.return_mean << " ± " << score.return_std << '\n';
}
