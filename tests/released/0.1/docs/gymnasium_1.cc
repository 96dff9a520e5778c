#include <wick/envs/gymnasium.h>

#include <iostream>

int main() {
  wick::GymEnvs envs({.id = "Pendulum-v1", .kwargs = R"({"g": 9.81})"}, {.num_envs = 2, .seed = 1});
  envs.reset_all();
  const wick::TensorDict next = envs.step(envs.spec().action.zero({2}));
  std::cout << next.at("reward") << '\n';
}
