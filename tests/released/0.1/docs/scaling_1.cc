#include <wick/wick.h>

#include <iostream>

int main() {
  const auto ranks = wick::launched_ranks();
  const wick::CommunicatorScope together(*ranks);

  wick::Rng rng(1);
  const auto actor = wick::categorical_actor(wick::mlp({.in = 4, .out = 2}, rng));
  const auto critic = wick::value_critic(wick::mlp({.in = 4, .out = 1}, rng));
  const auto envs = wick::make_envs<wick::CartPole>({.num_envs = 8, .seed = ranks->own_seed(1)});
  wick::OnPolicyTrainer trainer({.training = envs},
                                {.loss = std::make_shared<wick::ClipPPOLoss>(actor, critic),
                                 .policy = actor,
                                 .estimator = std::make_shared<wick::GAE>(critic)},
                                {.steps = 32}, {.total_frames = 8'192, .eval = {.episodes = 10}});

  const wick::Summary summary = trainer.train();
  if (ranks->rank() == 0) std::cout << "return " << summary.evaluation.return_mean << '\n';
}
