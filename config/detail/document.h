#pragma once
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// YAML as a plain tree of values, each of which remembers where it was written.
namespace wick::detail {

/// A mistake in what the user gave. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;    // In its parent, if that is a map.
  std::string text;   // Of a scalar.
  std::string where;  // Such as "ppo.yaml:12".
  std::vector<Node> children;
  std::shared_ptr<bool> aliased;  // If it has an anchor: whether an alias uses it.
  bool quoted = false;            // Of a scalar: it is text, even if it looks like a number.

  /// Whether it, or something in it, is used again through an alias.
  bool is_aliased() const;
  const Node* find(std::string_view name) const;
  Node* find(std::string_view name);
  /// The child of that name, added if need be.
  Node& operator[](const std::string& name);
};

/// Reads one YAML mapping, with aliases and merge keys expanded. Repeated keys are refused, and so
/// is anything over 1 MiB, 32 levels or 100,000 nodes.
Node parse_document(std::string_view text, const std::string& name);
Node load_document(const std::filesystem::path& path);

/// Applies "a.b=value", where the value is YAML. Text without quotes is kept whole: it has no
/// comment, anchor or tag.
void apply_override(Node& root, const std::string& assignment);
Node with_overrides(Node root, const std::vector<std::string>& assignments);

std::string to_yaml(const Node& root);
/// The same with one spelling for each number that has an exponent, for comparing across releases.
std::string comparable_yaml(const Node& root);
/// Plain scalars that spell a boolean or a number become one. Infinity and NaN are as in Python.
std::string json_text(const Node& node);

std::optional<bool> parse_boolean(const std::string& text);

}  // namespace wick::detail
