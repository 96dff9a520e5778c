#include <wick/wick.h>

#include <iostream>

int main() {
  // An untrained policy stands in for the file that a run writes.
  wick::Rng rng(1);
  const wick::EnvSpec spec{wick::Spec::unbounded({3}), wick::Spec::categorical(2)};
  const auto actor = wick::categorical_actor(
      wick::sequence({wick::recurrent({.in = 3, .size = 8}, rng),
                      wick::keyed(wick::mlp({.in = 8, .out = 2}, rng), {"memory"}, {"logits"})}));
  wick::save_policy("policy.safetensors", *actor, spec);

  const auto policy = wick::Policy::load("policy.safetensors");
  const torch::NoGradGuard no_grad;
  wick::TensorDict step = policy->state_spec().zero({1});  // Again at each episode's start.
  for (int time = 0; time < 5; ++time) {
    step.set("observation", torch::ones({1, 3}));
    const wick::TensorDict result = policy->act(step);
    std::cout << result.at("action").item<int64_t>() << '\n';
    step.update(result.nested("next"));
  }
}
