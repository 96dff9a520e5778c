// From a config to an agent, for A2C, REINFORCE, PPO, IPPO, MAPPO and PQN.
#include <wick/config/detail/built_in.h>
#include <wick/objectives/mappo.h>
#include <wick/objectives/ppo.h>
#include <wick/objectives/pqn.h>

namespace wick::detail {
namespace {

// Only the PPO losses correct for the policy having moved since the batch was collected.
constexpr int64_t kPPOEpochs = 4;

bool share_weights(const torch::nn::Module& first, const torch::nn::Module& second) {
  std::vector<torch::Tensor> both = unique_parameters(first);
  std::ranges::copy(unique_parameters(second), std::back_inserter(both));
  return unique_tensors(both).size() < both.size();
}

void check_entropy_keys(const Config& loss, const PolicyGradientOptions& options,
                        const Actor& actor) {
  if (!options.entropy_bonus && loss.has("entropy_coeff"))
    loss.fail("entropy_coeff", "has no effect while entropy_bonus is false. Remove one of them.");
  if (options.samples_mc_entropy != 1 && !dynamic_cast<const TanhNormalActor*>(&actor))
    loss.note_unused("samples_mc_entropy", "where the entropy has a closed form");
}

/// The loss compares the policy in training mode with the one that collected, in evaluation mode.
void note_layers_with_modes(const Config& network, const Actor& actor) {
  const auto has_modes = [](const Module& part) {
    const auto* layers = dynamic_cast<const MLP*>(&part);
    const bool drops =
        layers && layers->dropout() > 0 && (layers->activate_last() || layers->layers().size() > 1);
    return drops || !part.batch_statistics().empty();
  };
  if (find_modules(actor, has_modes).empty()) return;
  network.note("actor",
               "has dropout or batch norm, so it learns as another policy than the one that acts. "
               "Use norm: layer, or set them under network.critic alone");
}

struct CriticKeys {
  bool normalize_value = false;

  Fields fields() {
    return {{"normalize_value", normalize_value,
             "The critic learns targets that are standardised by their running statistics."}};
  }
};

void refuse_kl_keys(const Config& root) {
  const Config trainer = root.section("trainer");
  for (const char* key : {"target_kl", "desired_kl"}) {
    if (trainer.has_value(key))
      trainer.fail(key, "needs a loss that measures its divergence. Remove it, or use clip_ppo.");
  }
}

/// Whether optimizer.actor or optimizer.critic sets anything.
bool has_optimizer_for_each(const Config& root) {
  return std::ranges::any_of(std::array{"actor", "critic"}, [&](const char* group) {
    return !root.section("optimizer").overrides(group).keys().empty();
  });
}

/// The loss is made as Loss(actor, critic, more..., options).
template <class Loss, class Options, class... More>
Agent policy_gradient_agent(const Options& options, CriticKeys keys, Context& context,
                            const char* estimator, bool critic_reads_state = false, More... more) {
  context.default_network({.activation = Activation::kTanh, .init = Init::kOrthogonal});
  if (std::derived_from<Loss, A2CLoss>) refuse_kl_keys(context.root());
  context.share_trunk();
  const auto actor = context.actor();
  note_layers_with_modes(context.root().section("network"), *actor);
  const auto network =
      context.network({.name = "critic", .outputs = 1, .reads_state = critic_reads_state});
  const auto critic =
      keys.normalize_value ? normalized_value_critic(network) : value_critic(network);

  const Config loss = context.root().section("loss");
  if constexpr (requires { options.entropy_bonus; })
    check_entropy_keys(loss, policy_gradient_options(options), *actor);

  if (options.separate_losses && !share_weights(*actor, *critic))
    loss.note_unused("separate_losses", "unless the actor and the critic share weights");
  const auto made = std::make_shared<Loss>(actor, critic, more..., options);
  if (has_optimizer_for_each(context.root())) made->split_parameter_groups();
  return {.loss = made, .policy = actor, .estimator = context.estimator(actor, critic, estimator)};
}

template <class Loss, class Options>
void add_policy_gradient(Registry& registry, const char* name, const char* summary, int64_t epochs,
                         const char* estimator = "gae") {
  registry.add_loss<Options, CriticKeys>(
      {name, summary, Loop::kOnPolicy, epochs},
      [estimator](const Options& options, CriticKeys keys, Context& context) {
        return policy_gradient_agent<Loss>(options, keys, context, estimator);
      });
}

struct MultiAgentPPOOptions : ClipPPOOptions {
  MultiAgentPPOOptions() { normalize_advantage = true; }
};

void add_multi_agent_ppo(Registry& registry, const char* name, const char* summary,
                         bool is_central) {
  registry.add_loss<MultiAgentPPOOptions, CriticKeys>(
      {name, summary, Loop::kOnPolicy, kPPOEpochs},
      [is_central](const ClipPPOOptions& options, CriticKeys keys, Context& context) {
        return policy_gradient_agent<MAPPOLoss>(options, keys, context, "multi_agent_gae",
                                                is_central, context.group().count);
      });
}

Agent pqn_agent(const PQNOptions& options, Context& context) {
  refuse_kl_keys(context.root());
  context.default_network({.activation = Activation::kRelu, .norm = Norm::kLayer});
  const auto actor = q_actor(context.q_network(), for_action<QValueActorOptions>(context));
  const Config section = context.root().section("estimator");
  section.pick("name", {"q_lambda"}, 0);
  QLambdaOptions returns;
  section.read(returns.fields());
  return {.loss = std::make_shared<PQNLoss>(actor, options),
          .policy = actor,
          .estimator = std::make_shared<QLambdaEstimator>(actor, returns),
          .explorer = context.q_explorer(actor)};
}

}  // namespace

void add_on_policy_losses(Registry& registry) {
  add_policy_gradient<ClipPPOLoss, ClipPPOOptions>(
      registry, "clip_ppo", "PPO with a clipped ratio; any action", kPPOEpochs);
  add_policy_gradient<KLPENPPOLoss, KLPENPPOOptions>(
      registry, "klpen_ppo", "PPO with an adaptive KL penalty; any action", kPPOEpochs);
  add_policy_gradient<PPOLoss, PPOOptions>(
      registry, "ppo", "PPO's surrogate with no clip or penalty; any action", kPPOEpochs);
  add_policy_gradient<A2CLoss, A2COptions>(registry, "a2c", "advantage actor-critic; any action",
                                           1);
  add_policy_gradient<ReinforceLoss, ReinforceOptions>(
      registry, "reinforce", "REINFORCE with a learned baseline; any action", 1, "td1");
  registry.add_loss<PQNOptions>(
      {"pqn", "parallel Q-learning without replay; discrete actions", Loop::kOnPolicy, 2},
      pqn_agent);
  add_multi_agent_ppo(registry, "ippo", "PPO for several agents; any action", false);
  add_multi_agent_ppo(registry, "mappo", "the same with a critic that sees the global state", true);
}

void add_built_in_estimators(Registry& registry) {
  registry.add_estimator<GAE, GAEOptions>("gae", "generalised advantage estimation");
  registry.add_estimator<MultiAgentGAE, GAEOptions>(
      "multi_agent_gae", "the same, with average_gae for each agent by itself");
  registry.add_estimator<TD0Estimator, TDOptions>("td0", "one step, then the critic");
  registry.add_estimator<TD1Estimator, TDOptions>("td1", "every reward, then the critic");
  registry.add_estimator<TDLambdaEstimator, TDLambdaOptions>("td_lambda", "the λ-return");
  registry.add_estimator<VTrace, VTraceOptions>("vtrace", "corrects for an older policy's actions");
}

}  // namespace wick::detail
