#include <wick/core/key.h>

#include <c10/util/Exception.h>

#include <algorithm>
#include <ostream>

namespace wick {
namespace {
// Levels are joined by a control character, which leaves the dot free for literal names.
constexpr char kLevelSeparator = '\x1f';
}  // namespace

Key::Key(std::string_view dotted) : path_(dotted) {
  TORCH_CHECK_VALUE(!dotted.empty() && dotted.front() != '.' && dotted.back() != '.' &&
                        dotted.find("..") == std::string_view::npos,
                    "The key \"", dotted,
                    "\" has an empty name in it. Write it as \"a\" or \"a.b\".");
  std::ranges::replace(path_, '.', kLevelSeparator);
}

Key Key::literal(std::string_view name) {
  TORCH_CHECK_VALUE(!name.empty(), "A key cannot be empty.");
  Key key;
  key.path_ = name;
  return key;
}

Key operator/(const Key& parent, const Key& child) {
  Key key;
  key.path_.reserve(parent.path_.size() + 1 + child.path_.size());
  key.path_.append(parent.path_).append(1, kLevelSeparator).append(child.path_);
  return key;
}

bool Key::is_under(const Key& parent) const {
  return path_.size() > parent.path_.size() && path_[parent.path_.size()] == kLevelSeparator &&
         path_.starts_with(parent.path_);
}

Key Key::below(const Key& parent) const {
  TORCH_CHECK_VALUE(is_under(parent), "The key \"", *this, "\" is not under \"", parent, "\".");
  return literal(std::string_view(path_).substr(parent.path_.size() + 1));
}

std::vector<std::string> Key::levels() const {
  std::vector<std::string> names(1);
  for (const char c : path_) {
    if (c == kLevelSeparator) {
      names.emplace_back();
    } else {
      names.back() += c;
    }
  }
  return names;
}

std::string Key::str(std::string_view separator) const {
  std::string text;
  for (const char c : path_) {
    if (c == kLevelSeparator) {
      text += separator;
    } else {
      text += c;
    }
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Key& key) { return out << key.str(); }

std::ostream& operator<<(std::ostream& out, const Keys& keys) {
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const Key& key : keys) names.push_back(key.str());
  std::ranges::sort(names);
  return out << '[' << c10::Join(", ", names) << ']';
}

}  // namespace wick
