// Wick's command line with one of each kind of addition, for tests/scripts/test_extending.py.
#include <wick/wick.h>

#include <torch/nn.h>

#include <cstdlib>
#include <iostream>

namespace {

using torch::Tensor;
using wick::Config;
using wick::TensorDict;

struct ImitationOptions {
  double temperature = 1;
  std::optional<int64_t> budget;  // The run ends once it has learnt from this many steps.

  void read(const Config& loss, wick::Context& context) {
    context.coefficient(loss, "temperature", temperature, wick::kPositive);
    loss.read("budget", budget);
  }
};

/// Imitates each action in proportion to the exponential of its advantage.
class Imitation final : public wick::LossModule {
 public:
  Imitation(const std::shared_ptr<wick::Actor>& actor, const std::shared_ptr<wick::Critic>& critic,
            double temperature)
      : actor_(register_module("actor", actor)),
        critic_(register_module("critic", critic)),
        temperature_(register_coefficient("temperature", temperature)) {}

  TensorDict forward(const TensorDict& batch) override {
    const Tensor advantage = wick::per_step(batch, "advantage", "an estimator");
    const Tensor target = wick::per_step(batch, "value_target", "an estimator");
    const Tensor weight = (wick::standardize(advantage) / temperature_).exp().clamp_max(20);
    const Tensor log_prob = actor_->distribution(batch)->log_prob(batch.at("action"));
    return {{"loss_actor", -(weight * log_prob).mean()},
            {"loss_critic", (critic_->value(batch) - target).square().mean()},
            {"mean_weight", weight.mean()}};
  }

  std::vector<wick::ParameterGroup> parameter_groups() const override {
    return {{"actor", actor_->parameters()}, {"critic", critic_->parameters()}};
  }

  void expose(wick::State& state) override {
    LossModule::expose(state);
    state.add("steps_seen", steps_seen);
  }

  int64_t steps_seen = 0;

 private:
  std::shared_ptr<wick::Actor> actor_;
  std::shared_ptr<wick::Critic> critic_;
  Tensor temperature_;
};

wick::Agent imitation_agent(const ImitationOptions& options, wick::Context& context) {
  const auto actor = context.actor();
  const auto critic = wick::value_critic(context.network({"critic", 1}));
  const auto loss = std::make_shared<Imitation>(actor, critic, options.temperature);
  wick::Agent agent{.loss = loss, .policy = actor, .estimator = context.estimator(actor, critic)};
  agent.hooks.after_update = [loss](const TensorDict& batch, const TensorDict& /*terms*/) {
    loss->steps_seen += batch.numel();
  };
  agent.hooks.add_metrics = [loss](wick::Metrics& row) {
    row["steps_seen"] = static_cast<double>(loss->steps_seen);
  };
  agent.hooks.end_early = [loss, options](const wick::Metrics& /*row*/) {
    return options.budget && loss->steps_seen >= *options.budget;
  };
  return agent;
}

struct PlainQOptions {
  double discount = 0.5;
  wick::TargetRule target = {.period = 10};

  void read(const Config& loss) {
    loss.read("discount", discount, wick::kFraction);
    wick::read_target(loss, target);
  }
};

/// Q-learning on nothing but LossModule.
class PlainQ final : public wick::LossModule {
 public:
  PlainQ(const std::shared_ptr<wick::TensorDictModule>& network, const PlainQOptions& options)
      : network_(register_module("value", network)),
        target_(register_target(network, options.target)),
        discount_(options.discount) {}

  TensorDict forward(const TensorDict& batch) override {
    const Tensor target =
        wick::td0_return(wick::per_step(batch, "next.reward", "the collector"),
                         target_->output(batch.nested("next")).amax(-1),
                         wick::per_step(batch, "next.terminated", "the collector"), discount_);
    const Tensor error = wick::select_action(network_->output(batch), batch.at("action")) - target;
    return {{"loss", error.square().mean()}, {"td_error", error.detach().abs()}};
  }

 private:
  std::shared_ptr<wick::TensorDictModule> network_, target_;
  double discount_;
};

wick::Agent plain_q_agent(const PlainQOptions& options, wick::Context& context) {
  context.require_discrete_action();
  const auto network = context.network({"value", context.spec().action.count()});
  const auto actor = wick::q_actor(network);
  return {.loss = std::make_shared<PlainQ>(network, options),
          .policy = actor,
          .explorer = context.epsilon_greedy(actor)};
}

struct CorridorOptions {
  int64_t length = 4;
  double step_cost = 0.125;
  bool exclusive = false;  // Like a simulator of which a process can have only one.

  void read(const Config& env) {
    env.read("length", length, {.low = 2});
    env.read("step_cost", step_cost, wick::kNotNegative);
    env.read("exclusive", exclusive);
  }
};

/// Walk left or right from one of the first two cells; the episode ends at the right-hand end.
class Corridor final : public wick::Env, public wick::Stateful {
 public:
  explicit Corridor(const CorridorOptions& options) : options_(options) {
    static int64_t made = 0;
    TORCH_CHECK_VALUE(++made == 1 || !options.exclusive, "There can be only one corridor.");
  }

  wick::EnvSpec spec() const override {
    return {wick::Spec::bounded({1}, 0.0, 1.0), wick::Spec::categorical(2), 20};
  }
  void reset(const wick::ResetInput& in, wick::EnvOutput& out) override {
    enter(in.rng.index(2), out);
  }
  void step(const wick::StepInput& in, wick::EnvOutput& out) override {
    enter(std::max<int64_t>(cell_ + 2 * in.action.index() - 1, 0), out);
    out.terminated = cell_ == options_.length;
    out.reward = out.terminated ? 1 : -options_.step_cost;
  }
  void expose(wick::State& state) override { state.add("cell", cell_); }

 private:
  void enter(int64_t cell, wick::EnvOutput& out) {
    cell_ = cell;
    out.observe({static_cast<double>(cell) / static_cast<double>(options_.length)});
  }

  CorridorOptions options_;
  int64_t cell_ = 0;
};

/// On tensors: each step pays a prize for naming the sign of a signal, which then flips.
class Signs final : public wick::BatchedEnv {
 public:
  Signs(const wick::EnvBatchOptions& options, double prize)
      : spec_{wick::Spec::bounded({1}, -1.0, 1.0), wick::Spec::categorical(2),
              options.max_episode_steps.value_or(10)},
        prize_(prize),
        signal_(torch::zeros({options.num_envs, 1})),
        steps_(torch::zeros({options.num_envs}, torch::kLong)) {
    for (int64_t i = 0; i < options.num_envs; ++i) rngs_.emplace_back(options.seed, "signs", i);
  }

  const wick::EnvSpec& spec() const override { return spec_; }
  int64_t size() const override { return signal_.size(0); }

  TensorDict reset(const Tensor& mask) override {
    for (int64_t i = 0; i < size(); ++i) {
      if (!mask[i].item<bool>()) continue;
      const double draw = rngs_[i].uniform(-0.5, 0.5);
      signal_[i].fill_(draw + std::copysign(0.5, draw));
    }
    steps_.masked_fill_(mask, 0);
    return observation();
  }

  TensorDict step(const Tensor& action) override {
    const Tensor right = (action == 1) == (signal_.squeeze(-1) > 0);
    signal_.neg_();
    steps_ += 1;
    TensorDict result = observation();
    result.set("reward", right.to(torch::kFloat) * prize_);
    result.set("terminated", torch::zeros_like(right));
    result.set("truncated", steps_ == spec_.max_episode_steps);
    return result;
  }

  bool can_save_state() const override { return true; }
  void expose(wick::State& state) override {
    state.add("signal", signal_);
    state.add("steps", steps_);
    for (int64_t i = 0; i < size(); ++i) state.add("rng" + std::to_string(i), rngs_[i]);
  }

 private:
  TensorDict observation() const {
    TensorDict result({}, {size()});
    result.set("observation", signal_);
    return result;
  }

  wick::EnvSpec spec_;
  double prize_;
  Tensor signal_, steps_;
  std::vector<wick::Rng> rngs_;
};

wick::EnvBatchFactory read_signs(const Config& env) {
  double prize = 1;
  env.read("prize", prize, wick::kPositive);
  return [prize](const wick::EnvBatchOptions& options) {
    return std::make_shared<Signs>(options, prize);
  };
}

struct StackOptions {
  int64_t width = 16;
  double dropout = 0;

  void read(const Config& network) {
    network.read("width", width);
    network.read("dropout", dropout, wick::kUnderOne);
  }
};

wick::Network torch_stack(const StackOptions& options, const wick::NetworkRequest& request) {
  namespace nn = torch::nn;
  return nn::Sequential(nn::Linear(request.layers.in, options.width), nn::Tanh(),
                        nn::Dropout(options.dropout),
                        nn::Linear(options.width, request.layers.out));
}

/// No export can write its sort.
wick::Network sorting_stack(const StackOptions& /*options*/, const wick::NetworkRequest& request) {
  namespace nn = torch::nn;
  const auto sorted = [](const torch::Tensor& x) { return std::get<0>(x.sort(-1)); };
  return nn::Sequential(nn::Linear(request.layers.in, 4), nn::Functional(sorted),
                        nn::Linear(4, request.layers.out));
}

void add_duplicate(wick::Registry& registry, std::string_view kind) {
  if (kind == "loss") registry.add_loss<PlainQOptions>({"DQN"}, plain_q_agent);
  if (kind == "environment") registry.add_env("Corridor", "", read_signs);
  if (kind == "network") registry.add_network<StackOptions>("mlp", "", torch_stack);
}

}  // namespace

int main(int argc, char** argv) {
  wick::Registry registry;
  registry.add_loss<ImitationOptions>(
      {"imitation", "advantage-weighted imitation", wick::Loop::kOnPolicy, 2}, imitation_agent);
  registry.add_loss<PlainQOptions>({"plain_q", "bare Q-learning", wick::Loop::kOffPolicy},
                                   plain_q_agent);
  registry.add_env<Corridor, CorridorOptions>("Corridor", "walk to the right-hand end");
  registry.add_env("Signs", "name the sign of a signal", read_signs);
  registry.add_network<StackOptions>("torch_stack", "LibTorch's own layers", torch_stack);
  registry.add_network<StackOptions>("sorting_stack", "layers around a sort", sorting_stack);
  try {
    if (const char* kind = std::getenv("EXTENDED_WICK_DUPLICATE")) add_duplicate(registry, kind);
  } catch (const c10::ValueError& error) {
    std::cerr << error.msg() << '\n';
    return 1;
  }
  return wick::main(argc, argv, registry);
}
