#include <wick/wick.h>

int main() {
  wick::Rng rng(1);
  auto actor = wick::categorical_actor(wick::mlp({.in = 4, .out = 2}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 4, .out = 1}, rng));
  const wick::Agent agent{.loss = std::make_shared<wick::A2CLoss>(actor, critic),
                          .policy = actor,
                          .estimator = std::make_shared<wick::VTrace>(actor, critic)};

  const auto make = [](const wick::EnvBatchOptions& share) {
    return wick::make_envs<wick::CartPole>(share);
  };
  const wick::AsyncCollectorOptions options{
      .workers = 2, .envs = {.num_envs = 16, .seed = 1}, .steps = 20, .max_lag = 2};
  const wick::Environments envs{
      .source = std::make_shared<wick::AsyncCollector>(make, agent.acting(), options)};

  wick::OnPolicyTrainer trainer(envs, agent, {.steps = 20, .epochs = 1}, {.total_frames = 10'000});
  trainer.train();
}
