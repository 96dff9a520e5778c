#include <wick/config/detail/key_groups.h>

#include <wick/config/detail/optimizer_config.h>
#include <wick/config/detail/sections.h>
#include <wick/modules/encoders.h>
#include <wick/modules/exploration.h>
#include <wick/modules/impala_net.h>
#include <wick/objectives/pqn.h>
#include <wick/trainers/on_policy.h>
#include <wick/trainers/self_play.h>

namespace wick::detail {
namespace {

using Options = std::vector<OptionInfo>;

Options joined(std::initializer_list<Options> lists) {
  Options all;
  for (const Options& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// A key that picks one of the registry's names.
Options name_key(const char* key, const char* usual, const char* help) {
  return {{key, usual, "a name from `wick list`", help}};
}

std::vector<KeyGroup> section_groups() {
  const auto group = [](const char* name, const char* summary, const char* prefix,
                        Options options) {
    return KeyGroup{"section", name, summary, prefix, std::move(options)};
  };
  OffPolicyOptions loop;
  ReplayConfigKeys replay{loop};
  return {
      group("run", "the top-level keys", "", describe_options<TopLevelKeys>()),
      group("env", "the environments", "env.",
            joined({name_key("name", "required",
                             "A task, gym:<id> or pettingzoo:<module>. With replay.from it may be "
                             "none, or be left out."),
                    describe_options<EnvKeys>()})),
      group("env", "for a run without an environment", "env.action.",
            describe_options<ActionKeys>()),
      group("curriculum", "a rule, in place of any number of an environment; a schedule works too",
            "env.<key>.", describe_options<StageRule>()),
      group("collector", "who collects", "collector.", describe_options<CollectorKeys>()),
      group("loss", "the algorithm", "loss.",
            name_key("name", "required", "It also decides which trainer runs.")),
      group("estimator", "on-policy advantages", "estimator.",
            name_key("name",
                     "gae; td1 for reinforce; q_lambda for pqn; multi_agent_gae for ippo and mappo",
                     "How advantages are estimated.")),
      group("q_lambda", "the estimator of pqn, and its only one", "estimator.",
            describe_options<QLambdaOptions>()),
      group("network", "all of an agent's networks", "network.",
            joined({name_key("name", "mlp; renorm_mlp for crossq",
                             "The kind. shared_trunk and dueling need mlp."),
                    describe_options<NetworkKeys>()})),
      group("network",
            "one network, such as actor, critic, value or qvalue; it may also have its own name, "
            "and that kind's keys",
            "network.<role>.", describe_options<RoleKeys>()),
      group("network", "memory; network.<role>.recurrent gives one network its own",
            "network.recurrent.", describe_options<RecurrentLayerKeys>()),
      group("network", "the encoder of one observation", "network.encoders.<key>.",
            joined({{{"name", "conv for an image, else flatten",
                      "flatten, conv, impala, ignore, or a network", "The kind."}},
                    describe_options<EncoderKeys>()})),
      group("conv", "the convolutional encoder", "network.encoders.<key>.",
            describe_options<ConvNetOptions>()),
      group("impala", "the residual convolutional encoder", "network.encoders.<key>.",
            describe_options<ImpalaNetOptions>()),
      group("policy", "a stochastic actor of continuous actions", "policy.",
            describe_options<PolicyKeys>()),
      group("exploration", "for the DQNs, pqn, vdn and qmix", "exploration.",
            describe_options<EpsilonGreedyOptions>()),
      group(
          "exploration", "for td3, td3_bc and ddpg", "exploration.",
          joined({describe_options<ExplorationKeys>(), describe_options<GaussianNoiseOptions>()})),
      group("exploration", "for ornstein_uhlenbeck", "exploration.",
            describe_options<OrnsteinUhlenbeckOptions>()),
      group("trainer", "on-policy", "trainer.", describe_options<OnPolicyOptions>()),
      group("trainer", "off-policy", "trainer.", describe_options<OffPolicyOptions>()),
      group("replay", "the replay buffer", "replay.",
            joined({describe_options<ReplayOptions>(),
                    describe_fields(replay.fields() + replay.priority_fields()),
                    name_key("sampler.name", "none", "What draws the steps, such as hindsight.")})),
      group("optimizer", "for all parameter groups; optimizer.<group> overrides any key for one",
            "optimizer.",
            joined({name_key("name", "adam", "The kind."), describe_options<UpdateOptions>()})),
      group("hooks", "more code in the loop", "hooks.",
            {{"<name>", "none", "a mapping of its options, or false to turn it off",
              "Runs a hook: rnd, or one that your program has registered."}}),
      group("agents", "for an environment of several agents", "agents.",
            describe_options<AgentsKeys>()),
      group("groups", "what differs for one group of agents", "groups.",
            {{"<name>", "none", "a mapping of sections",
              "Keys of agents, loss, estimator, network, policy, exploration, trainer, replay, "
              "optimizer "
              "and hooks, which stand over those at the top level."}}),
      group("self_play", "a pool of opponents; the section turns it on", "self_play.",
            joined({describe_options<SelfPlayOptions>(),
                    {{"opponents", "[]", "a list of names from `wick list`, runs and policy files",
                      "These stay in the pool."}}})),
      group("eval", "scoring the policy", "eval.",
            joined({describe_options<EvalOptions>(),
                    describe_options<EvalKeys>(),
                    {{"opponent", "random with self_play, else none",
                      "a name from `wick list`, a run, a policy file, or null",
                      "For several agents: who plays the other sides."}}})),
      group("log", "the metrics", "log.", describe_options<LogOptions>()),
      group("checkpoint", "saving the run", "checkpoint.", describe_options<CheckpointOptions>()),
      group("init", "where the run starts from", "init.", describe_options<InitKeys>()),
  };
}

}  // namespace

std::vector<KeyGroup> key_groups(const Registry& registry) {
  std::vector<KeyGroup> groups = section_groups();
  const auto add = [&](const char* kind, const char* prefix, const auto& entries) {
    for (const auto& entry : entries)
      groups.push_back({kind, entry.name, entry.summary, prefix, entry.options});
  };
  add("environment", "env.", registry.envs());
  add("loss", "loss.", registry.losses());
  add("network", "network.", registry.networks());
  add("estimator", "estimator.", registry.estimators());
  for (const OptimizerEntry& entry : optimizer_entries()) {
    UpdateOptions update{entry.defaults};
    groups.push_back({"optimizer", entry.name, entry.summary, "optimizer.",
                      describe_fields(optimizer_fields(update))});
  }
  add("sampler", "replay.sampler.", registry.samplers());
  add("opponent", "", registry.opponents());
  for (const Registry::HookEntry& entry : registry.hooks())
    groups.push_back(
        {"hook", entry.name, entry.summary, "hooks." + entry.name + ".", entry.options});
  return groups;
}

}  // namespace wick::detail
