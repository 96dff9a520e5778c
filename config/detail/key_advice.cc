#include <wick/config/detail/key_advice.h>

#include <wick/config/detail/spelling.h>

#include <c10/util/StringUtil.h>

#include <algorithm>

namespace wick::detail {
namespace {

/// Long names that share a word, as normalize_rewards and normalize_weights do, are not near.
std::optional<std::string> nearest_key(const std::string& key,
                                       const std::vector<std::string>& keys) {
  auto guess = nearest_name(key, keys, true);
  if (!guess) return guess;
  const size_t common = std::ranges::mismatch(key, *guess).in1 - key.begin();
  const size_t underscore = key.rfind('_', common);
  const bool shares_word = underscore < common && common < key.size();
  if (!shares_word) return guess;
  const bool rest_is_near =
      nearest_name(key.substr(underscore + 1), {guess->substr(underscore + 1)}, true).has_value();
  return rest_is_near ? guess : std::nullopt;
}

}  // namespace

std::string dotted(const std::string& section, const std::string& key) {
  return section.empty() || key.empty() ? section + key : section + "." + key;
}

std::string unknown_key_advice(const ValidKeys& valid, const std::string& section,
                               const std::string& key) {
  const std::vector<std::string>& siblings = valid.at(section);
  if (key.find_first_of(":=") != std::string::npos)
    return "Write \"key: value\", with a space after the colon.";
  if (key.find('.') != std::string::npos)
    return "In a file, nest the keys instead of joining them with dots.";
  if (key.find("\xC2\xA0") != std::string::npos)
    return "It has a no-break space in it; use plain spaces.";
  std::optional<std::string> guess = nearest_key(key, siblings);
  // The networks' names differ between losses, so one that this loss lacks is not another
  // section's.
  const bool is_role = section == "network" &&
                       (key == "critic" || key == "qvalue" || key == "value" || key == "actor");
  for (const auto& [other, keys] : valid) {
    if (guess || is_role || (section == "replay" && siblings.empty())) break;
    if (const auto elsewhere = nearest_key(key, keys)) guess = dotted(other, *elsewhere);
  }
  const std::string listed = " Valid here: " + c10::Join(", ", siblings) + ".";
  if (guess) return "Did you mean \"" + *guess + "\"?" + listed;
  // What is valid depends on the names chosen, so this may well be the option of another.
  const std::string unused = "Nothing that this config chooses takes it.";
  return unused + (siblings.empty() ? " Remove it." : listed);
}

}  // namespace wick::detail
