// Describing specs and architectures, and comparing descriptions.
#include <wick/modules/detail/architecture.h>

#include <wick/core/detail/action_parts.h>
#include <wick/modules/composite_actor.h>
#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/detail/exactly.h>
#include <wick/modules/detail/noisy_layers.h>
#include <wick/modules/deterministic_actor.h>
#include <wick/modules/encoders.h>
#include <wick/modules/normalizer.h>
#include <wick/modules/q_actors.h>

#include <algorithm>

namespace wick::detail {
namespace {

template <class Enum, size_t kCount>
std::string saved_name(const SavedNames<Enum, kCount>& names, Enum value) {
  const auto found = std::ranges::find(names, value, &SavedName<Enum>::value);
  TORCH_INTERNAL_ASSERT(found != names.end(), "an enumerator has no name in policy files");
  return found->name;
}

Json describe(const Keys& keys) {
  Json names = Json::array();
  for (const Key& key : keys) names.push_back(key.str());
  return names;
}

Json describe(const RecurrentKeys& keys) {
  return {{"input", keys.input.str()},
          {"output", keys.output.str()},
          {"state", keys.state.str()},
          {"is_init", keys.is_init.str()},
          {"continues", keys.continues.str()}};
}

// JSON has no infinity; an open bound is written as null.
Json describe(const Spec& spec) {
  Json out = {{"kind", saved_name(kSavedSpecKinds, spec.kind())},
              {"shape", spec.shape().vec()},
              {"dtype", std::string(c10::getDtypeNames(spec.dtype()).first)}};
  if (spec.is_discrete()) out["counts"] = spec.counts();
  if (spec.kind() == Spec::Kind::kBounded) out.update({{"low", spec.low()}, {"high", spec.high()}});
  if (has_start(spec.starts())) out["starts"] = spec.starts();
  if (!spec.whole().empty()) out["whole"] = spec.whole();
  for (const auto& [name, part] : spec.parts()) {
    out["parts"].push_back(describe(part));
    out["parts"].back()["name"] = name.str();
  }
  return out;
}

Json describe(const torch::nn::Module& module) {
  if (const auto* mlp = exactly<MLP>(module)) {
    std::vector<int64_t> sizes = {mlp->in_features()};
    for (const auto& layer : mlp->layers()) sizes.push_back(layer->weight().size(0));
    return {{"type", "mlp"},
            {"sizes", sizes},
            {"activation", saved_name(kSavedActivations, mlp->activation())},
            {"activate_last", mlp->activate_last()},
            {"noisy", !noisy_layers(*mlp).empty()}};
  }
  if (const auto* normalizer = exactly<Normalizer>(module)) {
    return {{"type", "normalizer"},
            {"features", normalizer->mean().numel()},
            {"clip", normalizer->clip()}};
  }
  if (exactly<DuelingHead>(module)) return {{"type", "dueling_head"}};
  if (exactly<Join>(module)) return {{"type", "join"}};
  if (const auto* flatten = exactly<Flatten>(module))
    return {{"type", "flatten"}, {"spec", describe(flatten->spec())}};
  if (const auto* conv = exactly<ConvNet>(module)) {
    const ConvNetOptions& o = conv->options();
    return {{"type", "conv"},
            {"shape", o.shape},
            {"channels_last", o.channels_last},
            {"channels", o.channels},
            {"kernels", o.kernels},
            {"strides", o.strides},
            {"features", o.features},
            {"activation", saved_name(kSavedActivations, o.activation)}};
  }
  if (const auto* core = exactly<Recurrent>(module)) {
    const auto& [cell, in, size, keys] = core->options();
    return {{"type", "recurrent"},
            {"cell", saved_name(kSavedCells, cell)},
            {"in", in},
            {"size", size},
            {"keys", describe(keys)}};
  }
  if (const auto* keyed = exactly<Keyed>(module)) {
    return {{"type", "keyed"},
            {"in_keys", describe(keyed->in_keys())},
            {"out_keys", describe(keyed->out_keys())},
            {"module", describe(*keyed->module())}};
  }
  if (const auto* sequence = exactly<Sequence>(module)) {
    Json stages = Json::array();
    for (const auto& stage : sequence->stages()) stages.push_back(describe(*stage));
    return {{"type", "sequence"}, {"names", sequence->named_children().keys()}, {"stages", stages}};
  }
  return {{"type", "custom"}, {"name", module.name()}};
}

Json describe_head(const Policy& policy) {
  if (const auto* actor = exactly<CategoricalActor>(policy)) {
    return {{"type", "categorical"}, {"one_hot", actor->one_hot()}};
  }
  if (const auto* actor = exactly<MultiCategoricalActor>(policy)) {
    return {{"type", "multi_categorical"}, {"action", describe(actor->spec())}};
  }
  if (const auto* actor = exactly<CompositeActor>(policy)) {
    return {{"type", "composite"}, {"action", describe(actor->spec())}};
  }
  if (const auto* actor = exactly<NormalActor>(policy)) {
    Json out = {{"type", "normal"}, {"action", describe(actor->bounds().spec)}};
    if (actor->head().standard) out["units"] = "standard";
    return out;
  }
  if (const auto* actor = exactly<TanhNormalActor>(policy)) {
    return {{"type", "tanh_normal"},
            {"action", describe(actor->bounds().spec)},
            {"initial_std", actor->options().initial_std},
            {"min_std", actor->options().min_std}};
  }
  if (const auto* actor = exactly<DeterministicActor>(policy)) {
    return {{"type", "deterministic"}, {"action", describe(actor->bounds().spec)}};
  }
  if (const auto* actor = exactly<QValueActor>(policy))
    return {{"type", "q_value"}, {"one_hot", actor->one_hot()}};
  if (const auto* actor = exactly<DistributionalQValueActor>(policy)) {
    return {{"type", "distributional_q_value"},
            {"one_hot", actor->one_hot()},
            {"atoms", actor->options().atoms},
            {"v_min", actor->options().v_min},
            {"v_max", actor->options().v_max}};
  }
  if (const auto* actor = exactly<QuantileQValueActor>(policy)) {
    return {{"type", "quantile_q_value"},
            {"one_hot", actor->one_hot()},
            {"quantiles", actor->quantiles()}};
  }
  return {{"type", "custom"}, {"name", policy.name()}};
}

/// Such as "normalizer, mlp".
std::string layers_in_words(const Json& json) {
  if (!json.is_object()) return {};
  for (const char* inner : {"network", "module"}) {
    if (json.contains(inner)) return layers_in_words(json.at(inner));
  }
  if (!json.contains("stages"))
    return json.contains("type") && json.at("type").is_string() ? json.at("type").get<std::string>()
                                                                : "";
  std::vector<std::string> stages;
  for (const Json& stage : json.at("stages")) stages.push_back(layers_in_words(stage));
  return c10::Join(", ", stages);
}

}  // namespace

std::vector<int64_t> starts_of(const Policy& policy) {
  if (const auto* actor = dynamic_cast<const CategoricalActor*>(&policy)) return {actor->start()};
  if (const auto* actor = dynamic_cast<const QValueActor*>(&policy)) return {actor->start()};
  if (const auto* actor = dynamic_cast<const MultiCategoricalActor*>(&policy))
    return actor->spec().starts();
  if (const auto* actor = dynamic_cast<const CompositeActor*>(&policy))
    return actor->spec().starts();
  return {};
}

int oldest_version_of(const std::string& description) {
  const Json leaves = Json::parse(description).flatten();
  for (const auto& [path, value] : leaves.items()) {
    for (const char* addition : {"/start", "/whole", "/parts", "/units"}) {
      if (path.find(addition) != std::string::npos) return 2;
    }
  }
  return 1;
}

bool has_custom_parts(const std::string& description) {
  const Json leaves =
      from_description(description, [](const Json& json) { return json.flatten(); });
  for (const auto& [path, value] : leaves.items()) {
    if (path.ends_with("/type") && value == "custom") return true;
  }
  return false;
}

void check_same_architecture(const std::string& saved, const std::string& own) {
  const auto leaves = [](const Json& json) { return json.flatten(); };
  const Json theirs = from_description(saved, leaves), ours = from_description(own, leaves);
  const auto normalises = [](const Json& flat) {
    return std::find(flat.begin(), flat.end(), "normalizer") != flat.end();
  };
  TORCH_CHECK_VALUE(normalises(theirs) == normalises(ours), "the saved policy ",
                    normalises(theirs) ? "normalises its observations, and this one does not"
                                       : "does not normalise its observations, and this one does",
                    ". Set env.normalize_observations to ",
                    normalises(theirs) ? "true." : "false.");
  const std::string saved_layers = layers_in_words(Json::parse(saved)),
                    own_layers = layers_in_words(Json::parse(own));
  TORCH_CHECK_VALUE(saved_layers == own_layers, "the saved policy's network is [", saved_layers,
                    "], and this one's is [", own_layers,
                    "]. Use the same env and network settings.");
  // Only what both have: the shapes of the weights show up the rest.
  for (const auto& [path, value] : ours.items()) {
    TORCH_CHECK_VALUE(theirs.value(path, value) == value, "the saved policy has ",
                      theirs.at(path).dump(), " as its ", path.substr(1), ", and this one has ",
                      value.dump(),
                      path.starts_with("/action/") ? ". It was made for another action."
                                                   : ". Use the same network and policy settings.");
  }
}

std::string describe_specs(const EnvSpec& spec) {
  Json observation = Json::array();
  for (const auto& [key, leaf] : spec.observation) {
    observation.push_back(describe(leaf));
    observation.back()["key"] = key.str();
  }
  return Json{{"observation", observation},
              {"action", describe(spec.action)},
              {"max_episode_steps", spec.max_episode_steps}}
      .dump();
}

std::string describe_policy(const Policy& policy) {
  Json out = describe_head(policy);
  if (out.contains("one_hot") && has_start(starts_of(policy))) out["start"] = starts_of(policy)[0];
  if (const auto* actor = dynamic_cast<const NetworkPolicy*>(&policy)) {
    out["network"] = describe(*actor->network());
    out["keys"] = {{"action", actor->keys().action.str()},
                   {"log_prob", actor->keys().log_prob.str()},
                   {"mask", actor->mask_key().str()}};
  }
  return out.dump();
}

}  // namespace wick::detail
