#pragma once
#include <wick/config/context.h>
#include <wick/envs/env_batch.h>
#include <wick/envs/script.h>
#include <wick/modules/layers.h>
#include <wick/replay/replay_buffer.h>

#include <tuple>

namespace wick {

enum class Loop { kOnPolicy, kOffPolicy };

struct LossInfo {
  std::string name;
  std::string summary;  // For `wick list`.
  Loop loop = Loop::kOnPolicy;
  int64_t epochs = 1;               // The default of trainer.epochs.
  std::vector<OptionInfo> options;  // For `wick list NAME`. A field table fills it in.
  bool for_teams = false;           // It mixes a team's agents, from Context::team.
};

/// Reads the `loss` section, and any other that it needs through the context.
using LossFactory = std::function<Agent(const Config& loss, Context& context)>;

struct NetworkRequest {
  /// The sizes `in` and `out`, and the loss's defaults for the rest.
  MLPOptions layers;
  Rng& rng;  // Draw the first weights from it, or from LibTorch's generator, which is seeded too.
  /// Where to read options from, in order: `network`, then `network.<role>`.
  std::vector<Config> sections;

  /// `layers`, with hidden, activation and init read from the sections. To take `norm` and
  /// `dropout` too, have each section read `layers.fields()` instead.
  MLPOptions read_layers() const;
};

/// Returns a module from [*, in] to [*, out].
using NetworkFactory = std::function<Network(const NetworkRequest& request)>;

/// The names that a config can use. A new one has Wick's own. Add yours, and give it to `main` or
/// `make_agent`.
///
/// An options struct has defaults for its members, and a field table: see core/fields.h. In place
/// of that it may have a method `read(const Config& section)`, which for a loss or a hook may also
/// take the Context. `wick list NAME` can then not describe it.
class Registry {
 public:
  Registry();

  template <class Factory>
  struct Entry {
    std::string name, summary;
    Factory build;
    std::vector<OptionInfo> options;
  };
  struct LossEntry : LossInfo {
    LossFactory build;
  };
  struct EnvEntry {
    std::string name, summary;
    std::function<EnvBatchFactory(const Config& env)> read;
    std::vector<OptionInfo> options;
  };
  using NetworkEntry = Entry<NetworkFactory>;
  using EstimatorEntry = Entry<std::function<std::shared_ptr<ValueEstimator>(
      const Config& section, const std::shared_ptr<Actor>& actor,
      const std::shared_ptr<Critic>& critic)>>;
  /// It makes a policy for one agent, from that agent's specs.
  using OpponentEntry = Entry<std::function<std::shared_ptr<Policy>(const EnvSpec& agent)>>;
  using HookEntry = Entry<std::function<std::shared_ptr<Hook>(
      const Config& section, const Agent& agent, Context& context)>>;
  using SamplerEntry = Entry<
      std::function<std::shared_ptr<Sampler>(const Config& section, const ReplayOptions& replay)>>;

  void add_loss(LossInfo info, LossFactory build);
  /// `build(options..., context)` returns the Agent. Each struct is read from the `loss` section.
  template <class Options, class... More, class Build>
  void add_loss(LossInfo info, Build build) {
    if (info.options.empty()) info.options = describe_all<Options, More...>();
    add_loss(std::move(info), LossFactory([build](const Config& loss, Context& context) -> Agent {
               // Braces read them in order.
               std::tuple<Options, More...> all{read_options<Options>(loss, context),
                                                read_options<More>(loss, context)...};
               return std::apply([&](auto&... options) { return build(options..., context); }, all);
             }));
  }

  /// For any batched environment. `read` takes its options from the `env` section. A name that ends
  /// in a colon matches every name that starts with it.
  void add_env(std::string name, std::string summary,
               std::function<EnvBatchFactory(const Config& env)> read,
               std::vector<OptionInfo> options = {});
  /// For an Env or a MultiAgentEnv that is made as E(), or as E(options).
  template <class E, class... Options>
    requires std::derived_from<E, Env> || std::derived_from<E, MultiAgentEnv>
  void add_env(std::string name, std::string summary = {}) {
    const auto read = []([[maybe_unused]] const Config& env) -> EnvBatchFactory {
      const auto make = [](const Options&... options, const EnvBatchOptions& batch) {
        return make_envs<E>(batch, options...);
      };
      return std::bind_front(make, read_options<Options>({env})...);
    };
    add_env(std::move(name), std::move(summary), read, describe_all<Options...>());
  }
  /// For a BatchedEnv that is made as E(batch), or as E(batch, options), from EnvBatchOptions.
  template <std::derived_from<BatchedEnv> E, class... Options>
  void add_batched_env(std::string name, std::string summary = {}) {
    const auto read = []([[maybe_unused]] const Config& env) -> EnvBatchFactory {
      const auto make = [](const Options&... options, const EnvBatchOptions& batch) {
        return std::make_shared<E>(batch, options...);
      };
      return std::bind_front(make, read_options<Options>({env})...);
    };
    add_env(std::move(name), std::move(summary), read, describe_all<Options...>());
  }

  void add_network(std::string name, std::string summary, NetworkFactory build,
                   std::vector<OptionInfo> options = {});
  /// `build(options, request)` returns the module.
  template <class Options, class Build>
  void add_network(std::string name, std::string summary, Build build) {
    const NetworkFactory read_and_build = [build](const NetworkRequest& request) -> Network {
      return build(read_options<Options>(request.sections), request);
    };
    add_network(std::move(name), std::move(summary), read_and_build, describe_all<Options>());
  }
  /// Calls `register_layer`, and makes the layer a `network.name`. Its options need the members
  /// `in` and `out`, which the loss sets.
  template <std::derived_from<torch::nn::Module> M>
  void add_layer(std::string name, std::string summary = {}) {
    LayerType type = layer_type<M>(std::move(name), std::move(summary));
    add_as_network(type);
    register_layer(std::move(type));
  }

  /// For `estimator.name`. It is made as E(critic, options), or as E(actor, critic, options).
  template <std::derived_from<ValueEstimator> E, class Options>
  void add_estimator(std::string name, std::string summary = {}) {
    const auto build = [](const Config& section,
                          [[maybe_unused]] const std::shared_ptr<Actor>& actor,
                          const std::shared_ptr<Critic>& critic) {
      if constexpr (std::constructible_from<E, std::shared_ptr<Critic>, Options>) {
        return std::make_shared<E>(critic, read_options<Options>({section}));
      } else {
        return std::make_shared<E>(actor, critic, read_options<Options>({section}));
      }
    };
    add(EstimatorEntry{std::move(name), std::move(summary), build, describe_all<Options>()});
  }

  /// For `hooks.<name>`. It is made as H(options), or as H(options, agent, context). A hook with no
  /// options leaves them out. Those two references do not last: later, use `run.agent()`.
  template <std::derived_from<Hook> H, class... Options>
  void add_hook(std::string name, std::string summary = {}) {
    const auto build = []([[maybe_unused]] const Config& section,
                          [[maybe_unused]] const Agent& agent, [[maybe_unused]] Context& context) {
      if constexpr (std::constructible_from<H, Options...>) {
        return std::make_shared<H>(read_options<Options>(section, context)...);
      } else {
        return std::make_shared<H>(read_options<Options>(section, context)..., agent, context);
      }
    };
    add(HookEntry{std::move(name), std::move(summary), build, describe_all<Options...>()});
  }

  /// For a hook that a function builds, from its section.
  void add_hook(HookEntry entry) { add(std::move(entry)); }

  /// For `replay.sampler.name`. It is made as S(options), or as S(options, replay_options). A
  /// sampler with no options leaves them out.
  template <std::derived_from<Sampler> S, class... Options>
  void add_sampler(std::string name, std::string summary = {}) {
    const auto build = []([[maybe_unused]] const Config& section,
                          [[maybe_unused]] const ReplayOptions& replay) {
      if constexpr (std::constructible_from<S, Options...>) {
        return std::make_shared<S>(read_options<Options>({section})...);
      } else {
        return std::make_shared<S>(read_options<Options>({section})..., replay);
      }
    };
    add(SamplerEntry{std::move(name), std::move(summary), build, describe_all<Options...>()});
  }

  /// For `self_play.opponents`, `eval.opponent` and `wick match`.
  void add_opponent(OpponentEntry entry);
  void add_opponent(std::string name, std::string summary, Script script);

  const LossEntry& loss(std::string_view name) const;
  const std::vector<LossEntry>& losses() const { return losses_; }
  const std::vector<EnvEntry>& envs() const { return envs_; }
  const std::vector<NetworkEntry>& networks() const { return networks_; }
  const std::vector<EstimatorEntry>& estimators() const { return estimators_; }
  const std::vector<HookEntry>& hooks() const { return hooks_; }
  const std::vector<SamplerEntry>& samplers() const { return samplers_; }
  const std::vector<OpponentEntry>& opponents() const { return opponents_; }

 private:
  void add(EstimatorEntry entry);
  void add(HookEntry entry);
  void add(SamplerEntry entry);
  void add_as_network(const LayerType& layer);

  template <class Options>
  static Options read_options(const std::vector<Config>& sections) {
    Options options;
    for (const Config& section : sections) {
      if constexpr (requires { options.read(section); }) {
        options.read(section);
      } else {
        section.read(options.fields());
      }
    }
    return options;
  }
  template <class Options>
  static Options read_options(const Config& section, Context& context) {
    Options options;
    if constexpr (requires { options.read(section, context); }) {
      options.read(section, context);
    } else if constexpr (requires { options.read(section); }) {
      options.read(section);
    } else {
      context.read(section, options.fields());
    }
    return options;
  }
  /// A struct with a `read` may have inherited a table that it does not use.
  template <class Options>
  static std::vector<OptionInfo> describe_one() {
    constexpr bool kReadsItself = requires { &Options::read; };
    return kReadsItself ? std::vector<OptionInfo>() : describe_options<Options>();
  }
  template <class... Options>
  static std::vector<OptionInfo> describe_all() {
    std::vector<OptionInfo> all;
    (std::ranges::move(describe_one<Options>(), std::back_inserter(all)), ...);
    return all;
  }

  std::vector<LossEntry> losses_;
  std::vector<EnvEntry> envs_;
  std::vector<NetworkEntry> networks_;
  std::vector<EstimatorEntry> estimators_;
  std::vector<HookEntry> hooks_;
  std::vector<SamplerEntry> samplers_;
  std::vector<OpponentEntry> opponents_;
  /// Wick's names that are newer than the first release. A program may have had one first, so its
  /// own part takes the place of Wick's.
  std::vector<std::string> yielding_ = {"loss pqn",
                                        "loss tqc",
                                        "loss crossq",
                                        "loss redq",
                                        "loss cql",
                                        "loss discrete_cql",
                                        "loss discrete_iql",
                                        "loss awac",
                                        "loss bc",
                                        "loss dagger",
                                        "loss gail",
                                        "loss ippo",
                                        "loss mappo",
                                        "loss vdn",
                                        "loss qmix",
                                        "estimator multi_agent_gae",
                                        "network simba",
                                        "network renorm_mlp",
                                        "environment BitFlip-v0",
                                        "environment TensorCartPole-v1",
                                        "environment TensorPendulum-v1",
                                        "environment TwoStep-v0",
                                        "environment Spread-v0",
                                        "environment TicTacToe-v0",
                                        "environment ConnectFour-v0",
                                        "environment pettingzoo:",
                                        "opponent random",
                                        "opponent perfect",
                                        "opponent win_or_block",
                                        "hook rnd",
                                        "sampler hindsight"};
};

}  // namespace wick
