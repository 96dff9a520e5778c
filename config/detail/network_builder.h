#pragma once
#include <wick/config/detail/encoder_recipe.h>
#include <wick/config/detail/sections.h>

namespace wick::detail {

/// Builds an agent's networks from the `network` section. Context describes its methods.
class NetworkBuilder {
 public:
  NetworkBuilder(Config root, const Registry& registry, EnvSpec spec, uint64_t seed);

  Rng& rng() { return rng_; }
  void set_defaults(const MLPOptions& options, const std::string& name);
  void share_trunk();
  /// Call it before asking for a network that reads the state.
  void add_state(const Spec& state);
  std::shared_ptr<TensorDictModule> network(const Role& role);
  std::shared_ptr<TensorDictModule> dueling_network(const Role& role, int64_t atoms);
  const Sequence::Stages& memories() const { return memories_; }
  const Context::Networks& built() const { return built_; }

 private:
  Config section() const { return root_.section("network"); }
  /// The kind that `own`, or else the `network` section, names.
  const Registry::NetworkEntry& kind_of(const Config& own) const;
  /// Fails at `key` unless that kind is the MLP, whose layers it shares out.
  void require_mlp(const Config& own, const std::string& key) const;
  NetworkRequest request_for(const Role& role, const Config& own,
                             const FeatureExtractor& extractor);
  /// The normalisers and new encoders. With a `role`, they are for that network alone.
  FeatureExtractor encoded(const Config* role = nullptr, bool reads_state = false);
  bool has_own_inputs(const Config& role) const;
  /// Adds a stage of these hidden layers.
  void add_trunk(FeatureExtractor& extractor, const std::vector<Config>& sections,
                 MLPOptions options);
  /// network.recurrent.
  RecurrentLayerKeys shared_recurrent_keys() const;
  /// That, as network.<role>.recurrent overrides it; or nothing without such a section.
  std::optional<RecurrentLayerKeys> own_recurrent_keys(const Config& role) const;
  /// Adds the layer, if there is one. Its section is in `parent`.
  void add_recurrent(FeatureExtractor& extractor, const RecurrentLayerKeys& keys,
                     const Config& parent, const std::string& role);
  /// Says so if no layer of the network has taken its norm, dropout or activation.
  void note_idle_layers(const Role& role, const NetworkRequest& request,
                        const torch::nn::Module& whole) const;
  /// What comes before the next network's own layers.
  FeatureExtractor extractor_for(const Role& role);
  /// Fails once all the networks so far cannot be trained in this machine's memory.
  void count_weights(const torch::nn::Module& network);

  Config root_;
  const Registry& registry_;
  EnvSpec spec_;
  Rng rng_;
  EncoderRecipe encoders_;
  std::optional<EncoderRecipe> state_encoders_;  // Those, and one for the global state.
  MLPOptions defaults_;
  size_t default_kind_ = 0;
  Activation default_activation_ = defaults_.activation;  // A trunk's options overwrite the above.
  std::vector<torch::Tensor> weights_;
  Context::Networks built_;
  std::optional<FeatureExtractor> shared_;  // Once there is a trunk, or a memory to share.
  bool may_share_ = false, has_trunk_ = false;
  Sequence::Stages memories_;  // Each recurrent layer, after the stages that lead to it.
};

}  // namespace wick::detail
