#include <wick/core/detail/action_parts.h>
#include <wick/modules/detail/architecture_json.h>

#include <algorithm>
#include <cmath>

namespace wick::detail {
namespace {

Choices<Spec::Kind> spec_kind_names() {
  using enum Spec::Kind;
  return {{"bounded", kBounded},
          {"unbounded", kUnbounded},
          {"categorical", kCategorical},
          {"one_hot", kOneHot},
          {"multi_categorical", kMultiCategorical},
          {"composite", kComposite}};
}

std::string spec_kind_name(Spec::Kind kind) {
  const Choices<Spec::Kind> names = spec_kind_names();
  return std::ranges::find(names, kind, [](const auto& named) { return named.second; })->first;
}

Spec::Kind spec_kind(const Json& name) {
  const Choices<Spec::Kind> names = spec_kind_names();
  const auto found = std::ranges::find(names, name.get<std::string>(),
                                       [](const auto& named) { return named.first; });
  check_known_name(found != names.end(), name);
  return found->second;
}

Spec plain_spec_from_json(const Json& json) {
  const auto kind = spec_kind(json.at("kind"));
  const auto starts = json.value("starts", std::vector<int64_t>());
  if (kind == Spec::Kind::kCategorical)
    return Spec::categorical(json.at("counts").at(0), starts.empty() ? 0 : starts[0]);
  if (kind == Spec::Kind::kOneHot) return Spec::one_hot(json.at("counts").at(0));
  if (kind == Spec::Kind::kMultiCategorical)
    return Spec::multi_categorical(json.at("counts"), starts);
  const auto shape = json.at("shape").get<std::vector<int64_t>>();
  const auto& types = c10::getStringToDtypeMap();
  const auto type = types.find(json.at("dtype").get<std::string>());
  TORCH_CHECK_VALUE(type != types.end(), "it has a spec of the unknown type ",
                    json.at("dtype").dump(), ".");
  if (kind == Spec::Kind::kUnbounded) return Spec::unbounded(shape, type->second);
  const auto side = [&](const char* name, float open) {
    std::vector<float> bounds;
    for (const Json& bound : json.at(name))
      bounds.push_back(bound.is_null() ? open : bound.get<float>());
    return bounds;
  };
  return Spec::bounded(shape, side("low", -INFINITY), side("high", INFINITY), type->second);
}

}  // namespace

// JSON has no infinity; an open bound is written as null.
Json spec_to_json(const Spec& spec) {
  Json out = {{"kind", spec_kind_name(spec.kind())},
              {"shape", spec.shape().vec()},
              {"dtype", std::string(c10::getDtypeNames(spec.dtype()).first)}};
  if (spec.is_discrete()) out["counts"] = spec.counts();
  if (spec.kind() == Spec::Kind::kBounded) out.update({{"low", spec.low()}, {"high", spec.high()}});
  if (has_start(spec.starts())) out["starts"] = spec.starts();
  if (!spec.whole().empty()) out["whole"] = spec.whole();
  for (const auto& [name, part] : spec.parts()) {
    out["parts"].push_back(spec_to_json(part));
    out["parts"].back()["name"] = name.str();
  }
  return out;
}

Spec spec_from_json(const Json& json) {
  if (!json.contains("parts")) {
    const Spec spec = plain_spec_from_json(json);
    return json.contains("whole") ? spec.rounded(json.at("whole")) : spec;
  }
  std::vector<Spec::Part> parts;
  for (const Json& part : json.at("parts"))
    parts.push_back({part.at("name").get<std::string>(), spec_from_json(part)});
  return Spec::composite(std::move(parts));
}

Json leaves_to_json(const CompositeSpec& leaves) {
  Json all = Json::array();
  for (const auto& [key, leaf] : leaves) {
    all.push_back(spec_to_json(leaf));
    all.back()["key"] = key.str();
  }
  return all;
}

CompositeSpec leaves_from_json(const Json& json) {
  CompositeSpec leaves;
  for (const Json& leaf : json) leaves.set(leaf.at("key").get<std::string>(), spec_from_json(leaf));
  return leaves;
}

Json agents_to_json(const MultiAgentSpec& spec) {
  Json out = {{"teams", spec.teams}, {"max_episode_steps", spec.max_episode_steps}};
  if (spec.state) out["state"] = spec_to_json(*spec.state);
  for (size_t i = 0; i < spec.groups.size(); ++i) {
    const AgentGroup& group = spec.groups[i];
    std::vector<std::string> names;
    for (int64_t agent = spec.first_of(i); agent < spec.first_of(i + 1); ++agent)
      names.push_back(spec.name_of(agent));
    out["groups"].push_back({{"name", group.name},
                             {"agents", names},
                             {"observation", leaves_to_json(group.observation)},
                             {"action", spec_to_json(group.action)}});
  }
  return out;
}

MultiAgentSpec agents_from_json(const Json& json) {
  MultiAgentSpec spec{.teams = json.at("teams"), .max_episode_steps = json.at("max_episode_steps")};
  if (json.contains("state")) spec.state = spec_from_json(json.at("state"));
  for (const Json& group : json.at("groups")) {
    const auto names = group.at("agents").get<std::vector<std::string>>();
    spec.groups.push_back({group.at("name"), std::ssize(names),
                           leaves_from_json(group.at("observation")),
                           spec_from_json(group.at("action")), names});
  }
  return spec;
}

}  // namespace wick::detail
