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

}  // namespace wick::detail
