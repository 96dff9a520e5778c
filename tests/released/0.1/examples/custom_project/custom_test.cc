#include "munchausen.h"
#include "puck.h"

#include <cmath>
#include <iostream>

namespace {

/// Two steps from one state, in which the last of three actions is illegal. The second step ends
/// its episode, where no action is legal.
wick::TensorDict two_steps() {
  wick::TensorDict batch({}, {2});
  batch.set("observation", torch::tensor({0.0, std::log(3.0), 5.0}).repeat({2, 1}));
  batch.set("action_mask", torch::tensor({true, true, false}).repeat({2, 1}));
  batch.set("action", torch::tensor({1, 0}));
  batch.set("next.observation", torch::tensor({0.0, 0.0, 9.0}).repeat({2, 1}));
  batch.set("next.action_mask", torch::tensor({{true, true, false}, {false, false, false}}));
  batch.set("next.reward", torch::ones({2}));
  batch.set("next.terminated", torch::tensor({false, true}));
  return batch;
}

// With Q(s, ·) = s and τ = 1, π is (1/4, 3/4, 0) and V(s') is ln 2.
//   Step 1: Q = ln 3, and the target is 1 + ½ ln ¾ + ½ ln 2: an error of 0.104120.
//   Step 2: Q = 0, and ln ¼ is clipped to -1, so the target is 1 - ½: an error of 0.5.
// The mean of half their squares is 0.065210.
void check_value_by_hand() {
  const auto identity = std::make_shared<wick::Linear>(torch::eye(3), torch::zeros({3}));
  MunchausenLoss loss(wick::q_actor(identity), {.gamma = 0.5, .temperature = 1, .alpha = 0.5});
  const auto found = loss.forward(two_steps()).at("loss").item<double>();
  TORCH_CHECK(std::abs(found - 0.065210) < 1e-5, "Expected a loss of 0.065210, found ", found, ".");
}

void check_gradients() {
  wick::Rng rng(1);
  MunchausenLoss loss(wick::q_actor(wick::mlp({.in = 3, .out = 3, .hidden = {8}}, rng)), {});
  wick::check_loss(loss, two_steps());
}

}  // namespace

int main() {
  try {
    wick::check_env<Puck>();
    check_value_by_hand();
    check_gradients();
  } catch (const c10::Error& error) {
    std::cerr << error.what_without_backtrace() << '\n';
    return 1;
  }
  std::cout << "passed\n";
}
