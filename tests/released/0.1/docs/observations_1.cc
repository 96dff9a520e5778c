#include <wick/wick.h>

#include <iostream>

int main() {
  wick::Rng rng(1);
  const auto envs = wick::make_envs<wick::Recall>({.num_envs = 16});
  const auto cue = std::make_shared<wick::Flatten>(envs->spec().observation.at("cue"));
  const auto trunk = wick::sequence(
      {wick::keyed(cue, {"cue"}, {"one_hot"}),
       wick::keyed(std::make_shared<wick::Join>(), {"one_hot", "clock"}, {"features"}),
       wick::recurrent({.in = cue->features() + 1, .size = 32, .keys = {.input = "features"}}, rng)});
  const auto logits = wick::keyed(wick::mlp({.in = 32, .out = 4}, rng), {"memory"}, {"logits"});
  const auto value = wick::keyed(wick::mlp({.in = 32, .out = 1}, rng), {"memory"}, {"value"});
  const auto actor = wick::categorical_actor(wick::sequence({trunk, logits}));
  const auto critic = wick::value_critic(wick::sequence({trunk, value}));

  const wick::Agent agent{.loss = std::make_shared<wick::ClipPPOLoss>(actor, critic),
                          .policy = actor,
                          .estimator = std::make_shared<wick::GAE>(critic)};
  wick::OnPolicyTrainer trainer({.training = envs}, agent, {.steps = 32, .minibatch_size = 128},
                                {.total_frames = 10'000});
  std::cout << trainer.train().evaluation.return_mean << '\n';
}
