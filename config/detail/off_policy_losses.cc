// From a config to an agent, for the losses that learn from replay.
#include <wick/config/detail/built_in.h>
#include <wick/modules/exploration.h>
#include <wick/objectives/dqn.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>

namespace wick::detail {
namespace {

template <class Options>
bool has_targets(const Options& options) {
  bool delays = true;
  if constexpr (requires { options.delay_value; }) delays = options.delay_value;
  if constexpr (requires { options.delay_qvalue; }) delays = options.delay_qvalue;
  if constexpr (requires { options.delay_actor; }) delays = delays || options.delay_actor;
  return delays;
}

template <class Options>
void read_td_options(const Config& loss, Context& context, Options& options) {
  context.default_network({.activation = Activation::kRelu});
  loss.read("gamma", options.gamma, kFraction);
  if constexpr (requires { options.loss_function; })
    loss.choose("loss_function", options.loss_function, kDistances);
  if constexpr (requires { options.double_dqn; }) loss.read("double_dqn", options.double_dqn);
  if constexpr (requires { options.delay_actor; }) loss.read("delay_actor", options.delay_actor);
  if constexpr (requires { options.delay_value; }) loss.read("delay_value", options.delay_value);
  if constexpr (requires { options.delay_qvalue; }) loss.read("delay_qvalue", options.delay_qvalue);
  // The resolved config shows only what has an effect, or what the user wrote.
  const Config targets = has_targets(options) ? loss : context.root().overrides("loss");
  if constexpr (requires { options.policy_delay; }) {
    TargetRule rule = options.target.with_delay(options.policy_delay);
    read_target(targets, rule);
    options.target = {.tau = rule.tau, .period = rule.period};
  } else {
    read_target(targets, options.target);
  }
  loss.read("normalize_weights", options.normalize_weights);
  if (has_targets(options)) return;
  for (const char* key : {"tau", "period"})
    loss.section("target").note_unused(key, "without a target network");
  if constexpr (requires { options.double_dqn; }) {
    if (options.double_dqn) loss.note_unused("double_dqn", "without a target network");
  }
}

int64_t read_ensemble_size(const Config& loss) {
  int64_t count = 2;
  loss.read("num_qvalue_nets", count, {.low = 1, .high = 256});
  return count;
}

Critics read_critics(Context& context, int64_t count) {
  Critics critics;
  while (std::ssize(critics) < count) {
    critics.push_back(
        q_critic(context.network({.name = "qvalue", .outputs = 1, .reads_action = true})));
  }
  return critics;
}

bool is_one_hot(const Context& context) {
  return context.spec().action.kind() == Spec::Kind::kOneHot;
}

int64_t start_of(const Context& context) { return context.spec().action.start(); }

/// The network of a Q-value actor, with `each` numbers for every action, and how it explores.
class QRecipe {
 public:
  QRecipe(Context& context, int64_t each) : context_(context) {
    const Config network = context.root().section("network");
    Role role{.name = "value", .outputs = each * context.spec().action.count()};
    bool dueling = false;
    network.read("dueling", dueling);
    network.read("noisy_sigma", role.noisy_sigma, kNotNegative);
    noisy_ = role.noisy_sigma > 0;
    network_ = dueling ? context.dueling_network(role, each) : context.network(role);
  }
  const std::shared_ptr<TensorDictModule>& network() const { return network_; }

  Agent agent(std::shared_ptr<LossModule> loss, const std::shared_ptr<Policy>& actor) const {
    const std::shared_ptr<Policy> explorer =
        noisy_ ? std::make_shared<NoisyExploration>(actor) : actor;
    return {
        .loss = std::move(loss), .policy = actor, .explorer = context_.epsilon_greedy(explorer)};
  }

 private:
  Context& context_;
  std::shared_ptr<TensorDictModule> network_;
  bool noisy_;
};

Agent dqn_agent(const Config& loss, Context& context) {
  context.require_discrete_action();
  DQNOptions options;
  read_td_options(loss, context, options);
  const QRecipe recipe(context, 1);
  const auto actor =
      q_actor(recipe.network(), {.one_hot = is_one_hot(context), .start = start_of(context)});
  return recipe.agent(std::make_shared<DQNLoss>(actor, options), actor);
}

Agent distributional_dqn_agent(const Config& loss, Context& context) {
  context.require_discrete_action();
  DistributionalDQNOptions options;
  read_td_options(loss, context, options);
  DistributionalQValueActorOptions head{.one_hot = is_one_hot(context), .start = start_of(context)};
  loss.read("atoms", head.atoms, {.low = 2, .high = 10'000});
  loss.read("v_min", head.v_min);
  loss.read("v_max", head.v_max);
  if (head.v_min >= head.v_max) {
    loss.fail(loss.has("v_min") ? "v_min" : "v_max",
              c10::str("v_min must be below v_max, found ", head.v_min, " and ", head.v_max,
                       ". Set them to the lowest and highest discounted return."));
  }
  const QRecipe recipe(context, head.atoms);
  const auto actor = distributional_q_actor(recipe.network(), head);
  return recipe.agent(std::make_shared<DistributionalDQNLoss>(actor, options), actor);
}

Agent quantile_dqn_agent(const Config& loss, Context& context) {
  context.require_discrete_action();
  QuantileDQNOptions options;
  read_td_options(loss, context, options);
  QuantileQValueActorOptions head{.one_hot = is_one_hot(context), .start = start_of(context)};
  loss.read("quantiles", head.quantiles, {.low = 1, .high = 1'000});
  loss.read("kappa", options.kappa, kPositive);
  const QRecipe recipe(context, head.quantiles);
  const auto actor = quantile_q_actor(recipe.network(), head);
  return recipe.agent(std::make_shared<QuantileDQNLoss>(actor, options), actor);
}

template <class Options>
void read_temperature(const Config& loss, Context& context, Options& options) {
  read_td_options(loss, context, options);
  loss.read("alpha_init", options.alpha_init, kPositive);
  loss.read("fixed_alpha", options.fixed_alpha);
  if (loss.has_value("target_entropy")) {
    context.coefficient(loss, "target_entropy", options.target_entropy.emplace(), {});
  } else {
    loss.read("target_entropy", options.target_entropy);
  }
  if (options.fixed_alpha) loss.note_unused("target_entropy", "with fixed_alpha");
}

/// α grows without end while the entropy stays under its target.
template <class Options>
void note_unreachable_entropy(const Config& loss, const Options& options, double highest) {
  if (options.fixed_alpha || options.target_entropy.value_or(-INFINITY) < highest) return;
  loss.note("target_entropy", c10::str("is out of reach, so alpha will grow without end: no policy "
                                       "over this action has an entropy above ",
                                       highest));
}

std::shared_ptr<Actor> read_squashed_actor(Context& context) {
  const Spec& action = context.spec().action;
  const Config policy = context.root().section("policy");
  TanhNormalActorOptions options;
  policy.read("min_std", options.min_std, kNotNegative);
  policy.read("initial_std", options.initial_std, {.low = options.min_std, .open_low = true});
  return tanh_normal_actor(context.network({"actor", 2 * action.numel()}), action, options);
}

Agent sac_agent(const Config& loss, Context& context) {
  context.require_continuous_action();
  SACOptions options{.units = units_of(loss)};
  read_temperature(loss, context, options);
  double uniform_entropy = 0;
  const Spec& action = context.spec().action;
  for (size_t i = 0; i < action.low().size(); ++i) {
    if (action.high()[i] > action.low()[i])
      uniform_entropy += std::log(action.high()[i] - action.low()[i]);
  }
  note_unreachable_entropy(loss, options, uniform_entropy);
  const auto actor = read_squashed_actor(context);
  return {
      std::make_shared<SACLoss>(actor, read_critics(context, read_ensemble_size(loss)), options),
      actor};
}

Agent discrete_sac_agent(const Config& loss, Context& context) {
  context.require_discrete_action();
  DiscreteSACOptions options{.target_follows_mask = loss.edition() > 1};
  read_temperature(loss, context, options);
  const bool weighs = !options.fixed_alpha &&
                      (!options.target_entropy || context.spec().observation.find("action_mask"));
  (weighs ? loss : context.root().overrides("loss"))
      .read("target_entropy_weight", options.target_entropy_weight, kFraction);
  const Spec& action = context.spec().action;
  if (options.fixed_alpha) {
    loss.note_unused("target_entropy_weight", "with fixed_alpha");
  } else if (!weighs) {
    loss.note_unused("target_entropy_weight",
                     "beside target_entropy, unless there is an action mask");
  }
  note_unreachable_entropy(loss, options, std::log(action.count()));
  const auto actor =
      categorical_actor(context.network({"actor", action.count()}),
                        {.one_hot = is_one_hot(context), .start = start_of(context)});
  std::vector<std::shared_ptr<QValueActor>> critics(read_ensemble_size(loss));
  for (auto& critic : critics) critic = q_actor(context.network({"qvalue", action.count()}));
  return {std::make_shared<DiscreteSACLoss>(actor, critics, action, options), actor};
}

/// `make` builds the loss from the actor.
template <class Make>
Agent deterministic_agent(Context& context, Make make) {
  const Spec& action = context.spec().action;
  const auto actor = deterministic_actor(context.network({"actor", action.numel()}), action);
  Agent agent{make(actor), actor};
  const Config section = context.root().section("exploration");
  if (section.pick("name", {"gaussian", "ornstein_uhlenbeck"}, 0) == 0) {
    const Schedule sigma = read_curve(section, "sigma", std::nullopt, 0.1, context, kNotNegative);
    agent.explorer = std::make_shared<GaussianNoise>(actor, action, GaussianNoiseOptions{sigma});
  } else {
    OrnsteinUhlenbeckOptions options{
        .sigma = read_curve(section, "sigma", std::nullopt, 0.2, context, kNotNegative),
        .num_envs = context.num_envs()};
    section.read("theta", options.theta, {.low = 0, .high = 1, .open_low = true});
    agent.explorer = std::make_shared<OrnsteinUhlenbeckNoise>(actor, action, options);
  }
  return agent;
}

template <class Options>
Options read_td3_options(const Config& loss, Context& context) {
  context.require_continuous_action();
  Options options;
  loss.read("policy_delay", options.policy_delay);
  read_td_options(loss, context, options);
  context.coefficient(loss, "policy_noise", options.policy_noise, kNotNegative);
  context.coefficient(loss, "noise_clip", options.noise_clip, kNotNegative);
  return options;
}

Agent td3_agent(const Config& loss, Context& context) {
  const auto options = read_td3_options<TD3Options>(loss, context);
  return deterministic_agent(context, [&](const auto& actor) {
    return std::make_shared<TD3Loss>(actor, read_critics(context, read_ensemble_size(loss)),
                                     options);
  });
}

Agent td3_bc_agent(const Config& loss, Context& context) {
  auto options = read_td3_options<TD3BCOptions>(loss, context);
  options.units = units_of(loss);
  context.coefficient(loss, "alpha", options.alpha, kNotNegative);
  return deterministic_agent(context, [&](const auto& actor) {
    return std::make_shared<TD3BCLoss>(actor, read_critics(context, read_ensemble_size(loss)),
                                       options);
  });
}

Agent ddpg_agent(const Config& loss, Context& context) {
  context.require_continuous_action();
  DDPGOptions options;
  read_td_options(loss, context, options);
  return deterministic_agent(context, [&](const auto& actor) {
    return std::make_shared<DDPGLoss>(actor, read_critics(context, 1)[0], options);
  });
}

Agent iql_agent(const Config& loss, Context& context) {
  context.require_continuous_action();
  IQLOptions options;
  read_td_options(loss, context, options);
  context.coefficient(loss, "temperature", options.temperature, kNotNegative);
  context.coefficient(loss, "expectile", options.expectile,
                      {.low = 0, .high = 1, .open_low = true, .open_high = true});
  const auto actor = read_squashed_actor(context);
  const Critics critics = read_critics(context, read_ensemble_size(loss));
  return {std::make_shared<IQLLoss>(actor, critics, value_critic(context.network({"value", 1})),
                                    options),
          actor};
}

}  // namespace

void add_off_policy_losses(Registry& registry) {
  const auto add = [&](const char* name, const char* summary, LossFactory build) {
    registry.add_loss({name, summary, Loop::kOffPolicy}, std::move(build));
  };
  add("dqn", "deep Q-learning; discrete actions", dqn_agent);
  add("distributional_dqn", "C51, and Rainbow by configuration; discrete actions",
      distributional_dqn_agent);
  add("quantile_dqn", "QR-DQN; discrete actions", quantile_dqn_agent);
  add("discrete_sac", "soft actor-critic; discrete actions", discrete_sac_agent);
  add("sac", "soft actor-critic; bounded continuous actions", sac_agent);
  add("td3", "twin delayed DDPG; bounded continuous actions", td3_agent);
  add("ddpg", "deterministic policy gradient; bounded continuous actions", ddpg_agent);
  add("td3_bc", "TD3 with behaviour cloning; bounded continuous actions", td3_bc_agent);
  add("iql", "implicit Q-learning; bounded continuous actions", iql_agent);
}

}  // namespace wick::detail
