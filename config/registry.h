#pragma once
#include <wick/config/context.h>
#include <wick/envs/env_batch.h>

namespace wick {

enum class Loop { kOnPolicy, kOffPolicy };

struct LossInfo {
  std::string name;
  std::string summary;  // For `wick list`.
  Loop loop = Loop::kOnPolicy;
  int64_t epochs = 1;  // The default of trainer.epochs.
};

/// Reads the `loss` section, and any other that it needs through the context.
using LossFactory = std::function<Agent(const Config& loss, Context& context)>;

struct NetworkRequest {
  /// The sizes `in` and `out`, and the loss's defaults for the rest.
  MLPOptions layers;
  Rng& rng;  // Draw the first weights from it, or from LibTorch's generator, which is seeded too.
  /// Where to read options from, in order: `network`, then `network.<role>`.
  std::vector<Config> sections;

  /// `layers`, with hidden, activation and init read from the sections.
  MLPOptions read_layers() const;
};

/// Returns a module from [*, in] to [*, out].
using NetworkFactory = std::function<Network(const NetworkRequest& request)>;

/// The names that a config can use. A new one has Wick's own. Add yours, and give it to `main`.
///
/// An options struct has defaults for its fields, and a method that reads them:
///   void read(const Config& section) { section.read("gamma", gamma, kFraction); }
class Registry {
 public:
  Registry();

  struct LossEntry : LossInfo {
    LossFactory build;
  };
  struct EnvEntry {
    std::string name, summary;
    std::function<EnvBatchFactory(const Config& env)> read;
  };
  struct NetworkEntry {
    std::string name, summary;
    NetworkFactory build;
  };

  void add_loss(LossInfo info, LossFactory build);
  /// `build(options, context)` returns the Agent. The options' `read` may also take the context,
  /// for coefficients with schedules.
  template <class Options, class Build>
  void add_loss(LossInfo info, Build build) {
    add_loss(std::move(info), LossFactory([build](const Config& loss, Context& context) -> Agent {
               Options options;
               if constexpr (requires { options.read(loss, context); }) {
                 options.read(loss, context);
               } else {
                 options.read(loss);
               }
               return build(options, context);
             }));
  }

  /// For any batched environment. `read` takes its options from the `env` section. A name that ends
  /// in a colon matches every name that starts with it.
  void add_env(std::string name, std::string summary,
               std::function<EnvBatchFactory(const Config& env)> read);
  /// For an Env that is made as E(), or as E(options).
  template <std::derived_from<Env> E, class... Options>
  void add_env(std::string name, std::string summary = {}) {
    add_env(std::move(name), std::move(summary),
            []([[maybe_unused]] const Config& env) -> EnvBatchFactory {
              return std::bind_front(
                  [](const Options&... options, const EnvBatchOptions& batch) {
                    return make_envs<E>(batch, options...);
                  },
                  read_options<Options>({env})...);
            });
  }

  void add_network(std::string name, std::string summary, NetworkFactory build);
  /// `build(options, request)` returns the module.
  template <class Options, class Build>
  void add_network(std::string name, std::string summary, Build build) {
    add_network(std::move(name), std::move(summary),
                NetworkFactory([build](const NetworkRequest& request) -> Network {
                  return build(read_options<Options>(request.sections), request);
                }));
  }

  const LossEntry& loss(std::string_view name) const;
  const std::vector<LossEntry>& losses() const { return losses_; }
  const std::vector<EnvEntry>& envs() const { return envs_; }
  const std::vector<NetworkEntry>& networks() const { return networks_; }

 private:
  template <class Options>
  static Options read_options(const std::vector<Config>& sections) {
    Options options;
    for (const Config& section : sections) options.read(section);
    return options;
  }

  std::vector<LossEntry> losses_;
  std::vector<EnvEntry> envs_;
  std::vector<NetworkEntry> networks_;
};

}  // namespace wick
