#include <wick/config/detail/saved_agent.h>

#include <wick/config/detail/agent_config.h>
#include <wick/config/detail/edition.h>
#include <wick/core/detail/file_format.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {
namespace {

Scaling standard_units(const Spec& action) {
  const StandardAction units(action);
  return {units.centre(), units.radius()};
}

/// The weights and biases of `prefix`.0, .2 and so on, and then of the layer `last`, if any.
NetworkWeights sb3_stack(const NamedTensors& tensors, const std::string& prefix,
                         const std::string& last = {}) {
  NetworkWeights stack;
  const auto add = [&](const std::string& layer) {
    for (const char* name : {".weight", ".bias"}) {
      TORCH_CHECK_VALUE(tensors.contains(layer + name), "these weights have the names of ",
                        "Stable-Baselines3, and lack \"", layer, name, "\".");
      stack.parameters.push_back(tensors.at(layer + name));
    }
  };
  for (int i = 0; tensors.contains(c10::str(prefix, ".", i, ".weight")); i += 2)
    add(c10::str(prefix, ".", i));
  if (!last.empty()) add(last);
  return stack;
}

/// They read the observation, and then the action in standard units.
std::vector<SavedCritic> sb3_q_critics(const NamedTensors& tensors, const Spec& action) {
  std::vector<SavedCritic> critics;
  while (tensors.contains(c10::str("critic.qf", critics.size(), ".0.weight"))) {
    NetworkWeights stack = sb3_stack(tensors, c10::str("critic.qf", critics.size()));
    const int64_t observed = stack.parameters[0].size(-1) - action.numel();
    const Scaling units = standard_units(action);
    stack.inputs[0] = {torch::constant_pad_nd(units.centre, {observed, 0}, 0),
                       torch::constant_pad_nd(units.scale, {observed, 0}, 1)};
    critics.push_back({true, std::move(stack)});
  }
  return critics;
}

}  // namespace

PolicyHead head_of(const NetworkPolicy& policy, const Spec& action) {
  using enum PolicyHead::Kind;
  Json settings = Json::parse(describe_policy(policy));
  settings.erase("network");
  const std::string type = settings.at("type");
  PolicyHead head{.settings = settings.dump()};
  if (type == "categorical" || type == "q_value" || type == "multi_categorical") head.kind = kBest;
  if (type == "tanh_normal" || type == "deterministic") {
    head.kind = kSquashed;
    head.units = standard_units(action);
  }
  if (type == "normal") {
    head.kind = kClipped;
    if (settings.contains("units")) head.units = standard_units(action);
  }
  const auto parameters = policy.named_parameters(false);
  if (parameters.contains("log_std")) head.log_std = parameters["log_std"];
  return head;
}

std::shared_ptr<ValueNorm> value_norm_of(const LossModule& loss, const TensorDictModule& network) {
  const auto has_network = [&](const Module& module) {
    const auto* critic = dynamic_cast<const Critic*>(&module);
    return critic && critic->network().get() == &network;
  };
  const auto critics = find_modules(loss, has_network);
  return critics.empty() ? nullptr : static_cast<const Critic&>(*critics[0]).norm();
}

void add_saved_policy(SavedAgent& agent, const std::filesystem::path& path, const Spec& action) {
  const EnvSpec spec = load_policy_spec(path);
  TORCH_CHECK_VALUE(spec.action == action, "the saved policy's action is ", spec.action,
                    ", and this one's is ", action, ". It was made for another action.");
  const auto policy =
      std::dynamic_pointer_cast<NetworkPolicy>(Policy::load(path, default_device()));
  TORCH_CHECK_VALUE(policy, "the saved policy is of another kind. Use the same loss.");
  agent.policy = weights_of(*policy->network(), spec);
  agent.head = head_of(*policy, action);
  agent.modules.push_back(policy);
}

TrainedAgent load_trained_agent(const std::filesystem::path& folder, const Registry& registry,
                                const char* asker) {
  TORCH_CHECK_VALUE(exists(folder / kCheckpointFile), asker, " needs the folder of a run, ",
                    "whose checkpoint has them. There is none in ", folder.string(), ".");
  Safetensors checkpoint = kCheckpointFormat.load(folder / kCheckpointFile);
  TORCH_CHECK_VALUE(!checkpoint.metadata["wick.config"].empty(), asker, " needs a run that ",
                    "was made from a config, which says what its networks are.");
  const Config root(with_saved_edition(
      parse_document(checkpoint.metadata["wick.config"], (folder / kCheckpointFile).string())));
  const EnvSpec spec = load_policy_spec(folder / kPolicyFile);
  TORCH_CHECK_VALUE(!spec.agents, asker, " needs a run of one agent.");
  RunOptions run;
  read_run(root, run);
  Context context(root, registry, spec, 1, run);
  TrainedAgent trained{build_agent(context), spec, context.networks()};

  constexpr std::string_view kPrefix = "learner.loss.";
  NamedTensors tensors;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.starts_with(kPrefix)) tensors[name.substr(kPrefix.size())] = tensor;
  }
  load_state_dict(*trained.agent.loss, tensors);
  if (tensors.contains("log_alpha")) trained.log_alpha = tensors.at("log_alpha");
  root.section("env").read("normalize_rewards", trained.normalizes_rewards);
  return trained;
}

void add_saved_critics(SavedAgent& agent, const std::filesystem::path& folder,
                       const Registry& registry) {
  const TrainedAgent saved = load_trained_agent(folder, registry, "init.critics");
  for (const auto& [role, network] : saved.networks) {
    if (role.name == "actor") continue;
    agent.critics.push_back({role.reads_action, weights_of(*network, saved.spec),
                             value_norm_of(*saved.agent.loss, *network)});
  }
  agent.log_alpha = saved.log_alpha;
  agent.normalizes_rewards = saved.normalizes_rewards;
  agent.modules.push_back(saved.agent.loss);
}

std::optional<SavedAgent> sb3_agent(const NamedTensors& tensors, const Spec& action) {
  using enum PolicyHead::Kind;
  SavedAgent agent{.head = {.kind = kBest}, .activation = "relu"};
  if (tensors.contains("action_net.weight")) {
    agent.policy = sb3_stack(tensors, "mlp_extractor.policy_net", "action_net");
    if (tensors.contains("value_net.weight"))
      agent.critics = {{false, sb3_stack(tensors, "mlp_extractor.value_net", "value_net")}};
    if (tensors.contains("log_std"))
      agent.head = {.kind = kClipped, .log_std = tensors.at("log_std")};
    agent.activation = "tanh";
  } else if (tensors.contains("q_net.q_net.0.weight")) {
    agent.policy = sb3_stack(tensors, "q_net.q_net");
    agent.critics = {{false, agent.policy}};
  } else if (tensors.contains("actor.mu.weight") || tensors.contains("actor.mu.0.weight")) {
    TORCH_CHECK_VALUE(action.has_finite_bounds(), "these weights are for a bounded continuous ",
                      "action, and the environment's is ", action, ".");
    agent.policy = tensors.contains("actor.mu.weight")
                       ? sb3_stack(tensors, "actor.latent_pi", "actor.mu")
                       : sb3_stack(tensors, "actor.mu");
    agent.head = {.kind = kSquashed, .units = standard_units(action)};
    agent.critics = sb3_q_critics(tensors, action);
  } else {
    return std::nullopt;
  }
  for (const auto& [name, tensor] : tensors) {
    TORCH_CHECK_VALUE(
        name.find("features_extractor.") == std::string::npos && !name.starts_with("lstm"),
        "Wick reads only the MLPs of Stable-Baselines3, and these weights have \"", name, "\".");
  }
  TORCH_CHECK_VALUE(!agent.head.log_std.defined() || agent.head.log_std.dim() == 1,
                    "these weights were trained with use_sde, which Wick lacks.");
  return agent;
}

}  // namespace wick::detail
