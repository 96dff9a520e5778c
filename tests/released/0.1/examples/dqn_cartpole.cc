// Double DQN with 3-step returns on CartPole, composed by hand: no trainer and no YAML.
#include <wick/wick.h>

#include <iostream>

int main() {
  constexpr int64_t kFrames = 80'000;
  constexpr int64_t kWarmup = 1'000;
  constexpr int kUpdates = 128;  // For each batch of 256 frames.
  constexpr double kGamma = 0.99;

  wick::Rng rng(1);
  auto envs = wick::make_envs<wick::CartPole>({.num_envs = 1, .seed = 1});
  auto actor = wick::q_actor(wick::mlp(
      {.in = 4, .out = 2, .hidden = {128, 128}, .activation = wick::Activation::kRelu}, rng));
  const wick::EpsilonGreedyOptions decay{.epsilon = {.start = 1, .end = 0.04, .frames = 10'000}};
  auto explorer = std::make_shared<wick::EpsilonGreedy>(actor, envs->spec().action, decay);

  wick::Collector collector(envs, explorer, {.steps = 256, .seed = 1});
  wick::ReplayBuffer replay({.capacity = kFrames, .n_step = 3, .gamma = kGamma, .seed = 1});
  wick::DQNLoss loss(actor, {.gamma = kGamma, .double_dqn = true, .target = {.period = kUpdates}});
  wick::Adam adam(loss.trainable_parameters());
  const wick::Schedule lr{.start = 2e-3, .end = 0, .frames = kFrames};

  while (collector.frames() < kFrames) {
    adam.set_lr(lr(collector.frames()));
    replay.extend(collector.collect());
    if (collector.frames() < kWarmup) continue;

    for (int update = 0; update < kUpdates; ++update) {
      adam.zero_grad();
      const wick::TensorDict terms = loss.backward(replay.sample(64));
      wick::clip_grad_norm(adam.parameters(), 10);
      adam.step();
      loss.after_update(terms);  // Moves the target network when it is due.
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
