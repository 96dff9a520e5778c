#include <tests/reference/reference_file.h>
#include <tests/support/gears.h>
#include <wick/objectives/ppo.h>

#include <type_traits>

namespace wick {
namespace {

struct RecordedAgent {
  std::shared_ptr<Actor> actor;
  std::shared_ptr<Critic> critic;
};

RecordedAgent recorded_agent(test::ReferenceFile& file) {
  if (!file.flag("shared_trunk")) {
    return {file.actor(file.network("actor")), value_critic(file.network("critic"))};
  }
  const auto trunk = keyed(file.network("trunk", true), {"observation"}, {"hidden"});
  const auto on_trunk = [&](const char* head) {
    return sequence({trunk, keyed(file.network(head), {"hidden"}, {"output"})});
  };
  return {file.actor(on_trunk("actor")), value_critic(on_trunk("critic"))};
}

template <class Loss, class Options>
Options recorded_policy_options(test::ReferenceFile& file) {
  Options options;
  options.loss_critic_type = file.distance("loss_critic_type");
  if constexpr (!std::is_same_v<Loss, ReinforceLoss>) {
    options.entropy_bonus = file.flag("entropy_bonus");
    options.entropy_coeff = file.number("entropy_coeff");
    options.critic_coeff = file.number("critic_coeff");
  }
  if constexpr (!std::is_base_of_v<A2CLoss, Loss>) {
    options.normalize_advantage = file.flag("normalize_advantage");
    options.clip_value = file.optional_number("clip_value");
  }
  if constexpr (std::is_same_v<Loss, ClipPPOLoss>) {
    options.clip_epsilon = file.number("clip_epsilon");
  }
  if constexpr (std::is_same_v<Loss, KLPENPPOLoss>) {
    options.dtarg = file.number("dtarg");
    options.beta = file.number("beta");
    options.increment = file.number("increment");
    options.decrement = file.number("decrement");
  }
  return options;
}

template <class Loss, class Options>
void check_on_policy(test::ReferenceFile& file) {
  Keys unrecorded;
  if (std::is_base_of_v<A2CLoss, Loss>) unrecorded.emplace_back("explained_variance");

  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    const RecordedAgent agent = recorded_agent(file);
    Loss loss(agent.actor, agent.critic, recorded_policy_options<Loss, Options>(file));
    TensorDict terms = test::run_in_gear(loss, file.batch(), gear);
    if (gear == Gear::kDirect) EXPECT_TRUE(test::ran_on_kernels(loss));
    loss.after_update(terms);
    if (std::is_same_v<Loss, KLPENPPOLoss>) terms.set("beta", loss.coefficient("beta"));
    file.expect_outputs(terms, unrecorded);
    file.expect_gradients();
  }
}

const test::ReferenceFamily kA2CFiles("A2CLoss", check_on_policy<A2CLoss, A2COptions>);
const test::ReferenceFamily kReinforceFiles("ReinforceLoss",
                                            check_on_policy<ReinforceLoss, ReinforceOptions>);
const test::ReferenceFamily kPPOFiles("PPOLoss", check_on_policy<PPOLoss, PPOOptions>);
const test::ReferenceFamily kClipPPOFiles("ClipPPOLoss",
                                          check_on_policy<ClipPPOLoss, ClipPPOOptions>);
const test::ReferenceFamily kKLPENPPOFiles("KLPENPPOLoss",
                                           check_on_policy<KLPENPPOLoss, KLPENPPOOptions>);

}  // namespace
}  // namespace wick
