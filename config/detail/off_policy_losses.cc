// From a config to an agent, for the losses that learn from replay.
#include <wick/config/detail/built_in.h>
#include <wick/modules/detail/action_range.h>
#include <wick/objectives/awac.h>
#include <wick/objectives/cql.h>
#include <wick/objectives/crossq.h>
#include <wick/objectives/dqn.h>
#include <wick/objectives/iql.h>
#include <wick/objectives/redq.h>
#include <wick/objectives/sac.h>
#include <wick/objectives/td3.h>
#include <wick/objectives/tqc.h>

#include <cmath>

namespace wick::detail {
namespace {

Config loss_section(const Context& context) { return context.root().section("loss"); }

template <class Loss, class Options, class QActor>
Agent q_learning_agent(const Options& options, const std::shared_ptr<QActor>& actor,
                       Context& context) {
  if (options.double_dqn && !options.delay_value)
    loss_section(context).note_unused("double_dqn", "without a target network");
  return {.loss = std::make_shared<Loss>(actor, options),
          .policy = actor,
          .explorer = context.q_explorer(actor)};
}

Agent dqn_agent(const DQNOptions& options, Context& context) {
  const auto actor = q_actor(context.q_network(), for_action<QValueActorOptions>(context));
  return q_learning_agent<DQNLoss>(options, actor, context);
}

Agent distributional_dqn_agent(const DistributionalDQNOptions& options,
                               const DistributionalQValueActorOptions& head, Context& context) {
  if (head.v_min >= head.v_max) {
    const Config loss = loss_section(context);
    loss.fail(loss.has("v_min") ? "v_min" : "v_max",
              c10::str("v_min must be below v_max, found ", head.v_min, " and ", head.v_max,
                       ". Set them to the lowest and highest discounted return."));
  }
  const auto actor =
      distributional_q_actor(context.q_network(head.atoms), for_action(context, head));
  return q_learning_agent<DistributionalDQNLoss>(options, actor, context);
}

Agent quantile_dqn_agent(const QuantileDQNOptions& options, const QuantileQValueActorOptions& head,
                         Context& context) {
  const auto actor = quantile_q_actor(context.q_network(head.quantiles), for_action(context, head));
  return q_learning_agent<QuantileDQNLoss>(options, actor, context);
}

/// α grows without end while the entropy stays under its target.
template <class Options>
void note_target_entropy(const Config& loss, const Options& options, double highest) {
  if (options.fixed_alpha) return loss.note_unused("target_entropy", "with fixed_alpha");
  if (options.target_entropy.value_or(-INFINITY) < highest) return;
  loss.note("target_entropy", c10::str("is out of reach, so alpha will grow without end: no policy "
                                       "over this action has an entropy above ",
                                       highest));
}

/// For SAC and its relatives, whose critics each give so many `outputs`.
template <class Loss, class Options>
Agent soft_agent(Options options, int64_t critics, int64_t outputs, Context& context) {
  const auto actor = context.squashed_actor();
  note_target_entropy(loss_section(context), options, uniform_entropy(context.spec().action));
  options.units = context.units();
  return {std::make_shared<Loss>(actor, context.q_critics(critics, outputs), options), actor};
}

bool critics_have(const Context& context, const std::function<bool(const Module&)>& test) {
  return std::ranges::any_of(context.networks(), [&](const auto& built) {
    return built.first.name == "qvalue" && !find_modules(*built.second, test).empty();
  });
}

/// For the offline losses that collect unless they are told not to.
void note_if_online(Context& context) {
  const Config replay = context.root().section("replay");
  if (context.default_loop().offline || context.root().section("trainer").has("offline") ||
      replay.has_value("share") || !replay.has_value("from"))
    return;
  replay.note("from",
              "is joined by new steps. To learn from it alone, set trainer.offline to true");
}

Agent sac_agent(const SACOptions& options, EnsembleSize size, Context& context) {
  Agent agent = soft_agent<SACLoss>(options, size.num_qvalue_nets, 1, context);
  const auto drops = [](const Module& part) {
    const auto* layers = dynamic_cast<const MLP*>(&part);
    return layers && layers->dropout() > 0;
  };
  if (options.target_dropout && !critics_have(context, drops))
    loss_section(context).note_unused("target_dropout", "without network.qvalue.dropout");
  return agent;
}

struct QuantileKeys {
  int64_t quantiles = 25;

  Fields fields() {
    return {{"quantiles", quantiles, {.low = 1, .high = 1000}, "The outputs of each Q-network."}};
  }
};

Agent tqc_agent(const TQCOptions& options, EnsembleSize size, QuantileKeys head, Context& context) {
  if (options.top_quantiles_to_drop_per_net >= head.quantiles) {
    loss_section(context).fail(
        "top_quantiles_to_drop_per_net",
        c10::str("must be below quantiles, which is ", head.quantiles, ", or none would be left."));
  }
  return soft_agent<TQCLoss>(options, size.num_qvalue_nets, head.quantiles, context);
}

Agent crossq_agent(const CrossQOptions& options, EnsembleSize size, Context& context) {
  context.default_network({.activation = Activation::kRelu}, "renorm_mlp");
  Agent agent = soft_agent<CrossQLoss>(options, size.num_qvalue_nets, 1, context);
  const auto normalizes = [](const Module& part) {
    return !part.batch_statistics().empty() || dynamic_cast<const NormLayer*>(&part) ||
           !is_built_in(part);
  };
  if (!critics_have(context, normalizes)) {
    loss_section(context).note("name",
                               "has critics with no batch norm, which keeps it stable without "
                               "targets. Use the network renorm_mlp");
  }
  return agent;
}

struct LargeEnsembleSize : EnsembleSize {
  LargeEnsembleSize() : EnsembleSize{10} {}
};

Agent redq_agent(const REDQOptions& options, LargeEnsembleSize size, Context& context) {
  return soft_agent<REDQLoss>(options, size.num_qvalue_nets, 1, context);
}

Agent cql_agent(const CQLOptions& options, EnsembleSize size, Context& context) {
  context.default_loop().offline = true;
  return soft_agent<CQLLoss>(options, size.num_qvalue_nets, 1, context);
}

Agent discrete_cql_agent(const DiscreteCQLOptions& options, Context& context) {
  context.default_loop().offline = true;
  const auto actor = q_actor(context.q_network(), for_action<QValueActorOptions>(context));
  return {.loss = std::make_shared<DiscreteCQLLoss>(actor, options),
          .policy = actor,
          .explorer = context.q_explorer(actor)};
}

/// Networks that value every discrete action at once.
std::vector<std::shared_ptr<QValueActor>> discrete_critics(EnsembleSize size, Context& context) {
  std::vector<std::shared_ptr<QValueActor>> critics(size.num_qvalue_nets);
  for (auto& critic : critics)
    critic = q_actor(context.network({"qvalue", context.spec().action.count()}));
  return critics;
}

Agent discrete_sac_agent(DiscreteSACOptions options, EnsembleSize size, Context& context) {
  const auto head = for_action<CategoricalActorOptions>(context);
  const Spec& action = context.spec().action;
  const Config loss = loss_section(context);
  note_target_entropy(loss, options, std::log(action.count()));
  const bool sets_weight =
      options.target_entropy_weight != DiscreteSACOptions().target_entropy_weight;
  if (sets_weight && !options.fixed_alpha && options.target_entropy &&
      !context.spec().observation.find("action_mask")) {
    loss.note_unused("target_entropy_weight",
                     "beside target_entropy, unless there is an action mask");
  }
  options.target_follows_mask = loss.edition() > 1;

  const auto actor = categorical_actor(context.network({"actor", action.count()}), head);
  return {
      std::make_shared<DiscreteSACLoss>(actor, discrete_critics(size, context), action, options),
      actor};
}

std::shared_ptr<DeterministicActor> read_deterministic_actor(Context& context) {
  context.require_continuous_action();
  const Spec& action = context.spec().action;
  return deterministic_actor(context.network({"actor", action.numel()}), action);
}

template <class Loss, class Options>
Agent twin_delayed_agent(const Options& options, EnsembleSize size, Context& context) {
  const auto actor = read_deterministic_actor(context);
  // So that the resolved config has the period that follows from policy_delay.
  TD3TargetRule rule{options.target.tau, options.target.period.value_or(options.policy_delay)};
  if (options.delay_actor || options.delay_qvalue)
    loss_section(context).section("target").read(rule.fields());
  return {.loss = std::make_shared<Loss>(actor, context.q_critics(size.num_qvalue_nets), options),
          .policy = actor,
          .explorer = context.action_noise(actor)};
}

Agent td3_bc_agent(TD3BCOptions options, EnsembleSize size, Context& context) {
  note_if_online(context);
  options.units = context.units();
  return twin_delayed_agent<TD3BCLoss>(options, size, context);
}

Agent ddpg_agent(const DDPGOptions& options, Context& context) {
  const auto actor = read_deterministic_actor(context);
  return {.loss = std::make_shared<DDPGLoss>(actor, context.q_critics(1)[0], options),
          .policy = actor,
          .explorer = context.action_noise(actor)};
}

Agent iql_agent(const IQLOptions& options, EnsembleSize size, Context& context) {
  note_if_online(context);
  const auto actor = context.squashed_actor();
  const Critics critics = context.q_critics(size.num_qvalue_nets);
  const auto value = value_critic(context.network({"value", 1}));
  return {std::make_shared<IQLLoss>(actor, critics, value, options), actor};
}

Agent discrete_iql_agent(const IQLOptions& options, EnsembleSize size, Context& context) {
  context.default_loop().offline = true;
  const auto head = for_action<CategoricalActorOptions>(context);
  const auto actor =
      categorical_actor(context.network({"actor", context.spec().action.count()}), head);
  const auto critics = discrete_critics(size, context);
  const auto value = value_critic(context.network({"value", 1}));
  return {std::make_shared<DiscreteIQLLoss>(actor, critics, value, options), actor};
}

Agent awac_agent(const AWACOptions& options, EnsembleSize size, Context& context) {
  const auto actor = context.squashed_actor();
  return {std::make_shared<AWACLoss>(actor, context.q_critics(size.num_qvalue_nets), options),
          actor};
}

/// The structs that are read from the `loss` section are those that `build` takes.
template <class... Options, class Build>
void add_off_policy(Registry& registry, const char* name, const char* summary, Build build) {
  registry.add_loss<Options...>({name, summary, Loop::kOffPolicy},
                                [build](const Options&... options, Context& context) {
                                  context.default_network({.activation = Activation::kRelu});
                                  return build(options..., context);
                                });
}

}  // namespace

void add_off_policy_losses(Registry& registry) {
  add_off_policy<DQNOptions>(registry, "dqn", "deep Q-learning; discrete actions", dqn_agent);
  add_off_policy<DistributionalDQNOptions, DistributionalQValueActorOptions>(
      registry, "distributional_dqn", "C51, and Rainbow by configuration; discrete actions",
      distributional_dqn_agent);
  add_off_policy<QuantileDQNOptions, QuantileQValueActorOptions>(
      registry, "quantile_dqn", "QR-DQN; discrete actions", quantile_dqn_agent);
  add_off_policy<DiscreteSACOptions, EnsembleSize>(
      registry, "discrete_sac", "soft actor-critic; discrete actions", discrete_sac_agent);
  add_off_policy<SACOptions, EnsembleSize>(
      registry, "sac", "soft actor-critic; bounded continuous actions", sac_agent);
  add_off_policy<TD3Options, EnsembleSize>(registry, "td3",
                                           "twin delayed DDPG; bounded continuous actions",
                                           twin_delayed_agent<TD3Loss, TD3Options>);
  add_off_policy<DDPGOptions>(
      registry, "ddpg", "deterministic policy gradient; bounded continuous actions", ddpg_agent);
  add_off_policy<TD3BCOptions, EnsembleSize>(
      registry, "td3_bc", "TD3 with behaviour cloning; bounded continuous actions", td3_bc_agent);
  add_off_policy<IQLOptions, EnsembleSize>(
      registry, "iql", "implicit Q-learning; bounded continuous actions", iql_agent);
  add_off_policy<IQLOptions, EnsembleSize>(
      registry, "discrete_iql", "implicit Q-learning; discrete actions", discrete_iql_agent);
  add_off_policy<TQCOptions, EnsembleSize, QuantileKeys>(
      registry, "tqc", "truncated quantile critics; bounded continuous actions", tqc_agent);
  add_off_policy<CrossQOptions, EnsembleSize>(
      registry, "crossq", "SAC with batch norm and no targets; bounded continuous actions",
      crossq_agent);
  add_off_policy<REDQOptions, LargeEnsembleSize>(
      registry, "redq", "SAC with many critics; bounded continuous actions", redq_agent);
  add_off_policy<CQLOptions, EnsembleSize>(
      registry, "cql", "conservative Q-learning; bounded continuous actions", cql_agent);
  add_off_policy<DiscreteCQLOptions>(
      registry, "discrete_cql", "conservative Q-learning; discrete actions", discrete_cql_agent);
  add_off_policy<AWACOptions, EnsembleSize>(
      registry, "awac", "advantage-weighted actor-critic; bounded continuous actions", awac_agent);
}

}  // namespace wick::detail
