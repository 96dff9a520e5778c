// Wick's command line with parts as a user would write them: PPO, DQN and SAC in plain LibTorch
// operators, with `forward` alone, and a Pendulum with two named observations. Each does the same
// mathematics as its built-in twin does on W1, W4 or W2.
#include <wick/wick.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace {

using std::numbers::pi;
constexpr double kHalfLogTwoPi = 0.9189385332046727;

torch::Tensor td_target(const wick::TensorDict& batch, double gamma,
                        const torch::Tensor& next_value) {
  const auto continues = 1 - batch.at("next.terminated").squeeze(-1).to(torch::kFloat);
  return batch.at("next.reward").squeeze(-1) + gamma * continues * next_value;
}

struct PPOOptions {
  double clip_epsilon = 0.2;
  double critic_coeff = 0.5;

  void read(const wick::Config& loss) {
    loss.read("clip_epsilon", clip_epsilon, wick::kFraction);
    loss.read("critic_coeff", critic_coeff, wick::kNotNegative);
  }
};

/// Clipped PPO for a normal policy, with normalised advantages and no entropy bonus.
class PlainPPO final : public wick::LossModule {
 public:
  PlainPPO(std::shared_ptr<wick::NormalActor> actor, std::shared_ptr<wick::Critic> critic,
           const PPOOptions& options)
      : actor_(register_module("actor", std::move(actor))),
        critic_(register_module("critic", std::move(critic))),
        options_(options) {}

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    const auto log_ratio = log_prob(batch) - batch.at("action_log_prob");
    const auto ratio = log_ratio.exp();
    const auto clipped = ratio.clamp(1 - options_.clip_epsilon, 1 + options_.clip_epsilon);
    const auto raw = batch.at("advantage").squeeze(-1);
    const auto advantage = (raw - raw.mean()) / (raw.std() + 1e-8);
    const auto target = batch.at("value_target").squeeze(-1);
    const auto error = critic_->network()->output(batch).squeeze(-1) - target;

    const auto r = ratio.detach();
    return {{"loss_objective", -torch::min(ratio * advantage, clipped * advantage).mean()},
            {"loss_critic", options_.critic_coeff * error.pow(2).mean()},
            {"kl_approx", -log_ratio.detach().mean()},
            {"clip_fraction", ((r - 1).abs() > options_.clip_epsilon).to(torch::kFloat).mean()},
            {"ESS", r.mean().pow(2) / r.pow(2).mean()},
            {"max_ratio", r.max()},
            {"mean_ratio", r.mean()},
            {"explained_variance", 1 - error.detach().var() / (target.var() + 1e-7)}};
  }

 private:
  /// The network and `log_std` are in units in which the action's range is -1 to 1.
  torch::Tensor log_prob(const wick::TensorDict& batch) const {
    const auto& bounds = actor_->bounds();
    const auto radius = (bounds.high - bounds.low) / 2;
    const auto mean = bounds.low + radius * (actor_->network()->output(batch) + 1);
    const auto scale = radius * actor_->log_std().exp();
    const auto z = (batch.at("action") - mean) / scale;
    return (-0.5 * z.pow(2) - scale.log() - kHalfLogTwoPi).sum(-1);
  }

  std::shared_ptr<wick::NormalActor> actor_;
  std::shared_ptr<wick::Critic> critic_;
  PPOOptions options_;
};

wick::Agent ppo_agent(const PPOOptions& options, wick::Context& context) {
  context.require_continuous_action();
  context.default_network({.activation = wick::Activation::kTanh, .init = wick::Init::kOrthogonal});
  const auto actor = std::dynamic_pointer_cast<wick::NormalActor>(context.actor());
  if (!actor) context.root().section("policy").fail("distribution", "must be normal here.");
  const auto critic = wick::value_critic(context.network({"critic", 1}));
  return {.loss = std::make_shared<PlainPPO>(actor, critic, options),
          .policy = actor,
          .estimator = context.estimator(actor, critic)};
}

struct DQNOptions {
  double gamma = 0.99;
  wick::TargetRule target = {.tau = 1, .period = 50};

  void read(const wick::Config& loss) {
    loss.read("gamma", gamma, wick::kFraction);
    wick::read_target(loss, target);
  }
};

class PlainDQN final : public wick::LossModule {
 public:
  PlainDQN(std::shared_ptr<wick::TensorDictModule> network, const DQNOptions& options)
      : network_(register_module("value", std::move(network))),
        target_(register_target(network_, options.target)),
        gamma_(options.gamma) {}

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    torch::Tensor target;
    {
      const torch::NoGradGuard no_grad;
      target = td_target(batch, gamma_, std::get<0>(target_->output(batch.nested("next")).max(-1)));
    }
    const auto value =
        network_->output(batch).gather(-1, batch.at("action").unsqueeze(-1)).squeeze(-1);
    return {{"loss", torch::mse_loss(value, target)},
            {"td_error", (value.detach() - target).pow(2)}};
  }

 private:
  std::shared_ptr<wick::TensorDictModule> network_, target_;
  double gamma_;
};

wick::Agent dqn_agent(const DQNOptions& options, wick::Context& context) {
  context.require_discrete_action();
  context.default_network({.activation = wick::Activation::kRelu});
  const auto actor = wick::q_actor(context.network({"value", context.spec().action.count()}));
  return {.loss = std::make_shared<PlainDQN>(actor->network(), options),
          .policy = actor,
          .explorer = context.epsilon_greedy(actor)};
}

struct SACOptions {
  double gamma = 0.99;
  double alpha_init = 0.5;
  wick::TargetRule target = {.tau = 0.005};

  void read(const wick::Config& loss) {
    loss.read("gamma", gamma, wick::kFraction);
    loss.read("alpha_init", alpha_init, wick::kPositive);
    wick::read_target(loss, target);
  }
};

/// SAC with twin critics and a learnt temperature.
class PlainSAC final : public wick::LossModule {
 public:
  using Twins = std::array<std::shared_ptr<wick::TensorDictModule>, 2>;

  PlainSAC(std::shared_ptr<wick::TanhNormalActor> actor, const Twins& critics,
           const SACOptions& options)
      : actor_(register_module("actor", std::move(actor))),
        critics_{register_module("qvalue0", critics[0]), register_module("qvalue1", critics[1])},
        targets_{register_target(critics[0], options.target),
                 register_target(critics[1], options.target)},
        log_alpha_(register_parameter("log_alpha", torch::full({}, std::log(options.alpha_init)))),
        gamma_(options.gamma) {}

  wick::TensorDict forward(const wick::TensorDict& batch) override {
    const auto alpha = log_alpha_.detach().exp();
    const auto& stored = batch.at("action");
    torch::Tensor target;
    {
      const torch::NoGradGuard no_grad;
      const wick::TensorDict next = batch.nested("next");
      const auto [action, log_prob] = sample(next, noise(batch, "next_action", stored));
      target = td_target(batch, gamma_, lowest(targets_, next, action) - alpha * log_prob);
    }
    const auto first = critics_[0]->output(batch).squeeze(-1) - target;
    const auto second = critics_[1]->output(batch).squeeze(-1) - target;

    const auto [action, log_prob] = sample(batch, noise(batch, "action", stored));
    const wick::FreezeScope freeze_first(critics_[0]->parameters());
    const wick::FreezeScope freeze_second(critics_[1]->parameters());
    return {{"loss_actor", (alpha * log_prob - lowest(critics_, batch, action)).mean()},
            {"loss_qvalue", (first.pow(2) + second.pow(2)).mean()},
            {"loss_alpha", -(log_alpha_ * (log_prob.detach() - stored.size(-1))).mean()},
            {"alpha", alpha},
            {"entropy", -log_prob.detach().mean()},
            {"td_error", torch::max(first.detach().abs(), second.detach().abs())}};
  }

 private:
  /// An action, and its log-probability in units in which its range is -1 to 1.
  std::pair<torch::Tensor, torch::Tensor> sample(const wick::TensorDict& step,
                                                 const torch::Tensor& z) const {
    const auto halves = actor_->network()->output(step).chunk(2, -1);
    const auto scale = torch::softplus(halves[1] + actor_->shift()) + actor_->options().min_std;
    const auto u = halves[0] + scale * z;
    const auto log_slope = 2 * (std::numbers::ln2 - u - torch::softplus(-2 * u));
    const auto& bounds = actor_->bounds();
    return {bounds.low + (bounds.high - bounds.low) / 2 * (u.tanh() + 1),
            (-0.5 * z.pow(2) - scale.log() - kHalfLogTwoPi - log_slope).sum(-1)};
  }

  static torch::Tensor lowest(const Twins& twins, wick::TensorDict step,
                              const torch::Tensor& action) {
    step.set("action", action);
    return torch::min(twins[0]->output(step), twins[1]->output(step)).squeeze(-1);
  }

  std::shared_ptr<wick::TanhNormalActor> actor_;
  Twins critics_, targets_;
  torch::Tensor log_alpha_;
  double gamma_;
};

wick::Agent sac_agent(const SACOptions& options, wick::Context& context) {
  context.require_continuous_action();
  context.default_network({.activation = wick::Activation::kRelu});
  const wick::Spec& action = context.spec().action;
  const auto actor =
      wick::tanh_normal_actor(context.network({"actor", 2 * action.numel()}), action);
  PlainSAC::Twins critics;
  for (auto& critic : critics)
    critic = context.network({.name = "qvalue", .outputs = 1, .reads_action = true});
  return {.loss = std::make_shared<PlainSAC>(actor, critics, options), .policy = actor};
}

/// Pendulum-v1, observed as "direction" (cos θ, sin θ) and "spin".
class NamedPendulum final : public wick::Env {
 public:
  wick::EnvSpec spec() const override {
    return {{{"direction", wick::Spec::bounded({2}, -1, 1)},
             {"spin", wick::Spec::bounded({1}, -kMaxSpin, kMaxSpin)}},
            wick::Spec::bounded({1}, -kMaxTorque, kMaxTorque),
            200};
  }

  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    angle_ = in.rng.uniform(-pi, pi);
    spin_ = in.rng.uniform(-1, 1);
    observe(out);
  }

  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    const double torque = std::clamp<double>(in.action.values()[0], -kMaxTorque, kMaxTorque);
    const double tilt = angle_ - 2 * pi * std::floor(angle_ / (2 * pi) + 0.5);
    out.reward = -(tilt * tilt + 0.1 * spin_ * spin_ + 0.001 * torque * torque);
    spin_ += kTimeStep * (1.5 * kGravity * std::sin(angle_) + 3 * torque);
    spin_ = std::clamp(spin_, -kMaxSpin, kMaxSpin);
    angle_ += kTimeStep * spin_;
    observe(out);
  }

 private:
  static constexpr double kMaxSpin = 8, kMaxTorque = 2, kGravity = 10, kTimeStep = 0.05;

  void observe(wick::EnvOutput& out) const {
    const std::span<float> direction = out.observation(direction_key_);
    direction[0] = static_cast<float>(std::cos(angle_));
    direction[1] = static_cast<float>(std::sin(angle_));
    out.observation(spin_key_)[0] = static_cast<float>(spin_);
  }

  wick::Key direction_key_ = "direction", spin_key_ = "spin";
  double angle_ = 0, spin_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_env<NamedPendulum>("NamedPendulum", "Pendulum-v1 with two named observations");
  registry.add_loss<PPOOptions>({"plain_ppo", "PPO in plain operators; continuous actions"},
                                ppo_agent);
  registry.add_loss<DQNOptions>(
      {"plain_dqn", "DQN in plain operators; discrete actions", wick::Loop::kOffPolicy}, dqn_agent);
  registry.add_loss<SACOptions>(
      {"plain_sac", "SAC in plain operators; continuous actions", wick::Loop::kOffPolicy},
      sac_agent);
  return wick::main(argc, argv, registry);
}
