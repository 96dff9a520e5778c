#include <wick/export/export.h>
#include <wick/wick.h>

#include <iostream>

int main() {
  // An untrained policy stands in for the file that a run writes.
  wick::Rng rng(1);
  const wick::EnvSpec spec{wick::Spec::unbounded({3}), wick::Spec::bounded({1}, -2.0, 2.0)};
  const auto actor = wick::normal_actor(wick::mlp({.in = 3, .out = 1}, rng), spec.action);
  wick::save_policy("policy.safetensors", *actor, spec);

  const auto policy = wick::Policy::load("policy.safetensors");
  const torch::NoGradGuard no_grad;
  const wick::TensorDict step({{"observation", torch::zeros({1, 3})}}, {1});
  std::cout << policy->act(step).at("action").item<float>() << '\n';

  wick::export_c_header("pendulum.h", *policy, wick::load_policy_spec("policy.safetensors"),
                        {.prefix = "pendulum"});
}
