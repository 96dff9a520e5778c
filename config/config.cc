#include <wick/config/config.h>

#include <wick/config/detail/document.h>
#include <wick/config/detail/edition.h>
#include <wick/config/detail/key_advice.h>
#include <wick/config/detail/moving_keys.h>
#include <wick/config/detail/spelling.h>
#include <wick/config/detail/unknown_key.h>

#include <c10/util/Exception.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace wick {
namespace {

using namespace detail;

Node scalar(std::string text) { return {.kind = Node::Kind::kScalar, .text = std::move(text)}; }

std::string in_quotes(const std::string& text) {
  return '"' + text.substr(0, 80) + (text.size() > 80 ? "...\"" : "\"");
}

std::string found(const Node& node) {
  if (node.kind == Node::Kind::kScalar) return "found " + in_quotes(node.text);
  if (node.kind == Node::Kind::kNull) return "found no value";
  return node.kind == Node::Kind::kList ? "found a list" : "found a mapping";
}

/// With `or_name`, a bare word does not.
bool names_file(const std::string& path, bool or_name) {
  std::error_code absent;
  return (!or_name || path.find_first_of("/.") != std::string::npos) &&
         std::filesystem::exists(path, absent);
}

/// Gives booleans, numbers and Python's None one spelling each.
void respell(Node& node) {
  for (Node& child : node.children) respell(child);
  if (node.kind != Node::Kind::kScalar || node.quoted) return;
  const std::string json = json_text(node);
  if (node.text == "None") node.kind = Node::Kind::kNull;
  if (json == "true" || json == "false" || parse_number(json)) node.text = json;
  const std::optional<double> number = parse_number(json);
  if (!number || json.find('e') == std::string::npos) return;
  if (std::abs(*number) < 1 || std::abs(*number) > 0x1p53) node.text = number_text(*number);
}

}  // namespace

struct Config::Shared {
  Node root, resolved;
  ValidKeys valid;
  std::vector<std::string> notes;
  std::map<std::string, bool> inherited;  // The keys under another section, and whether one showed.

  void refuse_unknown(const Node& map, const std::string& section) const {
    for (const Node& entry : map.children) {
      const std::string name = dotted(section, entry.key);
      if (std::ranges::count(valid.at(section), entry.key) == 0) {
        // A top-level key that only holds anchors for use elsewhere is no mistake.
        if (section.empty() && entry.is_aliased() &&
            !nearest_name(entry.key, valid.at(section), true))
          continue;
        const bool has_inner = entry.kind == Node::Kind::kMap && !entry.children.empty();
        throw UnknownKey(entry.where + ": unknown key " + in_quotes(name) + ". " +
                             unknown_key_advice(valid, section, entry.key),
                         entry.where, has_inner ? dotted(name, entry.children[0].key) : name);
      }
      if (entry.kind == Node::Kind::kMap && valid.contains(name)) refuse_unknown(entry, name);
    }
  }
};

Config::Config(Node root)
    : shared_(std::make_shared<Shared>(Shared{std::move(root), {}, {{"", {}}}})),
      node_(&shared_->root) {}

std::string Config::path(const std::string& key) const {
  return dotted(c10::Join(".", path_), key);
}

const Node* Config::find(const std::string& key) const {
  const Node* own = node_ ? node_->find(key) : nullptr;
  return own || !base_ ? own : base_->find(key);
}

bool Config::has(const std::string& key) const { return find(key) != nullptr; }

bool Config::has_value(const std::string& key) const {
  return has(key) && find(key)->kind != Node::Kind::kNull;
}

bool Config::has_mapping(const std::string& key) const {
  return has(key) && find(key)->kind == Node::Kind::kMap;
}

bool Config::has_text(const std::string& key, const std::string& text) const {
  return has_value(key) && detail::lower_case(find(key)->text) == detail::lower_case(text);
}

bool Config::has_list(const std::string& key) const {
  return has(key) && find(key)->kind == Node::Kind::kList;
}

const Node* Config::take(const std::string& key) const {
  std::vector<std::string>& valid = shared_->valid[path("")];
  if (std::ranges::count(valid, key) == 0) valid.push_back(key);
  if (base_ && base_->take(key) && !(base_->has_mapping(key) && has_mapping(key)))
    shared_->inherited[base_->path(key)] |= find(key) == base_->find(key);
  return find(key);
}

const Node* Config::take_scalar(const std::string& key, const char* expected) const {
  const Node* node = take(key);
  if (node && node->kind != Node::Kind::kScalar)
    fail(key, c10::str("expected ", expected, ", ", found(*node), "."));
  return node;
}

void Config::resolve(const std::string& key, Node value) const {
  if (sparse_ && !has(key)) return;
  Node* section = &shared_->resolved;
  for (const std::string& name : path_) section = &(*section)[name];
  value.key = key;
  (*section)[key] = std::move(value);
}

void Config::fail(const std::string& key, const std::string& problem) const {
  const Node* at = node_ ? node_ : &shared_->root;
  if (has(key)) at = find(key);
  throw InputError(at->where + ": " + (path(key).empty() ? "" : path(key) + ": ") + problem);
}

void Config::note(const std::string& key, const std::string& text) const {
  const std::string line = path(key) + " " + text;
  if (std::ranges::count(shared_->notes, line) == 0) shared_->notes.push_back(line);
}

void Config::note_unused(const std::string& key, const std::string& reason) const {
  if (has_value(key)) note(key, "has no effect " + reason);
}

const std::vector<std::string>& Config::notes() const { return shared_->notes; }

int64_t Config::edition() const {
  Config root = *this;
  root.node_ = &shared_->root;
  root.path_.clear();
  root.sparse_ = false;
  root.moving_ = nullptr;
  root.base_ = nullptr;
  int64_t edition = kEdition;
  root.read("edition", edition, {.low = 1, .high = kEdition});
  return edition;
}

int64_t Config::total_frames() const {
  const Node* frames = shared_->resolved.find("total_frames");
  return frames ? std::stoll(frames->text) : 1;
}

Config Config::unread_root() const { return Config(shared_->root); }

Config Config::section(const std::string& key) const {
  Config child = *this;
  take(key);
  child.node_ = node_ ? node_->find(key) : nullptr;
  child.path_.push_back(key);
  if (base_) {
    // A schedule may stand over a plain number, and null over a section.
    const bool goes_on =
        base_->has_mapping(key) && (!child.node_ || child.node_->kind == Node::Kind::kMap);
    child.base_ = goes_on ? std::make_shared<const Config>(base_->section(key)) : nullptr;
  }
  shared_->valid[child.path("")];
  if (child.node_ && child.node_->kind != Node::Kind::kMap &&
      child.node_->kind != Node::Kind::kNull) {
    const bool is_name = child.node_->kind == Node::Kind::kScalar &&
                         child.node_->text.find(':') == std::string::npos;
    fail(key, "expected a mapping, such as {" +
                  (is_name ? "name: " + child.node_->text.substr(0, 80) : "key: value") + "}, " +
                  found(*child.node_) + ".");
  }
  return child;
}

Config Config::overrides(const std::string& key) const {
  Config child = section(key);
  child.sparse_ = true;
  return child;
}

Config Config::over(const Config& base) const {
  Config layered = *this;
  layered.base_ = std::make_shared<const Config>(base);
  return layered;
}

double Config::number(const std::string& key, const std::string& text, Range range,
                      bool whole) const {
  const std::optional<double> value = parse_number(text);
  if (!value || (whole && *value != std::floor(*value))) {
    fail(key, c10::str(whole ? "expected a whole number, such as 64, 1e5 or 100_000"
                             : "expected a number, such as 0.5 or 1e-3",
                       ", found ", in_quotes(text), "."));
  }
  if (std::abs(*value) > std::numeric_limits<float>::max())
    fail(key, "is too large for float32, found " + text.substr(0, 80) + ".");
  if (whole) {  // Beyond this, a double no longer holds every whole number.
    range.low = std::max(range.low, -1e15);
    if (*value > 1e15) range.high = std::min(range.high, 1e15);
  }
  if (!range.contains(*value)) {
    fail(key, "must be " + range.text() + ", found " + text.substr(0, 80) + ".");
  }
  return *value;
}

void Config::read(const std::string& key, bool& value) const {
  if (const Node* node = take_scalar(key, "true or false")) {
    const std::optional<bool> flag = parse_boolean(node->text);
    if (!flag) fail(key, "expected true or false, " + found(*node) + ".");
    value = *flag;
  }
  resolve(key, scalar(value ? "true" : "false"));
}

void Config::read(const std::string& key, std::optional<bool>& value) const {
  if (const Node* node = take_scalar(key, "auto, true or false")) {
    value = parse_boolean(node->text);
    if (!value && lower_case(node->text) != "auto")
      fail(key, "expected auto, true or false, " + found(*node) + ".");
  }
  resolve(key, scalar(!value ? "auto" : *value ? "true" : "false"));
}

void Config::read(const std::string& key, std::string& value) const {
  if (const Node* node = take_scalar(key, "text")) value = node->text;
  resolve(key, scalar(value));
}

std::string Config::read_after(const std::string& key, const std::string& prefix) const {
  const Node* node = take(key);
  if (node && node->find(prefix.substr(0, prefix.size() - 1)))
    fail(key, "write the rest straight after \"" + prefix + "\", without a space.");
  if (!node || !lower_case(node->text).starts_with(lower_case(prefix))) return {};
  std::string rest = node->text.substr(prefix.size());
  resolve(key, scalar(prefix + rest));
  return rest;
}

void Config::read_path(const std::string& key, std::string& path, bool or_name) const {
  if (!has_value(key)) {
    take(key);
    return resolve(key, path.empty() ? Node() : scalar(path));
  }
  read(key, path);
  path = expand_home(path);
  if (!names_file(path, or_name)) return;
  path = std::filesystem::absolute(path).string();
  resolve(key, scalar(path));
}

void Config::read_paths_or_names(const std::string& key, std::vector<std::string>& values,
                                 const std::vector<std::string>& names) const {
  if (const Node* node = take(key)) {
    const std::string expected = "expected a list, such as [random, runs/first], ";
    if (node->kind != Node::Kind::kList) fail(key, expected + found(*node) + ".");
    values.clear();
    for (const Node& item : node->children) {
      if (item.kind != Node::Kind::kScalar) fail(key, expected + found(item) + " in it.");
      const std::string path = expand_home(item.text);
      const bool is_name = std::ranges::count(names, lower_case(path), lower_case) > 0;
      values.push_back(
          !is_name && names_file(path, false) ? std::filesystem::absolute(path).string() : path);
    }
  }
  Node list{.kind = Node::Kind::kList};
  for (const std::string& value : values) list.children.push_back(scalar(value));
  resolve(key, std::move(list));
}

void Config::read(const std::string& key, double& value, Range range) const {
  if (moving_ && has_mapping(key)) {
    value = moving_->read(*this, key, range, false);
    return;
  }
  if (const Node* node = take_scalar(key, "a number"))
    value = number(key, node->text, range, false);
  resolve(key, scalar(number_text(value)));
}

void Config::read(const std::string& key, int64_t& value, Range range) const {
  if (moving_ && has_mapping(key)) {
    value = std::llround(moving_->read(*this, key, range, true));
    return;
  }
  if (const Node* node = take_scalar(key, "a whole number")) {
    value = static_cast<int64_t>(number(key, node->text, range, true));
  }
  resolve(key, scalar(std::to_string(value)));
}

template <class T>
void Config::read_list(const std::string& key, std::vector<T>& values, Range range) const {
  constexpr bool kWhole = std::is_integral_v<T>;
  if (const Node* node = take(key)) {
    const std::string expected = kWhole ? "expected a list of whole numbers, such as [64, 64], "
                                        : "expected a list of numbers, such as [0.5, 1], ";
    if (node->kind != Node::Kind::kList) fail(key, expected + found(*node) + ".");
    values.clear();
    for (const Node& item : node->children) {
      if (item.kind != Node::Kind::kScalar) fail(key, expected + found(item) + " in it.");
      values.push_back(static_cast<T>(number(key, item.text, range, kWhole)));
    }
  }
  Node list{.kind = Node::Kind::kList};
  for (const T value : values)
    list.children.push_back(
        scalar(kWhole ? std::to_string(value) : number_text(static_cast<double>(value))));
  resolve(key, std::move(list));
}

void Config::read(const std::string& key, std::vector<int64_t>& values, Range range) const {
  read_list(key, values, range);
}

void Config::read(const std::string& key, std::vector<double>& values, Range range) const {
  read_list(key, values, range);
}

void Config::read(const std::string& key, Keys& keys) const {
  if (const Node* node = take(key)) {
    const std::string expected = "expected a list of keys, such as [first, second], ";
    if (node->kind != Node::Kind::kList) fail(key, expected + found(*node) + ".");
    keys.clear();
    for (const Node& item : node->children) {
      if (item.kind != Node::Kind::kScalar) fail(key, expected + found(item) + " in it.");
      try {
        keys.emplace_back(item.text);
      } catch (const c10::Error& error) {
        fail(key, error.msg());
      }
    }
  }
  Node list{.kind = Node::Kind::kList};
  for (const Key& each : keys) list.children.push_back(scalar(each.str()));
  resolve(key, std::move(list));
}

void Config::read(const std::string& key, std::optional<double>& value, Range range) const {
  if (const Node* node = take(key))
    value = node->kind == Node::Kind::kNull ? std::nullopt : std::optional(0.0);
  value ? read(key, *value, range) : resolve(key, {});
}

void Config::read(const std::string& key, std::optional<int64_t>& value, Range range) const {
  if (const Node* node = take(key)) {
    value = node->kind == Node::Kind::kNull ? std::nullopt : std::optional<int64_t>(0);
  }
  value ? read(key, *value, range) : resolve(key, {});
}

std::string Config::read_json(const std::string& key) const {
  const Node* node = take(key);
  if (has_value(key) && !has_mapping(key))
    fail(key, "expected a mapping, such as {key: value}, " + found(*node) + ".");
  Node mapping = has_mapping(key) ? *node : Node{.kind = Node::Kind::kMap};
  respell(mapping);
  resolve(key, mapping);
  if (moving_) moving_->read_kwargs(*this, key, mapping);
  return json_text(mapping);
}

void Config::read_scheduled(const std::string& key, double& value,
                            std::optional<Schedule>& schedule, int64_t frames, Range range) const {
  const Node* node = take(key);
  if (node ? node->kind != Node::Kind::kMap : !schedule) {
    schedule.reset();
    return read(key, value, range);
  }
  Config curve = section(key);
  curve.moving_ = nullptr;
  if (node) curve.sparse_ = false;
  for (const char* end : {"start", "end"}) {
    if (!schedule && !curve.has(end))
      fail(key,
           "a schedule needs both ends, as in {start: 1e-3, end: 0}, with a space after each "
           "colon.");
  }
  Schedule result = schedule.value_or(Schedule{.frames = frames});
  curve.read("start", result.start, range);
  curve.read("end", result.end, range);
  curve.read("frames", result.frames);
  using enum Schedule::Curve;
  curve.choose("curve", result.curve,
               {{"linear", kLinear}, {"cosine", kCosine}, {"exponential", kExponential}});
  if (result.curve == kExponential && (result.start <= 0 || result.end <= 0)) {
    fail(key, "an exponential schedule needs positive ends. Use a linear one to reach 0.");
  }
  value = result.start;
  schedule = result;
}

size_t Config::pick(const std::string& key, const std::vector<std::string>& names,
                    std::optional<size_t> fallback) const {
  const std::string listed = c10::Join(", ", names);
  if (const Node* node = take_scalar(key, "a name")) {
    fallback = std::ranges::find(names, lower_case(node->text), lower_case) - names.begin();
    if (fallback == names.size()) {
      const auto guess = nearest_name(node->text, names, true);
      fail(key, "unknown name " + in_quotes(node->text) + ". " +
                    (guess ? "Did you mean \"" + *guess + "\"? " : "") + "Valid: " + listed + "." +
                    (listed.find("gym:") == std::string::npos
                         ? ""
                         : " For a Gymnasium task, write gym:<id>."));
    }
  }
  if (!fallback) {
    // More likely than a missing key is a misspelt one, here or in the section's own name.
    const Node& parent = node_ ? *node_ : shared_->root;
    const std::string& wanted = node_ || path_.empty() ? key : path_.front();
    for (const Node& entry : parent.children) {
      const std::string typed = entry.key.substr(0, entry.key.find_first_of(":=."));
      if (!nearest_name(typed, {wanted}, true)) continue;
      throw InputError(entry.where + ": unknown key " + in_quotes(entry.key) + ". " +
                       unknown_key_advice({{"", {wanted}}}, "", entry.key));
    }
    fail(key, "this key is required. Valid: " + listed + ".");
  }
  resolve(key, scalar(names[*fallback]));
  return *fallback;
}

std::vector<std::string> Config::keys() const {
  std::vector<std::string> all;
  for (const Node* map : {node_, base_ ? base_->node_ : nullptr}) {
    if (!map) continue;
    for (const Node& entry : map->children) {
      if (std::ranges::count(all, entry.key) == 0) all.push_back(entry.key);
    }
  }
  return all;
}

std::vector<std::string> Config::unread_keys() const {
  const std::vector<std::string>& valid = shared_->valid[path("")];
  std::vector<std::string> unread = keys();
  std::erase_if(unread, [&](const std::string& key) { return std::ranges::count(valid, key) > 0; });
  return unread;
}

void Config::refuse_unknown() const {
  if (node_) shared_->refuse_unknown(*node_, path(""));
}

void Config::keep(const std::string& key) const {
  if (const Node* node = take(key)) resolve(key, *node);
}

Node Config::finish() const {
  shared_->refuse_unknown(shared_->root, "");
  for (const auto& [key, has_shown] : std::exchange(shared_->inherited, {})) {
    if (!has_shown)
      shared_->notes.push_back(key + " has no effect, because each group has its own");
  }
  return shared_->resolved;
}

Config load_config(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return Config(with_overrides(load_document(path), overrides));
}

Config parse_config(std::string_view yaml, const std::vector<std::string>& overrides) {
  return Config(with_overrides(parse_document(yaml, "config"), overrides));
}

}  // namespace wick
