// W1 as a hand-written loop over the public API.
#include <wick/wick.h>

#include <ATen/Parallel.h>

#include <chrono>
#include <iostream>

int main() {
  constexpr int64_t kFrames = 307'200;
  at::set_num_threads(1);

  wick::Rng rng(1);
  const auto envs = wick::make_envs<wick::Pendulum>({.num_envs = 4, .seed = 1});
  const auto normalizer = std::make_shared<wick::Normalizer>(3);
  const auto input = wick::keyed(normalizer, {"observation"}, {"normalized"});
  const auto network = [&](double gain) {
    const auto layers = wick::mlp({.in = 3,
                                   .out = 1,
                                   .activation = wick::Activation::kRelu,
                                   .init = wick::Init::kOrthogonal,
                                   .output_gain = gain},
                                  rng);
    return wick::sequence({input, wick::keyed(layers, {"normalized"}, {"output"})});
  };
  const auto actor = wick::normal_actor(network(0.01), envs->spec().action, {.initial_std = 4});
  const auto critic = wick::value_critic(network(1));

  wick::ClipPPOLoss loss(actor, critic,
                         {.entropy_bonus = false,
                          .critic_coeff = 0.5,
                          .loss_critic_type = wick::Distance::kL2,
                          .normalize_advantage = true});
  wick::Collector collector(envs, actor, {.steps = 1024, .seed = 1});
  const wick::GAE gae(critic, {.gamma = 0.9, .lambda = 0.95});
  wick::Adam adam(loss.trainable_parameters());

  const auto start = std::chrono::steady_clock::now();
  while (collector.frames() < kFrames) {
    const wick::TensorDict batch = gae(collector.collect());
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const wick::TensorDict& minibatch : wick::Minibatches(batch, 256, rng)) {
        adam.zero_grad();
        loss.backward(minibatch);
        adam.step();
      }
    }
    normalizer->update(batch.at("observation"));
  }
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  const auto score =
      wick::evaluate(wick::make_envs<wick::Pendulum>({.num_envs = 10, .seed = 2}), actor);
  std::cout << R"({"frames": )" << kFrames << R"(, "train_seconds": )" << seconds
            << R"(, "frames_per_second": )" << kFrames / seconds << R"(, "eval_return_mean": )"
            << score.return_mean << "}\n";
}
