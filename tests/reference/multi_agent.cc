#include <tests/reference/reference_file.h>
#include <tests/support/gears.h>
#include <wick/collectors/detail/agent_feed.h>
#include <wick/modules/q_mixer.h>
#include <wick/objectives/mappo.h>
#include <wick/objectives/qmix.h>

namespace wick {
namespace {

void check_multi_agent_ppo(test::ReferenceFile& file) {
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    TensorDict batch = file.batch(2);
    const int64_t agents = batch.batch_size()[1];
    batch = batch.set("agent", torch::arange(agents).expand(batch.batch_size())).flatten();
    const Keys inputs =
        file.flag("is_central") ? Keys{"observation", "state"} : Keys{"observation"};
    MAPPOLoss loss(file.actor(file.network("actor")), value_critic(file.network("critic"), inputs),
                   agents,
                   {.entropy_bonus = file.flag("entropy_bonus"),
                    .entropy_coeff = file.number("entropy_coeff"),
                    .critic_coeff = file.number("critic_coeff"),
                    .normalize_advantage = true});
    const Keys for_each_agent = {"ESS", "explained_variance"};  // In TorchRL. Wick logs one number.
    for (const Key& key : for_each_agent) file.ignore("out/" + key.str());
    const TensorDict terms = test::run_in_gear(loss, batch, gear).exclude(for_each_agent);
    if (gear == Gear::kDirect) EXPECT_TRUE(test::ran_on_kernels(loss));
    file.expect_outputs(terms);
    file.expect_gradients();
  }
}

/// The file's steps as a Collector would give them. Each agent's carry their "row" in the file.
TensorDict as_joint_rollout(const TensorDict& steps, const EnvSpec& joint) {
  const torch::Tensor &observation = steps.at("observation"), &reward = steps.at("next.reward");
  TensorDict rollout = joint.observation.zero(steps.batch_size());
  for (const char* flag : {"agents.acts", "agents.observed"}) rollout.at(flag).fill_(true);
  TensorDict next = rollout;
  next.set("agents.observation", steps.at("next.observation"))
      .set("agents.reward",
           (reward.dim() == 3 ? reward.unsqueeze(2) : reward).expand_as(next.at("agents.reward")))
      .update(steps.nested("next").select({"terminated", "truncated", "done"}));
  const c10::IntArrayRef rows = observation.sizes().slice(0, 3);
  return rollout.set("agents.observation", observation)
      .set("agents.row", torch::arange(c10::multiply_integers(rows)).view(rows))
      .set("is_init", torch::zeros_like(steps.at("next.done")))
      .set("next", next);
}

void check_multi_agent_gae(test::ReferenceFile& file) {
  const TensorDict steps = file.batch(2);
  const c10::IntArrayRef sizes = steps.at("observation").sizes();
  const EnvSpec joint =
      MultiAgentSpec{{{"agents", sizes[2], Spec::unbounded({sizes[3]}), Spec::categorical(2)}}}
          .joint();
  detail::AgentFeed feed(joint, {.count = sizes[2], .num_envs = sizes[0]});
  feed.add(as_joint_rollout(steps, joint));
  TensorDict folded;
  feed.collect_into(folded, std::nullopt);

  const MultiAgentGAE estimator(
      value_critic(file.network("critic")),
      {file.number("gamma"), file.number("lmbda"), file.flag("average_gae")});
  const TensorDict estimates = estimator(folded).exclude(folded.keys()).flatten();
  file.expect_outputs(estimates[folded.at("row").flatten().argsort()].reshape(sizes.slice(0, 3)));
}

/// Those of the mixer, or of its target, under the names that they have in the file.
void load_recorded_mixer(test::ReferenceFile& file, const torch::nn::Module& mixer,
                         const std::string& prefix) {
  for (const auto& parameter : mixer.named_parameters()) {
    const std::string name = parameter.key().substr(std::string_view("module.").size());
    const std::string recorded = name.starts_with("V.") ? "V/" + name.substr(2) : "mixer/" + name;
    file.load_parameter(prefix + recorded, parameter.value());
  }
}

void check_mixing(test::ReferenceFile& file) {
  for (const Gear gear : test::kGears) {
    SCOPED_TRACE(test::gear_name(gear));
    const TensorDict batch = file.batch();
    const int64_t agents = batch.at("agents.action").size(1);
    GroupPolicy::Policies policies;
    while (file.has_network(c10::str("value", policies.size())))
      policies.push_back(q_actor(file.network(c10::str("value", policies.size()))));
    std::optional<Network> mixer;
    Rng rng;
    if (const auto width = file.optional_number("mixing_embed_dim")) {
      mixer = std::make_shared<QMixer>(agents, Spec::unbounded({batch.at("state").size(1)}),
                                       QMixerOptions{std::llround(*width)}, rng);
    }
    QMixLoss loss(std::make_shared<GroupPolicy>("agents", agents, policies), mixer,
                  {.gamma = file.number("gamma"), .loss_function = file.distance("loss_function")});
    for (const auto& child : loss.named_children()) {
      if (child.key().ends_with("mixer"))
        load_recorded_mixer(file, *child.value(), child.key() == "mixer" ? "" : "target_");
      if (!child.key().starts_with("target_value")) continue;
      const torch::NoGradGuard no_grad;
      at::_foreach_copy_(child.value()->parameters(), file.network(child.key())->parameters());
    }
    file.expect_outputs(test::run_in_gear(loss, batch, gear));
    if (gear == Gear::kDirect) EXPECT_TRUE(test::ran_on_kernels(loss));
    file.expect_gradients();
  }
}

const test::ReferenceFamily kMAPPOFiles("MAPPOLoss", check_multi_agent_ppo);
const test::ReferenceFamily kIPPOFiles("IPPOLoss", check_multi_agent_ppo);
const test::ReferenceFamily kMultiAgentGAEFiles("MultiAgentGAE", check_multi_agent_gae);
const test::ReferenceFamily kMixingFiles("QMixerLoss", check_mixing);

}  // namespace
}  // namespace wick
