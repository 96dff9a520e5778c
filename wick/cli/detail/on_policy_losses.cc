// From a config to an agent, for A2C, REINFORCE and PPO.
#include <wick/cli/detail/registry.h>
#include <wick/objectives/ppo.h>

namespace wick::detail {
namespace {

// A small last layer starts the policy off nearly uniform (Andrychowicz et al. 2020).
constexpr double kActorGain = 0.01;

std::shared_ptr<Actor> read_actor(Context& context) {
  const Spec& action = context.spec().action;
  const Config policy = context.root().section("policy");
  if (action.is_discrete()) {
    context.require_discrete_action();
    return categorical_actor(context.network({"actor", action.count(), kActorGain}),
                             {.one_hot = action.kind() == Spec::Kind::kOneHot});
  }
  const bool squashed = policy.pick("distribution", {"normal", "tanh_normal"}, 0) == 1;
  TanhNormalActorOptions options;
  policy.read("initial_std", options.initial_std,
              {.low = squashed ? options.min_std : 0, .open_low = true});
  if (!squashed) {
    return normal_actor(context.network({"actor", action.numel(), kActorGain}), action,
                        {.initial_std = options.initial_std});
  }
  context.require_continuous_action();
  return tanh_normal_actor(context.network({"actor", 2 * action.numel(), kActorGain}), action,
                           options);
}

std::shared_ptr<ValueEstimator> read_estimator(const Config& section,
                                               const std::shared_ptr<Actor>& actor,
                                               const std::shared_ptr<Critic>& critic,
                                               const std::string& fallback) {
  const size_t usual = std::ranges::find(kEstimatorNames, fallback) - kEstimatorNames.begin();
  const std::string& name = kEstimatorNames[section.pick("name", kEstimatorNames, usual)];
  GAEOptions gae;
  section.read("gamma", gae.gamma, kFraction);
  if (name == "td0") return std::make_shared<TD0Estimator>(critic, TDOptions{gae.gamma});
  if (name == "td1") return std::make_shared<TD1Estimator>(critic, TDOptions{gae.gamma});
  if (name == "vtrace") {
    VTraceOptions options{gae.gamma};
    section.read("rho_thresh", options.rho_thresh, kPositive);
    section.read("c_thresh", options.c_thresh, kPositive);
    return std::make_shared<VTrace>(actor, critic, options);
  }
  section.read("lambda", gae.lambda, kFraction);
  if (name == "td_lambda") {
    return std::make_shared<TDLambdaEstimator>(critic, TDLambdaOptions{gae.gamma, gae.lambda});
  }
  section.read("average_gae", gae.average_gae);
  return std::make_shared<GAE>(critic, gae);
}

template <class Options>
void read_shared_options(const Config& loss, Context& context, Options& options) {
  if constexpr (requires { options.entropy_bonus; }) {
    loss.read("entropy_bonus", options.entropy_bonus);
    if (options.entropy_bonus) {
      context.coefficient(loss, "entropy_coeff", options.entropy_coeff, kNotNegative);
      loss.read("samples_mc_entropy", options.samples_mc_entropy, {.low = 1, .high = 1000});
    } else if (loss.has("entropy_coeff")) {
      loss.fail("entropy_coeff", "has no effect while entropy_bonus is false. Remove one of them.");
    }
  }
  context.coefficient(loss, "critic_coeff", options.critic_coeff, kNotNegative);
  loss.choose("loss_critic_type", options.loss_critic_type, kDistances);
  if (loss.has_value("clip_value")) {
    context.coefficient(loss, "clip_value", options.clip_value.emplace(), kNotNegative);
  } else {
    loss.read("clip_value", options.clip_value);
  }
  loss.read("normalize_advantage", options.normalize_advantage);
  loss.read("separate_losses", options.separate_losses);
  loss.choose("reduction", options.reduction,
              {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}});
}

template <class Loss, class Options>
Agent policy_gradient_agent(const Config& loss, Context& context, Options options,
                            const std::string& estimator = "gae") {
  read_shared_options(loss, context, options);
  context.default_network({.activation = Activation::kTanh, .init = Init::kOrthogonal});
  context.share_trunk();
  const auto actor = read_actor(context);
  const auto critic = value_critic(context.network({"critic", 1}));
  return {
      .loss = std::make_shared<Loss>(actor, critic, options),
      .policy = actor,
      .estimator = read_estimator(context.root().section("estimator"), actor, critic, estimator)};
}

}  // namespace

std::vector<NamedLoss> on_policy_losses() {
  return {{"clip_ppo", "PPO with a clipped ratio; any action",
           [](const Config& loss, Context& context) {
             ClipPPOOptions options;
             context.coefficient(loss, "clip_epsilon", options.clip_epsilon, kFraction);
             return policy_gradient_agent<ClipPPOLoss>(loss, context, options);
           }},
          {"klpen_ppo", "PPO with an adaptive KL penalty; any action",
           [](const Config& loss, Context& context) {
             KLPENPPOOptions options;
             context.coefficient(loss, "dtarg", options.dtarg, kPositive);
             loss.read("beta", options.beta, kPositive);
             loss.read("increment", options.increment, {.low = 1});
             loss.read("decrement", options.decrement, {.low = 0, .high = 1, .open_low = true});
             return policy_gradient_agent<KLPENPPOLoss>(loss, context, options);
           }},
          {"ppo", "PPO's surrogate with no clip or penalty; any action",
           [](const Config& loss, Context& context) {
             return policy_gradient_agent<PPOLoss>(loss, context, PPOOptions());
           }},
          {"a2c", "advantage actor-critic; any action",
           [](const Config& loss, Context& context) {
             return policy_gradient_agent<A2CLoss>(loss, context, A2COptions());
           }},
          {"reinforce", "REINFORCE with a learned baseline; any action",
           [](const Config& loss, Context& context) {
             return policy_gradient_agent<ReinforceLoss>(loss, context, ReinforceOptions(), "td1");
           }}};
}

}  // namespace wick::detail
