#include <wick/modules/description.h>

#include <wick/core/detail/overloaded.h>
#include <wick/modules/detail/architecture_json.h>

#include <algorithm>
#include <cmath>

namespace wick {
namespace {

using detail::Json;

Json::json_pointer pointer_to(const std::string& key) {
  Json::json_pointer pointer;
  for (const std::string& level : Key(key).levels()) pointer /= level;
  return pointer;
}

template <class T>
Json field_to_json(const T& value) {
  return value;
}
template <class T>
void field_from_json(const Json& json, T& value) {
  json.get_to(value);
}

// JSON has no infinity, so that is written as text.
Json field_to_json(double value) {
  return std::isinf(value) ? Json(value > 0 ? "inf" : "-inf") : Json(value);
}
void field_from_json(const Json& json, double& value) {
  if (json == "inf" || json == "-inf") {
    value = json == "inf" ? Range::kNoLimit : -Range::kNoLimit;
  } else {
    json.get_to(value);
  }
}

template <class T>
Json field_to_json(const std::optional<T>& value) {
  return value ? field_to_json(*value) : Json();
}
template <class T>
void field_from_json(const Json& json, std::optional<T>& value) {
  value.reset();
  if (!json.is_null()) field_from_json(json, value.emplace());
}

Json field_to_json(const Keys& keys) {
  Json names = Json::array();
  for (const Key& key : keys) names.push_back(key.str());
  return names;
}
void field_from_json(const Json& json, Keys& keys) {
  const auto names = json.get<std::vector<std::string>>();
  keys.assign(names.begin(), names.end());
}

Json field_to_json(const Schedule& schedule) {
  return {schedule.start, schedule.end, schedule.frames, schedule.curve};
}
void field_from_json(const Json& json, Schedule& schedule) {
  schedule = {json.at(0), json.at(1), json.at(2), json.at(3)};
}

Json fields_to_json(const Fields& fields) {
  Json json = Json::object();
  for (const Field& field : fields) {
    const auto name_of = [&](const Field::Choice& choice) -> Json {
      TORCH_CHECK_VALUE(choice.get(), "The value of \"", field.name, "\" has no name to save.");
      return choice.names[*choice.get()];
    };
    json[field.name] = std::visit(
        detail::Overloaded{[&](Field::Section) { return fields_to_json(field.children); }, name_of,
                           [](const auto* value) { return field_to_json(*value); }},
        field.value);
  }
  return json;
}

void fields_from_json(const Json& json, const Fields& fields) {
  for (const Field& field : fields) {
    if (!json.contains(field.name)) continue;
    const Json& saved = json.at(field.name);
    const auto choose = [&](const Field::Choice& choice) {
      const auto found = std::ranges::find(choice.names, saved.get<std::string>());
      detail::check_known_name(found != choice.names.end(), saved);
      choice.set(found - choice.names.begin());
    };
    std::visit(detail::Overloaded{[&](Field::Section) { fields_from_json(saved, field.children); },
                                  choose, [&](auto* value) { field_from_json(saved, *value); }},
               field.value);
  }
}

template <class T>
T saved_value(const Json& json, const std::string& key) {
  T value{};
  field_from_json(json.at(pointer_to(key)), value);
  return value;
}

}  // namespace

void Description::set(const std::string& key, bool value) {
  node_.json[pointer_to(key)] = field_to_json(value);
}
void Description::set(const std::string& key, int64_t value) {
  node_.json[pointer_to(key)] = field_to_json(value);
}
void Description::set(const std::string& key, double value) {
  node_.json[pointer_to(key)] = field_to_json(value);
}
void Description::set(const std::string& key, const std::string& value) {
  node_.json[pointer_to(key)] = field_to_json(value);
}
void Description::set(const std::string& key, const std::vector<int64_t>& values) {
  node_.json[pointer_to(key)] = field_to_json(values);
}
void Description::set(const std::string& key, const std::vector<std::string>& values) {
  node_.json[pointer_to(key)] = field_to_json(values);
}
void Description::set(const std::string& key, const Keys& keys) {
  node_.json[pointer_to(key)] = field_to_json(keys);
}
void Description::set(const std::string& key, const Spec& spec) {
  node_.json[pointer_to(key)] = detail::spec_to_json(spec);
}

void Description::set_layer(const std::string& key, const torch::nn::Module& layer) {
  node_.json[pointer_to(key)] = detail::layer_to_json(layer);
}

void Description::set_layers(const std::string& key, const Sequence::Stages& layers) {
  Json list = Json::array();
  for (const auto& layer : layers) list.push_back(detail::layer_to_json(*layer));
  node_.json[pointer_to(key)] = std::move(list);
}

void Description::set_fields(const Fields& fields) { node_.json.update(fields_to_json(fields)); }

bool Description::has(const std::string& key) const { return node_.json.contains(pointer_to(key)); }
bool Description::flag(const std::string& key) const { return saved_value<bool>(node_.json, key); }
int64_t Description::integer(const std::string& key) const {
  return saved_value<int64_t>(node_.json, key);
}
double Description::number(const std::string& key) const {
  return saved_value<double>(node_.json, key);
}
std::string Description::text(const std::string& key) const {
  return saved_value<std::string>(node_.json, key);
}
std::vector<int64_t> Description::integers(const std::string& key) const {
  return saved_value<std::vector<int64_t>>(node_.json, key);
}
std::vector<std::string> Description::texts(const std::string& key) const {
  return saved_value<std::vector<std::string>>(node_.json, key);
}
Keys Description::keys(const std::string& key) const { return saved_value<Keys>(node_.json, key); }
Spec Description::spec(const std::string& key) const {
  return detail::spec_from_json(node_.json.at(pointer_to(key)));
}

Network Description::layer(const std::string& key) const {
  return detail::layer_from_json(node_.json.at(pointer_to(key)), *node_.weights_left);
}

Sequence::Stages Description::layers(const std::string& key) const {
  Sequence::Stages stages;
  for (const Json& json : node_.json.at(pointer_to(key))) {
    const Network layer = detail::layer_from_json(json, *node_.weights_left);
    stages.push_back(std::dynamic_pointer_cast<TensorDictModule>(layer.module()));
  }
  return stages;
}

void Description::read_fields(const Fields& fields) const {
  fields_from_json(node_.json, fields);
  check_fields(fields);
}

void Description::claim_weights(int64_t rows, int64_t columns) const {
  *node_.weights_left -= static_cast<double>(rows) * static_cast<double>(columns);
  TORCH_CHECK_VALUE(rows > 0 && columns > 0 && *node_.weights_left >= 0,
                    "its architecture needs more weights than it has.");
}

}  // namespace wick
