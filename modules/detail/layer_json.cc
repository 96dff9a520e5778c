#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/detail/layer_types.h>
#include <wick/modules/mlp.h>

#include <algorithm>

// A user's layer has the type "custom", and its own name and keys further in. So no name that a
// later Wick gives to a layer can change what an existing file means.
namespace wick::detail {
namespace {

Json saved_keys(const LayerType& type, const torch::nn::Module& layer) {
  DescriptionNode node;
  Description description(node);
  type.save(layer, description);
  return node.json;
}

/// An MLP's description stands for layers that are Wick's own, and all noisy or all plain.
bool has_mixed_layers(const torch::nn::Module& layer) {
  const auto* mlp = dynamic_cast<const MLP*>(&layer);
  return mlp && std::ranges::any_of(mlp->layers(), [&](const auto& each) {
           return !is_built_in(*each) ||
                  each->has_weight_noise() != mlp->layers()[0]->has_weight_noise();
         });
}

Network load_layer(const LayerType& type, const Json& keys, double& weights_left) {
  DescriptionNode node{keys, &weights_left};
  return type.load(Description(node));
}

Network load_custom_layer(const Json& json, double& weights_left) {
  TORCH_CHECK_VALUE(
      json.contains("layer"), "it has a ", json.at("name").get<std::string>(),
      " in it, which a file cannot describe, and which was not registered when it was saved. "
      "Build the policy in code, and call load_weights.");
  const std::vector<LayerType> types = registered_layers();
  const auto type = std::ranges::find(types, json.at("layer").get<std::string>(), &LayerType::name);
  TORCH_CHECK_VALUE(type != types.end(), "it has the layer ", json.at("layer").dump(),
                    " in it, which this program does not know. Call register_layer for it first.");
  return load_layer(*type, json.at("options"), weights_left);
}

}  // namespace

void check_known_name(bool known, const Json& name) {
  TORCH_CHECK_VALUE(known, "it uses ", name.dump(),
                    ", which this Wick does not know. Use a newer one.");
}

Json layer_to_json(const torch::nn::Module& layer) {
  // A subclass may compute something else, so it needs a registration of its own.
  const std::type_index own = typeid(layer);
  for (const LayerType& type : built_in_layers()) {
    if (type.type != own || has_mixed_layers(layer)) continue;
    Json json = saved_keys(type, layer);
    json["type"] = type.name;
    return json;
  }
  Json json = {{"type", "custom"}, {"name", layer.name()}};
  for (const LayerType& type : registered_layers()) {
    if (type.type == own) json.update({{"layer", type.name}, {"options", saved_keys(type, layer)}});
  }
  return json;
}

Network layer_from_json(const Json& json, double& weights_left) {
  const auto name = json.at("type").get<std::string>();
  if (name == "custom") return load_custom_layer(json, weights_left);
  const auto type = std::ranges::find(built_in_layers(), name, &LayerType::name);
  check_known_name(type != built_in_layers().end(), name);
  return load_layer(*type, json, weights_left);
}

}  // namespace wick::detail
