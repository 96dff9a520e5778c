#include <wick/wick.h>

struct ImitationOptions {
  double temperature = 1;

  void read(const wick::Config& loss, wick::Context& context) {
    context.coefficient(loss, "temperature", temperature, wick::kPositive);
  }
};

// Imitates each action in proportion to the exponential of its advantage.
class Imitation final : public wick::LossModule {
 public:
  Imitation(const std::shared_ptr<wick::Actor>& actor, const std::shared_ptr<wick::Critic>& critic,
            const ImitationOptions& options = {})
      : actor_(register_module("actor", actor)),
        critic_(register_module("critic", critic)),
        temperature_(register_coefficient("temperature", options.temperature)) {}

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    const auto advantage = wick::per_step(batch, "advantage", "an estimator");
    const auto target = wick::per_step(batch, "value_target", "an estimator");
    const auto weight = (wick::standardize(advantage) / temperature_).exp().clamp_max(20);
    const auto log_prob = actor_->distribution(batch)->log_prob(batch.at("action"));
    return {{"loss_actor", -(weight * log_prob).mean()},
            {"loss_critic", (critic_->value(batch) - target).square().mean()},
            {"mean_weight", weight.mean()}};
  }

 private:
  std::shared_ptr<wick::Actor> actor_;
  std::shared_ptr<wick::Critic> critic_;
  torch::Tensor temperature_;
};

wick::Agent imitation_agent(const ImitationOptions& options, wick::Context& context) {
  const auto actor = context.actor();
  const auto critic = wick::value_critic(context.network({.name = "critic", .outputs = 1}));
  return {.loss = std::make_shared<Imitation>(actor, critic, options),
          .policy = actor,
          .estimator = context.estimator(actor, critic)};
}

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_loss<ImitationOptions>({"imitation", "advantage-weighted imitation"}, imitation_agent);
  if (argc > 1) return wick::main(argc, argv, registry);

  // Without arguments it tests the loss, which needs no config and no trainer.
  wick::Rng rng(1);
  auto actor = wick::categorical_actor(wick::mlp({.in = 4, .out = 2}, rng));
  auto critic = wick::value_critic(wick::mlp({.in = 4, .out = 1}, rng));
  wick::Collector collector(wick::make_envs<wick::CartPole>({.num_envs = 2}), actor, {.steps = 8});
  Imitation loss(actor, critic);
  wick::check_loss(loss, wick::GAE(critic)(collector.collect()));
}
