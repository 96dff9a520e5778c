#pragma once
#include <wick/core/safetensors.h>
#include <wick/envs/env.h>

namespace wick::detail {

/// Arrays of someone's steps, by their fixed names, with errors that name the array and the row.
class DataArrays {
 public:
  DataArrays(std::string source, Safetensors file);

  int64_t rows() const { return rows_; }
  bool has(const std::string& name) const { return find(name).has_value(); }
  /// The name that the data have for an observation, which may lack or add "observation.".
  std::string name_for(const Key& observation, const std::string& prefix = {}) const;
  /// Those that are not among the `used`, as the data spell them.
  std::vector<std::string> others(const std::vector<std::string>& used) const;

  /// These rows as `spec` has them. An action's must lie within its bounds too, and is made flat.
  torch::Tensor read(const std::string& name, const Spec& spec, int64_t first, int64_t count,
                     bool is_action = false) const;
  /// What the arrays suggest: bounds are those that the actions reach.
  EnvSpec infer_spec() const;

  [[noreturn]] void fail(const std::string& problem) const;
  [[noreturn]] void fail_at(const std::string& name, int64_t row, const std::string& problem) const;

 private:
  std::optional<std::string> find(const std::string& name) const;
  /// The whole array, once it is known to have numbers for every row.
  const torch::Tensor& at(const std::string& name) const;
  /// Fails at the first element of `values` that is not `allowed`.
  void check(const std::string& name, int64_t first, const torch::Tensor& values,
             const torch::Tensor& allowed, const std::string& expected) const;
  Spec infer_action() const;

  std::string source_;
  Safetensors file_;
  ReadOnceScope once_;
  std::map<std::string, std::string> spelling_;  // From each fixed name to the data's own.
  std::map<std::string, std::string> unread_;    // Why, by the data's name.
  int64_t rows_ = 0;
};

}  // namespace wick::detail
