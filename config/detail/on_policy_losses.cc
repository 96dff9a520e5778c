// From a config to an agent, for A2C, REINFORCE and PPO.
#include <wick/config/detail/built_in.h>
#include <wick/objectives/ppo.h>

namespace wick::detail {
namespace {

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

bool share_weights(const torch::nn::Module& first, const torch::nn::Module& second) {
  std::vector<torch::Tensor> both = unique_parameters(first);
  std::ranges::copy(unique_parameters(second), std::back_inserter(both));
  return unique_tensors(both).size() < both.size();
}

template <class Loss, class Options>
Agent policy_gradient_agent(const Config& loss, Context& context, Options options,
                            const std::string& estimator = "gae") {
  read_shared_options(loss, context, options);
  context.default_network({.activation = Activation::kTanh, .init = Init::kOrthogonal});
  context.share_trunk();
  const auto actor = context.actor();
  const auto critic = value_critic(context.network({"critic", 1}));
  if constexpr (requires { options.samples_mc_entropy; }) {
    if (options.samples_mc_entropy != 1 && !dynamic_cast<const TanhNormalActor*>(actor.get()))
      loss.note_unused("samples_mc_entropy", "where the entropy has a closed form");
  }
  if (options.separate_losses && !share_weights(*actor, *critic))
    loss.note_unused("separate_losses", "unless the actor and the critic share weights");
  return {.loss = std::make_shared<Loss>(actor, critic, options),
          .policy = actor,
          .estimator = context.estimator(actor, critic, estimator)};
}

}  // namespace

void add_on_policy_losses(Registry& registry) {
  // Only the PPO losses correct for the policy having moved since the batch was collected.
  constexpr int64_t kPPOEpochs = 4;
  registry.add_loss(
      {"clip_ppo", "PPO with a clipped ratio; any action", Loop::kOnPolicy, kPPOEpochs},
      [](const Config& loss, Context& context) {
        ClipPPOOptions options;
        context.coefficient(loss, "clip_epsilon", options.clip_epsilon, kFraction);
        return policy_gradient_agent<ClipPPOLoss>(loss, context, options);
      });
  registry.add_loss(
      {"klpen_ppo", "PPO with an adaptive KL penalty; any action", Loop::kOnPolicy, kPPOEpochs},
      [](const Config& loss, Context& context) {
        KLPENPPOOptions options;
        context.coefficient(loss, "dtarg", options.dtarg, kPositive);
        loss.read("beta", options.beta, kPositive);
        loss.read("increment", options.increment, {.low = 1});
        loss.read("decrement", options.decrement, {.low = 0, .high = 1, .open_low = true});
        return policy_gradient_agent<KLPENPPOLoss>(loss, context, options);
      });
  registry.add_loss(
      {"ppo", "PPO's surrogate with no clip or penalty; any action", Loop::kOnPolicy, kPPOEpochs},
      [](const Config& loss, Context& context) {
        return policy_gradient_agent<PPOLoss>(loss, context, PPOOptions());
      });
  registry.add_loss({"a2c", "advantage actor-critic; any action"},
                    [](const Config& loss, Context& context) {
                      return policy_gradient_agent<A2CLoss>(loss, context, A2COptions());
                    });
  registry.add_loss({"reinforce", "REINFORCE with a learned baseline; any action"},
                    [](const Config& loss, Context& context) {
                      return policy_gradient_agent<ReinforceLoss>(loss, context, ReinforceOptions(),
                                                                  "td1");
                    });
}

}  // namespace wick::detail
