#pragma once
#include <wick/core/module.h>

namespace wick::detail::graph {

/// A module and its descendants, listed once so that each call can look them over quickly.
class ModuleTree {
 public:
  explicit ModuleTree(Module& root);

  /// False after `compile` with another setting or `forget_plans`, and once a user's part has
  /// other children.
  bool is_current() const;
  /// Why it may not be compiled; empty if it may.
  const std::string& why_uncompiled() const { return why_uncompiled_; }
  bool is_built_in() const { return is_built_in_; }

  /// Which modules are in training mode.
  std::vector<char> modes() const;
  bool has_modes(const std::vector<char>& modes) const;

 private:
  struct Member {
    torch::nn::Module* module;
    const Module* own;  // Null for a plain LibTorch module.
    std::optional<bool> setting;
    int64_t revision;
    std::vector<std::shared_ptr<torch::nn::Module>> children;
  };
  void add(torch::nn::Module& module, bool is_asked);

  std::vector<Member> members_;  // Parents come before their children.
  std::string why_uncompiled_;
  bool is_built_in_ = true;
};

}  // namespace wick::detail::graph
