#pragma once
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace wick {

/// The path of an entry in a TensorDict. Dots separate levels: "next.reward".
class Key {
 public:
  Key(std::string_view dotted);                                      // NOLINT(*-explicit-*)
  Key(const char* dotted) : Key(std::string_view(dotted)) {}         // NOLINT(*-explicit-*)
  Key(const std::string& dotted) : Key(std::string_view(dotted)) {}  // NOLINT(*-explicit-*)

  /// A key of one level, even if `name` has dots in it.
  static Key literal(std::string_view name);

  /// `child` nested under `parent`: Key("next") / "reward".
  friend Key operator/(const Key& parent, const Key& child);
  friend bool operator==(const Key&, const Key&) = default;

  /// Whether this key lies strictly under `parent`.
  bool is_under(const Key& parent) const;
  /// What remains of this key below `parent`, which it must be under.
  Key below(const Key& parent) const;
  std::vector<std::string> levels() const;
  std::string str(std::string_view separator = ".") const;

 private:
  Key() = default;
  std::string path_;
};

using Keys = std::vector<Key>;

std::ostream& operator<<(std::ostream& out, const Key& key);
/// Sorted, in brackets: [action, next.reward].
std::ostream& operator<<(std::ostream& out, const Keys& keys);

}  // namespace wick
