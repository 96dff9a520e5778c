#include <wick/config/detail/document.h>

#include <wick/config/detail/spelling.h>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

namespace wick::detail {
namespace {

constexpr size_t kMaxBytes = 1 << 20, kMaxLevels = 32, kMaxNodes = 100'000;
/// Their values are never lists or mappings, so "[old] run: 2" can only be a name.
constexpr std::array<std::string_view, 4> kPathKeys = {"init.from", "replay.from", "env.model",
                                                       "env.python"};

/// Builds the tree from the parser's events, so that limits apply before anything grows.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string name, bool with_lines)
      : name_(std::move(name)), with_lines_(with_lines) {}
  Node take() { return std::move(root_); }
  std::string where(const YAML::Mark& mark) const {
    return with_lines_ && !mark.is_null() ? name_ + ":" + std::to_string(mark.line + 1) : name_;
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    begin(Node::Kind::kNull, mark, anchor);
    end();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    begin(Node::Kind::kScalar, mark, anchor);
    open_.back().node.text = value;
    open_.back().node.quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    grow(0, value.size(), mark);
    end();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    begin(Node::Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    begin(Node::Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { end(); }
  void OnMapEnd() override { end(); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw InputError(where(mark) + ": an alias refers to what contains it.");
    const Open& target = found->second;
    check_levels(open_.size() + target.levels, mark);
    grow(target.nodes, target.bytes, mark);
    Node copy = target.node;
    *std::exchange(copy.aliased, nullptr) = true;
    attach(std::move(copy), target.levels);
  }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    size_t nodes, bytes;  // The counts before it began; once it has ended, its own.
    size_t levels = 0;
    std::optional<Node> key;
    std::set<std::string> keys;
  };

  void check_levels(size_t levels, const YAML::Mark& mark) const {
    if (levels > kMaxLevels)
      throw InputError(where(mark) + ": the config has over 32 levels. Flatten it.");
  }
  void grow(size_t nodes, size_t bytes, const YAML::Mark& mark) {
    nodes_ += nodes;
    bytes_ += bytes;
    if (nodes_ > kMaxNodes || bytes_ > 16 * kMaxBytes) {
      throw InputError(
          where(mark) +
          ": with its aliases expanded, the config has over 100,000 nodes or 16 MiB of text.");
    }
  }

  void begin(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    const bool nests = kind == Node::Kind::kList || kind == Node::Kind::kMap;
    if (nests) check_levels(open_.size() + 1, mark);
    open_.push_back({{.kind = kind,
                      .where = where(mark),
                      .aliased = anchor != 0 ? std::make_shared<bool>(false) : nullptr},
                     anchor,
                     nodes_,
                     bytes_,
                     nests ? 1U : 0U});
    grow(1, 0, mark);
  }

  void end() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (done.keys.contains("<<")) merge(done);
    if (done.anchor != 0) {
      anchors_.insert_or_assign(
          done.anchor, Open{done.node, 0, nodes_ - done.nodes, bytes_ - done.bytes, done.levels});
    }
    attach(std::move(done.node), done.levels);
  }

  /// "<<: *base" brings in the entries that the map does not set itself.
  static void merge(Open& map) {
    std::vector<Node>& entries = map.node.children;
    const auto at = std::ranges::find(entries, "<<", &Node::key);
    Node merged = std::move(*at);
    entries.erase(at);
    std::vector<Node> bases =
        merged.kind == Node::Kind::kList ? std::move(merged.children) : std::vector{merged};
    for (Node& base : bases) {
      if (base.kind != Node::Kind::kMap)
        throw InputError(merged.where + ": \"<<\" can merge only mappings.");
      for (Node& entry : base.children) {
        if (map.keys.insert(entry.key).second) entries.push_back(std::move(entry));
      }
    }
  }

  void attach(Node node, size_t levels) {
    if (open_.empty()) {
      if (node.kind == Node::Kind::kNull) return;
      if (root_.kind != Node::Kind::kNull) {
        throw InputError(node.where +
                         ": a second document starts here. Keep one config in a file.");
      }
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    parent.levels = std::max(parent.levels, levels + 1);

    if (parent.node.kind == Node::Kind::kList) {
      parent.node.children.push_back(std::move(node));
    } else if (parent.key) {
      node.key = std::move(parent.key->text);
      node.where = std::move(parent.key->where);
      parent.key.reset();
      parent.node.children.push_back(std::move(node));
    } else if (node.kind != Node::Kind::kScalar) {
      throw InputError(node.where + ": a key must be a plain name.");
    } else if (!parent.keys.insert(node.text).second) {
      throw InputError(node.where + ": duplicate key \"" + node.text + "\", first set at " +
                       parent.node.find(node.text)->where + ". Keep one.");
    } else {
      parent.key = std::move(node);
    }
  }

  std::string name_;
  bool with_lines_;
  Node root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Open> anchors_;
  size_t nodes_ = 0, bytes_ = 0;
};

/// The parser ends lines at LF and CRLF. Old Mac editors write a lone CR.
std::string with_known_line_ends(std::string_view text) {
  std::string copy(text);
  if (copy.find('\n') == std::string::npos) std::ranges::replace(copy, '\r', '\n');
  return copy;
}

/// The usual causes of a syntax error that are hard to see, or that the parser's message hides.
const char* syntax_advice(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has("\xC2\xA0"))
    return " The file has a no-break space in it: replace that with a plain one.";
  if (has("```")) return " Remove the Markdown fence (```) round the config.";
  return has("\n\t") ? " Indent with spaces, not tabs." : "";
}

Node parse_value(std::string_view text, const std::string& name, bool with_lines) {
  if (text.size() > kMaxBytes) throw InputError(name + ": a config cannot be over 1 MiB.");
  TreeBuilder builder(name, with_lines);
  std::istringstream stream(with_known_line_ends(text));
  try {
    YAML::Parser parser(stream);
    // A stray comma makes the parser report empty documents without end.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > 8)
        throw InputError(name + ": this is not valid YAML: look for a stray comma or \"---\".");
    }
  } catch (const YAML::Exception& error) {
    throw InputError(builder.where(error.mark) + ": this is not valid YAML: " + error.msg + "." +
                     syntax_advice(text));
  }
  return builder.take();
}

bool is_null_word(std::string_view text) {
  return text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL";
}

/// YAML reads "run #2", "&b run" and "!b run" all as "run". An argument keeps such text whole.
Node override_value(const std::string& key, const std::string& text, const std::string& where) {
  const auto as_text = [](const std::string& whole) {
    return Node{.kind = Node::Kind::kScalar, .text = whole, .quoted = true};
  };
  const size_t first = text.find_first_not_of(" \t\r\n"), last = text.find_last_not_of(" \t\r\n");
  const std::string bare = first == std::string::npos ? "" : text.substr(first, last - first + 1);
  if (is_null_word(bare)) return {};
  const bool in_quotes = bare.find_first_of("'\"") == 0 && bare.back() == bare.front();
  if (!in_quotes && std::ranges::count(kPathKeys, std::string_view(key)) > 0) return as_text(text);

  Node value = parse_value(text, where, false);
  const bool is_plain = value.kind == Node::Kind::kScalar || value.kind == Node::Kind::kNull;
  const bool is_marked = bare.find_first_of("'\"") == 0 || bare.starts_with("!!");
  return is_plain && !is_marked && value.text != bare ? as_text(bare) : value;
}

void emit(YAML::Emitter& out, const Node& node) {
  if (node.kind == Node::Kind::kNull) out << YAML::LowerNull << YAML::Null;
  if (node.quoted) out << YAML::DoubleQuoted;
  if (node.kind == Node::Kind::kScalar) out << node.text;
  if (node.kind == Node::Kind::kList) {
    out << YAML::Flow << YAML::BeginSeq;
    for (const Node& item : node.children) emit(out, item);
    out << YAML::EndSeq;
  }
  if (node.kind == Node::Kind::kMap) {
    if (node.children.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Node& entry : node.children)
      emit(out << YAML::Key << entry.key << YAML::Value, entry);
    out << YAML::EndMap;
  }
}

Node with_exponents_respelt(Node node) {
  for (Node& child : node.children) child = with_exponents_respelt(child);
  const std::optional<double> number = node.quoted ? std::nullopt : parse_number(node.text);
  if (number && node.text.find('e') != std::string::npos) node.text = number_text(*number);
  return node;
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// 1 stays an integer, with all its digits, and 1.0 a float.
std::string json_number(const std::string& text, double value) {
  if (text.find_first_of(".eE") != std::string::npos) return nlohmann::json(value).dump();
  if (value == 0) return "0";
  std::string digits = text.substr(text.find_first_of("123456789"));
  std::erase(digits, '_');
  return value < 0 ? "-" + digits : digits;
}

std::string json_scalar(const Node& node) {
  if (node.quoted) return json_string(node.text);
  if (const auto flag = parse_boolean(node.text)) return *flag ? "true" : "false";
  if (const auto number = parse_number(node.text)) return json_number(node.text, *number);
  const std::string word = lower_case(node.text);
  if (word == ".inf" || word == "+.inf") return "Infinity";
  if (word == "-.inf") return "-Infinity";
  return word == ".nan" ? "NaN" : json_string(node.text);
}

}  // namespace

bool Node::is_aliased() const {
  return (aliased && *aliased) || std::ranges::any_of(children, &Node::is_aliased);
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return kind != Kind::kMap || found == children.end() ? nullptr : &*found;
}

Node* Node::find(std::string_view name) {
  return const_cast<Node*>(std::as_const(*this).find(name));
}

Node& Node::operator[](const std::string& name) {
  if (kind != Kind::kMap) *this = {.kind = Kind::kMap, .key = key, .where = where};
  Node* found = find(name);
  return found ? *found : children.emplace_back(Node{.key = name, .where = where});
}

Node parse_document(std::string_view text, const std::string& name) {
  Node root = parse_value(text, name, true);
  if (root.kind != Node::Kind::kMap) {
    throw InputError(name + ": expected lines of \"key: value\", with a space after each colon" +
                     (root.kind == Node::Kind::kNull ? ", and the file has none." : "."));
  }
  root.where = name;
  return root;
}

Node load_document(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxBytes + 1, '\0');
  if (!file || file.read(text.data(), std::ssize(text)).bad()) {
    throw InputError("Could not read " + path.string() + ": " +
                     std::generic_category().message(errno) + ".");
  }
  text.resize(file.gcount());
  return parse_document(text, path.string());
}

void apply_override(Node& root, const std::string& assignment) {
  const std::string where = "argument \"" + assignment + "\"";
  const size_t equals = assignment.find('=');
  const std::string path = "." + assignment.substr(0, equals) + ".";
  if (equals == std::string::npos || path.find("..") != std::string::npos ||
      std::cmp_greater(std::ranges::count(path, '.'), kMaxLevels)) {
    throw InputError(where + ": expected key=value, such as optimizer.lr=3e-4.");
  }
  Node* node = &root;
  std::istringstream names(path.substr(1));
  for (std::string name; std::getline(names, name, '.');) {
    if (node->kind == Node::Kind::kList) {
      throw InputError(where + ": " + node->key + " is a list. Set it whole, as in " + node->key +
                       "=[64,64].");
    }
    const bool is_new = !node->find(name);
    node = &(*node)[name];
    if (is_new) node->where = where;
  }
  Node value = override_value(assignment.substr(0, equals), assignment.substr(equals + 1), where);
  value.key = node->key;
  value.where = where;
  *node = std::move(value);
}

Node with_overrides(Node root, const std::vector<std::string>& assignments) {
  for (const std::string& assignment : assignments) apply_override(root, assignment);
  return root;
}

std::string to_yaml(const Node& root) {
  YAML::Emitter out;
  emit(out, root);
  return std::string(out.c_str()) + '\n';
}

std::string comparable_yaml(const Node& root) { return to_yaml(with_exponents_respelt(root)); }

std::string json_text(const Node& node) {
  if (node.kind == Node::Kind::kNull) return "null";
  if (node.kind == Node::Kind::kScalar) return json_scalar(node);
  const bool is_map = node.kind == Node::Kind::kMap;
  std::string text = is_map ? "{" : "[";
  for (const Node& child : node.children) {
    if (text.size() > 1) text += ", ";
    if (is_map) text += json_string(child.key) + ": ";
    text += json_text(child);
  }
  return text + (is_map ? "}" : "]");
}

std::optional<bool> parse_boolean(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

}  // namespace wick::detail
