#pragma once
// The stages that lead from an environment's observations to one vector of features.
#include <wick/config/registry.h>

namespace wick::detail {

struct FeatureExtractor {
  /// The stage's last output becomes the features.
  void add(std::string name, std::shared_ptr<TensorDictModule> stage, int64_t size);
  /// These stages, and then `head`.
  std::shared_ptr<TensorDictModule> before(std::shared_ptr<TensorDictModule> head) const;

  Sequence::Stages stages;
  std::vector<std::string> names;
  Key key = "observation";
  int64_t features = 0;
};

/// env.normalize_observations and network.encoders.
class EncoderRecipe {
 public:
  EncoderRecipe(const Config& root, const Registry& registry, const CompositeSpec& observation);

  /// The same with one more observation.
  EncoderRecipe with(const Config& root, const Key& key, const Spec& spec) const;
  /// The same for only the observations that `role` names under "inputs".
  EncoderRecipe narrowed(const Config& role, const Keys& names) const;

  /// The normalisers, which all of an agent's networks share, and a new encoder for each
  /// observation, joined. A lone vector needs no encoder.
  FeatureExtractor encode(const MLPOptions& defaults, Rng& rng) const;

 private:
  struct Input {
    std::string name;
    Key observed;
    Key key;  // After its normaliser.
    Spec spec;
    Config section;
    std::string kind;
    bool is_convolved = false;
    FeatureExtractor normalizer;  // The stages up to `key`.
  };
  void add_input(const Config& root, const Key& key, const Spec& spec);
  static void add_normalizer(Input& input, int64_t features);
  static void normalize_each_element(Input& input);
  /// What to call the stages for this observation.
  std::string unused_name(const Key& key) const;
  void add_encoder(FeatureExtractor& extractor, const Input& input, const MLPOptions& defaults,
                   Rng& rng) const;

  const Registry& registry_;
  bool normalizes_;
  bool is_usual_;  // Whether it has only plain vectors, and the config names no encoder.
  std::vector<Input> inputs_;
};

}  // namespace wick::detail
