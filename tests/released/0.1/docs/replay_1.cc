#include <wick/wick.h>

#include <iostream>

int main() {
  wick::Rng rng(1);
  auto envs = wick::make_envs<wick::CartPole>({.num_envs = 4, .seed = 1});
  auto actor = wick::q_actor(wick::mlp({.in = 4, .out = 2}, rng));
  auto explorer = std::make_shared<wick::EpsilonGreedy>(actor, envs->spec().action);

  wick::Collector collector(envs, explorer, {.steps = 8});
  wick::ReplayBuffer replay({.capacity = 10'000, .n_step = 3, .priority = wick::PriorityOptions{}});
  wick::DQNLoss loss(actor, {.double_dqn = true});
  wick::Adam adam(loss.trainable_parameters());

  while (collector.frames() < 4'000) {
    replay.extend(collector.collect());
    adam.zero_grad();
    const wick::TensorDict terms = loss.backward(replay.sample(64));
    adam.step();
    loss.after_update(terms);
    replay.update_priorities(terms.at("td_error"));
  }
  std::cout << replay.size() << " steps stored\n";
}
