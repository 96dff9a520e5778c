#include <wick/modules/detail/architecture.h>

#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/detail/built_in_policies.h>

#include <algorithm>

namespace wick::detail {
namespace {

/// Whether this path of a flattened description is a key of a layer that a user has registered.
bool is_in_registered_layer(const Json& leaves, const std::string& path) {
  return leaves.contains(path.substr(0, path.rfind('/')) + "/layer");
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

const char* advice_for_difference(const std::string& path) {
  if (path.starts_with("/action/")) return ". It was made for another action.";
  if (path.ends_with("/activation")) return ". Use the same network.activation.";
  if (path.find("/in_keys/") != std::string::npos)
    return ". It reads other observations: use the same task and network.<role>.inputs.";
  return ". Use the same network and policy settings.";
}

}  // namespace

int oldest_version_of(const std::string& description) {
  const Json leaves = Json::parse(description).flatten();
  int version = 1;
  for (const auto& [path, value] : leaves.items()) {
    // An older reader would leave it out, and the sizes of the weights may still fit.
    if (path.find("/padding/") != std::string::npos && value != 0) return 3;
    for (const char* addition : {"/start", "/whole", "/parts", "/units"}) {
      if (path.find(addition) != std::string::npos) version = 2;
    }
  }
  return version;
}

bool has_custom_parts(const std::string& description) {
  const Json leaves =
      from_description(description, [](const Json& json) { return json.flatten(); });
  for (const auto& [path, value] : leaves.items()) {
    if (path.ends_with("/type") && value == "custom") return true;
  }
  return false;
}

bool has_unregistered_parts(const std::string& description) {
  const Json leaves = Json::parse(description).flatten();
  for (const auto& [path, value] : leaves.items()) {
    if (path.ends_with("/type") && value == "custom" && !is_in_registered_layer(leaves, path))
      return true;
  }
  return false;
}

bool has_same_outline(const std::string& saved, const std::string& own) {
  const auto outline = [](const Json& json) {
    return json.at("type").get<std::string>() + ": " + layers_in_words(json);
  };
  return from_description(saved, outline) == from_description(own, outline);
}

void check_same_architecture(const std::string& saved, const std::string& own) {
  const auto leaves = [](const Json& json) { return json.flatten(); };
  const Json theirs = from_description(saved, leaves), ours = from_description(own, leaves);
  const std::string saved_layers = layers_in_words(Json::parse(saved)),
                    own_layers = layers_in_words(Json::parse(own));
  TORCH_CHECK_VALUE(saved_layers == own_layers, "the saved policy's network is [", saved_layers,
                    "], and this one's is [", own_layers,
                    "]. Use the same env and network settings.");
  // Only what both have: the shapes of the weights show up the rest.
  for (const auto& [path, value] : ours.items()) {
    // A registered layer is known by the name that it was given, whatever its class is called.
    if (path.ends_with("/name") && is_in_registered_layer(theirs, path)) continue;
    TORCH_CHECK_VALUE(theirs.value(path, value) == value, "the saved policy has ",
                      theirs.at(path).dump(), " as its ", path.substr(1), ", and this one has ",
                      value.dump(), advice_for_difference(path));
  }
  // No weight's shape need show a padding, and a convolution without any saves none.
  for (const Json* side : {&ours, &theirs}) {
    for (const auto& [path, unused] : side->items()) {
      const auto is_under = [&](const char* key) { return path.find(key) != std::string::npos; };
      if (!is_under("/padding/") || is_under("/options/")) continue;
      const Json was = theirs.value(path, Json(0)), is = ours.value(path, Json(0));
      TORCH_CHECK_VALUE(was == is, "the saved policy has ", was.dump(), " as its ", path.substr(1),
                        ", and this one has ", is.dump(), advice_for_difference(path));
    }
  }
}

std::string describe_specs(const EnvSpec& spec) {
  Json json = {{"observation", leaves_to_json(spec.observation)},
               {"action", spec_to_json(spec.action)},
               {"max_episode_steps", spec.max_episode_steps}};
  if (spec.agents) json["agents"] = agents_to_json(*spec.agents);
  return json.dump();
}

std::string describe_policy(const Policy& policy) {
  DescriptionNode node{layer_to_json(policy)};
  // Such an actor cannot be loaded, but its network can still be compared with another's.
  const auto* actor = dynamic_cast<const NetworkPolicy*>(&policy);
  if (actor && node.json.at("type") == "custom" && !node.json.contains("layer")) {
    Description description(node);
    save_network_and_keys(*actor, description);
  }
  return node.json.dump();
}

EnvSpec rebuild_specs(const std::string& description) {
  return from_description(description, [](const Json& json) {
    EnvSpec spec{leaves_from_json(json.at("observation")), spec_from_json(json.at("action")),
                 json.at("max_episode_steps")};
    if (json.contains("agents")) spec.agents = agents_from_json(json.at("agents")).joint().agents;
    return spec;
  });
}

std::shared_ptr<Policy> rebuild_policy(const std::string& description, int64_t numbers) {
  auto weights_left = static_cast<double>(numbers);
  const Network built = from_description(
      description, [&](const Json& json) { return layer_from_json(json, weights_left); });
  auto policy = std::dynamic_pointer_cast<Policy>(built.module());
  TORCH_CHECK_VALUE(policy, "its description is of a ", built.module()->name(), ", not a policy.");
  return policy;
}

}  // namespace wick::detail
