#include <wick/config/detail/warm_start.h>

#include <wick/config/detail/built_in.h>
#include <wick/config/detail/edition.h>
#include <wick/config/detail/groups_config.h>
#include <wick/config/detail/saved_agent.h>
#include <wick/envs/transforms.h>
#include <wick/modules/detail/architecture.h>
#include <wick/modules/exploration.h>
#include <wick/modules/policy_file.h>
#include <wick/trainers/detail/run_folder.h>

namespace wick::detail {
namespace {

/// For weights that have the policy's own names, or those of its network alone.
void load_by_name(Policy& policy, const std::filesystem::path& path, Safetensors file,
                  bool settles_edition) {
  // Weights of the right shapes still mean something else under another activation or head.
  const std::string saved = file.metadata["wick.architecture"];
  if (!saved.empty()) check_same_architecture(saved, describe_policy(policy));

  const auto* actor = dynamic_cast<const NetworkPolicy*>(&policy);
  const bool whole = std::ranges::any_of(
      file.tensors, [](const auto& entry) { return entry.first.starts_with("network."); });
  if (whole || !actor) return load_weights(policy, path);
  const auto* normal = dynamic_cast<const NormalActor*>(actor);
  load_weights(*actor->network(), path);
  TORCH_CHECK_VALUE(settles_edition || !normal || !normal->head().standard,
                    "these weights do not say what units their actions are in. Set edition to 1 "
                    "for the environment's, or to 2 for standard ones.");
}

/// Statistics that training could soon outweigh would change what the first weights compute.
void make_lasting(Normalizer& normalizer) {
  constexpr int64_t kSteps = 1'000'000;
  const int64_t times = std::max<int64_t>(kSteps / normalizer.stats().count(), 1);
  NamedTensors state = state_dict(normalizer);
  for (const char* name : {"stats.count", "stats.squares"}) state[name] = state.at(name) * times;
  load_state_dict(normalizer, state);
}

/// Copies a saved agent's networks into those of one that may have another loss, or normalise
/// differently.
class Transfer {
 public:
  Transfer(Config root, const Agent& agent, const EnvSpec& spec, SavedAgent saved)
      : root_(std::move(root)), agent_(agent), spec_(spec), saved_(std::move(saved)) {}

  void add_policy(const NetworkPolicy& policy) {
    using enum PolicyHead::Kind;
    const PolicyHead &from = saved_.head, to = head_of(policy, spec_.action);
    OutputMeaning outputs;
    if (from.settings != to.settings) {
      TORCH_CHECK_VALUE(
          from.kind != kOther && to.kind != kOther && (from.kind == kBest) == (to.kind == kBest),
          "the outputs of the saved policy mean something else than this one's. Use "
          "the same loss and policy settings.");
      if (to.kind != kBest) outputs = {spec_.action.numel(), from.units, to.units};
      if (from.kind != to.kind)
        note(
            "acts only roughly as it did: one policy squashes its action with tanh, and the other "
            "clips it");
    }
    copies_.push_back({"actor", &saved_.policy, policy.network(), outputs});
    if (from.log_std.defined() && to.log_std.defined()) copy_deviation(from, to);
    const std::vector<std::string> layers = weights_of(*policy.network(), spec_).layers;
    if (!saved_.activation.empty() && layers.size() > 1 && layers[1] != saved_.activation) {
      note(c10::str("does not say its activation. Stable-Baselines3 uses ", saved_.activation,
                    " for it by default, and network.activation is ", layers[1]));
    }
  }

  void add_critics(const Context::Networks& networks, const NetworkPolicy* policy) {
    std::map<std::string, size_t> taken;
    for (const auto& [role, network] : networks) {
      if (role.name == "actor" || (policy && policy->network() == network)) continue;
      add_critic(role, network, taken[role.name]++);
    }
    const Config init = root_.section("init");
    if (taken.empty())
      return init.note_unused("critics", "on a loss that has none beside its policy");
    const auto own = agent_.loss->named_parameters(false);
    if (saved_.log_alpha.defined() && own.contains("log_alpha") && own["log_alpha"].requires_grad())
      own["log_alpha"].detach().copy_(saved_.log_alpha);
    bool normalizes_rewards = false;
    if (agent_.estimator) root_.section("env").read("normalize_rewards", normalizes_rewards);
    if (saved_.normalizes_rewards.value_or(normalizes_rewards) != normalizes_rewards)
      init.note("critics",
                "learnt under another env.normalize_rewards, so their values are off in scale");
  }

  void run(const std::shared_ptr<BatchedEnv>& envs) {
    std::set<Normalizer*> blank;
    for (const Copy& copy : copies_) copy_statistics(*copy.from, weights_of(*copy.to, spec_));
    for (const Copy& copy : copies_) {
      const NetworkWeights to = weights_of(*copy.to, spec_);
      for (const auto& [observation, normalizer] : to.normalizers) {
        if (!copy.from->normalizers.contains(observation) && normalizer->stats().count() == 0)
          blank.insert(normalizer);
      }
      if (copy.from->normalizers.size() > to.normalizers.size())
        note("has its normalisation folded into its first layer, so inputs are no longer clipped");
    }
    copy_all();
    if (blank.empty()) return;
    TORCH_CHECK_VALUE(
        envs, "the saved policy does not normalise its observations, and this one ",
        "has no environments to measure them in. Set env.normalize_observations to false.");
    measure(envs, std::make_shared<RandomPolicy>(spec_.action));
    measure(envs, agent_.policy);
    for (Normalizer* normalizer : blank) make_lasting(*normalizer);
  }

 private:
  struct Copy {
    std::string role;
    const NetworkWeights* from;
    std::shared_ptr<TensorDictModule> to;
    OutputMeaning outputs;
  };

  void note(const std::string& text) const { root_.section("init").note("from", text); }

  static void copy_deviation(const PolicyHead& from, const PolicyHead& to) {
    TORCH_CHECK_VALUE(from.log_std.is_same_size(to.log_std),
                      "the saved policy was made for another action.");
    const torch::Tensor log_std = to.log_std.detach().copy_(from.log_std.detach());
    if (from.settings == to.settings) return;
    if (from.units.scale.defined()) log_std.add_(from.units.scale.log());
    if (to.units.scale.defined()) log_std.sub_(to.units.scale.log());
  }

  void add_critic(const Role& role, const std::shared_ptr<TensorDictModule>& network,
                  size_t index) {
    std::vector<const SavedCritic*> alike;
    for (const SavedCritic& critic : saved_.critics) {
      const auto& parameters = critic.weights.parameters;
      const bool gives_one = !parameters.empty() && parameters.back().numel() == 1;
      if (critic.reads_action == role.reads_action && gives_one == (role.outputs == 1))
        alike.push_back(&critic);
    }
    TORCH_CHECK_VALUE(!alike.empty(), "the saved agent has no critic like this loss's \"",
                      role.name,
                      "\": they differ in whether they read an action, or in their outputs. Set "
                      "init.critics to false.");
    if (index >= alike.size()) {
      root_.section("init").note("critics", c10::str("has only ", alike.size(), " for \"",
                                                     role.name, "\", so the others start afresh"));
      return;
    }
    const SavedCritic& saved = *alike[index];
    Copy& copy = copies_.emplace_back(role.name, &saved.weights, network);
    if (const auto norm = value_norm_of(*agent_.loss, *network)) {
      TORCH_CHECK_VALUE(saved.norm, "the saved critic does not normalise its values, and this one ",
                        "does. Set loss.normalize_value to false.");
      load_state_dict(*norm, state_dict(*saved.norm));
    } else if (saved.norm) {
      const torch::Tensor mean = saved.norm->denormalize(torch::zeros({}));
      copy.outputs.from = {mean, saved.norm->denormalize(torch::ones({})) - mean};
    }
  }

  /// Networks that share a layer must agree on it.
  void copy_all() const {
    std::map<const void*, torch::Tensor> written;
    if (std::ranges::count(copies_, "actor", &Copy::role) == 0) {
      for (const torch::Tensor& weight : agent_.policy->parameters())
        written.emplace(weight.const_data_ptr(), weight.detach().clone());
    }
    for (const Copy& copy : copies_) {
      const NetworkWeights to = weights_of(*copy.to, spec_);
      copy_weights(*copy.from, to, copy.outputs, copy.role);
      for (const torch::Tensor& weight : to.parameters) {
        const auto first = written.emplace(weight.const_data_ptr(), weight.detach().clone()).first;
        TORCH_CHECK_VALUE(first->second.equal(weight),
                          "the networks of this run share layers, and ",
                          "the saved ones do not. Use the same network.shared_trunk and "
                          "network.recurrent, or set init.critics to false.");
      }
    }
  }

  /// Updates the normalisers from this policy's steps, and has the weights make up for that.
  void measure(std::shared_ptr<BatchedEnv> envs, const std::shared_ptr<Policy>& policy) const {
    constexpr int64_t kStepsOfEach = 256, kFrames = 2048;
    if (!spec_.action.low().empty())
      envs = std::make_shared<TransformedEnv>(
          envs, TransformedEnv::Transforms{std::make_shared<ClipAction>()});
    Normalizers normalizers;
    normalizers.add(*agent_.loss);
    normalizers.add(*agent_.policy);
    Collector collector(envs, policy, {.steps = 32});
    while (collector.frames() < std::max(kStepsOfEach * envs->size(), kFrames)) {
      normalizers.update(collector.collect());
      copy_all();
    }
    envs->take_metrics();
  }

  Config root_;
  const Agent& agent_;
  const EnvSpec& spec_;
  SavedAgent saved_;
  std::vector<Copy> copies_;
};

void load_from_file(const Config& root, const Registry& registry, const WarmStart& start,
                    const Agent& agent, const EnvSpec& spec,
                    const std::shared_ptr<BatchedEnv>& envs) {
  const std::filesystem::path path = policy_file_in(start.from);
  const std::string ending = path.extension().string();
  TORCH_CHECK_VALUE(
      ending != ".zip" && ending != ".pth" && ending != ".pt", path.string(),
      " holds a pickle, which Wick does not read. In Python, write it again with "
      "safetensors.torch.save_file(model.policy.state_dict(), \"weights.safetensors\").");
  Safetensors file = load_safetensors(path);
  const auto* policy = dynamic_cast<const NetworkPolicy*>(agent.policy.get());
  const std::string architecture = file.metadata["wick.architecture"];

  const std::optional<SavedAgent> foreign =
      policy ? sb3_agent(file.tensors, spec.action) : std::nullopt;
  const bool loads_by_name = !foreign && (!policy || architecture.empty() ||
                                          has_same_outline(architecture, describe_policy(*policy)));
  SavedAgent saved = foreign.value_or(SavedAgent());
  if (loads_by_name) load_by_name(*agent.policy, path, std::move(file), root.has("edition"));
  if (!loads_by_name && !foreign) add_saved_policy(saved, path, spec.action);
  if (start.critics && !foreign) add_saved_critics(saved, start.from, registry);

  Transfer transfer(root, agent, spec, std::move(saved));
  if (!loads_by_name) transfer.add_policy(*policy);
  if (start.critics) transfer.add_critics(start.networks, policy);
  transfer.run(envs);
}

}  // namespace

std::filesystem::path policy_file_in(const std::filesystem::path& source) {
  if (!is_directory(source)) return source;
  TORCH_CHECK_VALUE(
      exists(source / kPolicyFile), source.string(), " has no ", kPolicyFile,
      ". Name the folder of one run that has saved; in a set or a sweep, that is a seed_N.");
  return source / kPolicyFile;
}

void load_warm_start(const Config& root, const Registry& registry, const WarmStart& start,
                     const AgentSetup& setup, const EnvSpec& spec,
                     const std::shared_ptr<BatchedEnv>& envs) {
  if (start.from.empty()) return;
  if (spec.agents) return load_group_weights(root, start, setup);
  const Agent& agent = setup.agent;
  in_this_edition("the weights of init.from were made for it", [&] {
    report_errors_at(root.section("init"), "from",
                     [&] { load_from_file(root, registry, start, agent, spec, envs); });
  });
  agent.loss->sync_targets();
}

}  // namespace wick::detail
