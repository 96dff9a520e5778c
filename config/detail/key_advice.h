#pragma once
#include <map>
#include <string>
#include <vector>

namespace wick::detail {

/// "section.key", or whichever of the two is not empty.
std::string dotted(const std::string& section, const std::string& key);

using ValidKeys = std::map<std::string, std::vector<std::string>>;  // By section.

/// What to tell someone who wrote a key that the section does not take.
std::string unknown_key_advice(const ValidKeys& valid, const std::string& section,
                               const std::string& key);

}  // namespace wick::detail
