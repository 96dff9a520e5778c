#include <wick/envs/detail/gym_specs.h>

#include <wick/envs/multi_agent_spec.h>

#include <limits>

namespace wick::detail {
namespace {

/// A single bound stands for all, and null for `infinity`.
std::vector<float> gym_bounds(const nlohmann::json& given, size_t count, float infinity) {
  std::vector<float> bounds;
  for (const nlohmann::json& bound : given)
    bounds.push_back(bound.is_null() ? infinity : bound.get<float>());
  if (bounds.size() == 1) return std::vector<float>(count, bounds[0]);
  return bounds;
}

Spec gym_leaf_spec(const nlohmann::json& leaf) {
  const auto numbers = [&](const char* name) { return leaf.at(name).get<std::vector<int64_t>>(); };
  const auto type = leaf.at("type").get<std::string>();
  if (type == "choice") return Spec::categorical(numbers("counts").at(0), numbers("starts").at(0));
  if (type == "choices") return Spec::multi_categorical(numbers("counts"), numbers("starts"));
  const std::vector<int64_t> shape = numbers("shape");
  if (type == "mask") return Spec::unbounded(shape, torch::kBool);

  const torch::Dtype dtype = type == "uint8" ? torch::kByte : torch::kFloat;
  Spec unbounded = Spec::unbounded(shape, dtype);
  const nlohmann::json &low = leaf.at("low"), &high = leaf.at("high");
  const auto is_open = [](const nlohmann::json& side) {
    return side.size() == 1 && side.front().is_null();
  };
  if (is_open(low) && is_open(high)) return unbounded;
  constexpr float kOpenBound = std::numeric_limits<float>::infinity();
  return Spec::bounded(shape, gym_bounds(low, unbounded.numel(), -kOpenBound),
                       gym_bounds(high, unbounded.numel(), kOpenBound), dtype);
}

Spec gym_action_spec(const nlohmann::json& action) {
  if (!action.contains("parts")) {
    const Spec spec = gym_leaf_spec(action);
    return action.contains("whole") ? spec.rounded(action.at("whole")) : spec;
  }
  std::vector<Spec::Part> parts;
  for (const nlohmann::json& part : action.at("parts"))
    parts.push_back({gym_key(part), gym_action_spec(part)});
  return Spec::composite(std::move(parts));
}

EnvSpec gym_agent_spec(const nlohmann::json& env) {
  CompositeSpec observation;
  for (const nlohmann::json& leaf : env.at("observation"))
    observation.set(gym_key(leaf), gym_leaf_spec(leaf));
  return {std::move(observation), gym_action_spec(env.at("action")),
          env.at("limit").get<int64_t>()};
}

}  // namespace

Key gym_key(const nlohmann::json& entry) {
  const auto levels = entry.at("key").get<std::vector<std::string>>();
  Key key = Key::literal(levels.at(0));
  for (size_t i = 1; i < levels.size(); ++i) key = key / Key::literal(levels[i]);
  return key;
}

EnvSpec gym_env_spec(const nlohmann::json& env) {
  if (!env.contains("groups")) return gym_agent_spec(env);
  MultiAgentSpec spec{.teams = env.at("teams"), .max_episode_steps = env.at("limit")};
  if (!env.at("state").is_null()) spec.state = gym_leaf_spec(env.at("state"));
  for (const nlohmann::json& group : env.at("groups")) {
    const EnvSpec one = gym_agent_spec(group);
    const auto names = group.at("agents").get<std::vector<std::string>>();
    spec.groups.push_back(
        {group.at("name"), std::ssize(names), one.observation, one.action, names});
  }
  return spec.joint();
}

}  // namespace wick::detail
