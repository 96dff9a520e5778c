#pragma once
#include <wick/envs/multi_agent_spec.h>
#include <wick/modules/description.h>

#include <nlohmann/json.hpp>

// Specs and layers as JSON.
namespace wick::detail {

using Json = nlohmann::json;

struct DescriptionNode {
  Json json = Json::object();
  double* weights_left = nullptr;  // Of the whole file, while it is being read.
};

Json spec_to_json(const Spec& spec);
Spec spec_from_json(const Json& json);
Json leaves_to_json(const CompositeSpec& leaves);
CompositeSpec leaves_from_json(const Json& json);
Json agents_to_json(const MultiAgentSpec& spec);
MultiAgentSpec agents_from_json(const Json& json);

/// A layer that has no registration is described by its name alone.
Json layer_to_json(const torch::nn::Module& layer);
/// The layer, with blank weights, which are counted off `weights_left`.
Network layer_from_json(const Json& json, double& weights_left);

/// Throws, unless `known`, that the file is from a newer Wick.
void check_known_name(bool known, const Json& name);

/// Calls `read` on the parsed text. Any fault in the JSON becomes a ValueError.
template <class Read>
auto from_description(const std::string& text, Read read) {
  try {
    return read(Json::parse(text, [](int depth, auto, auto&) {
      TORCH_CHECK_VALUE(depth <= 64, "its description is nested too deeply.");
      return true;
    }));
  } catch (const Json::exception& error) {
    TORCH_CHECK_VALUE(false, "its description is malformed: ", error.what());
  }
}

}  // namespace wick::detail
