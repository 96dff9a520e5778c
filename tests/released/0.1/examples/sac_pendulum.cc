// SAC on Pendulum, composed by hand: no trainer and no YAML.
#include <wick/wick.h>

#include <iostream>

int main() {
  constexpr int64_t kFrames = 10'000;
  constexpr int64_t kWarmup = 500;

  wick::Rng rng(1);
  const auto network = [&](int64_t in, int64_t out) {
    return wick::mlp(
        {.in = in, .out = out, .hidden = {64, 64}, .activation = wick::Activation::kRelu}, rng);
  };
  auto envs = wick::make_envs<wick::Pendulum>({.num_envs = 1, .seed = 1});
  const wick::Spec action = envs->spec().action;
  auto actor = wick::tanh_normal_actor(network(3, 2), action);  // A mean and a deviation.
  const wick::Critics critics = {wick::q_critic(network(4, 1)), wick::q_critic(network(4, 1))};

  wick::Collector collector(envs, std::make_shared<wick::RandomPolicy>(action), {.seed = 1});
  wick::ReplayBuffer replay({.capacity = kFrames, .seed = 1});
  wick::SACLoss loss(actor, critics, {.gamma = 0.98, .alpha_init = 0.2, .target = {.tau = 0.02}});
  wick::Adam adam(loss.trainable_parameters(), {.lr = 1e-3});

  // The actor also records its distribution, which the loss does not need.
  const wick::Keys stored = {"observation", "action", "next"};
  replay.extend(collector.collect(kWarmup).select(stored));
  collector.set_policy(actor);

  while (collector.frames() < kFrames) {
    replay.extend(collector.collect(1).select(stored));

    adam.zero_grad();
    const wick::TensorDict terms = loss.backward(replay.sample(100));
    adam.step();
    loss.after_update(terms);  // Moves the target networks.

    if (collector.frames() % 1'000 == 0) {
      std::cout << collector.frames() << " frames: return "
                << wick::summarize(collector.take_episodes()).return_mean << '\n';
    }
  }

  auto fresh = wick::make_envs<wick::Pendulum>({.num_envs = 10, .seed = 2});
  const auto score = wick::evaluate(fresh, actor, {.episodes = 100});
  std::cout << "final return " << score.return_mean << " ± " << score.return_std << '\n';
}
