#include <wick/graph/detail/module_tree.h>

#include <algorithm>

namespace wick::detail::graph {

ModuleTree::ModuleTree(Module& root) { add(root, false); }

void ModuleTree::add(torch::nn::Module& module, bool is_asked) {
  const auto* own = dynamic_cast<const Module*>(&module);
  const std::optional<bool> setting = own ? own->compile_setting() : std::nullopt;
  members_.push_back({&module, own, setting, own ? own->plan_revision() : 0, module.children()});
  is_asked = setting.value_or(is_asked);
  if (setting == false) why_uncompiled_ = "compile is off";
  if (!wick::is_built_in(module)) {
    is_built_in_ = false;
    if (!is_asked && why_uncompiled_.empty())
      why_uncompiled_ =
          module.name() + " is not built in. For a plan, set compile: true, or call compile()";
  }
  for (const auto& child : module.children()) add(*child, is_asked);
}

bool ModuleTree::is_current() const {
  // A built-in part calls the children that it was made with, whatever is registered later.
  return std::ranges::all_of(members_, [&](const Member& member) {
    const Module* own = member.own;
    if (own &&
        (own->compile_setting() != member.setting || own->plan_revision() != member.revision))
      return false;
    return is_built_in_ || member.module->children() == member.children;
  });
}

std::vector<char> ModuleTree::modes() const {
  std::vector<char> modes;
  for (const Member& member : members_) modes.push_back(member.module->is_training());
  return modes;
}

bool ModuleTree::has_modes(const std::vector<char>& modes) const {
  return std::ranges::equal(members_, modes, [](const Member& member, bool is_training) {
    return member.module->is_training() == is_training;
  });
}

}  // namespace wick::detail::graph
