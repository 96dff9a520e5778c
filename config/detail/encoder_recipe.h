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

  /// The normalisers, which all of an agent's networks share.
  const FeatureExtractor& start() const { return start_; }
  /// Adds a new encoder for each observation, and joins them. A lone vector needs nothing.
  void add_encoders(FeatureExtractor& extractor, const MLPOptions& defaults, Rng& rng) const;

 private:
  struct Input {
    std::string name;
    Key key;  // After its normaliser.
    Spec spec;
    Config section;
    std::string kind;
    bool is_convolved = false;
  };
  void add_normalizer(Input& input, int64_t features);
  void normalize_each_element(Input& input);
  /// What to call the stages for this observation.
  std::string unused_name(const Key& key) const;
  void add_encoder(FeatureExtractor& extractor, const Input& input, const MLPOptions& defaults,
                   Rng& rng) const;

  const Registry& registry_;
  std::vector<Input> inputs_;
  FeatureExtractor start_;
};

}  // namespace wick::detail
