#pragma once
#include <wick/config/registry.h>

namespace wick::detail {

/// Keys that belong together: those of a section, or those that one name in it brings.
struct KeyGroup {
  std::string kind;  // "section", "loss", "environment" and so on.
  std::string name;  // What `wick list` takes.
  std::string summary;
  std::string prefix;  // Of each key, such as "loss.".
  std::vector<OptionInfo> options;
};

/// Every key that a config can have, from the field tables. Groups of one kind are neighbours.
std::vector<KeyGroup> key_groups(const Registry& registry);

}  // namespace wick::detail
