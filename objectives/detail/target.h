#pragma once
#include <wick/objectives/loss_module.h>

namespace wick::detail {

/// A frozen copy of a network, and the rule by which it follows the original.
class Target {
 public:
  /// Freezes `copy`, gives it the online values, and ties whatever the online network ties.
  Target(const torch::nn::Module& online, std::shared_ptr<torch::nn::Module> copy,
         const TargetRule& rule);

  /// A clone that shares the original's input statistics, so that both read their input alike.
  static std::shared_ptr<torch::nn::Module> clone_of(
      const std::shared_ptr<torch::nn::Module>& online);

  const TargetRule& rule() const { return rule_; }
  torch::nn::Module& module() const { return *copy_; }
  /// target ← target + τ (online - target), for parameters and floating buffers. Others are copied,
  /// as are infinite elements, such as open bounds.
  void move_towards_online(double tau) const;

 private:
  std::shared_ptr<torch::nn::Module> copy_;
  TargetRule rule_;
  std::vector<torch::Tensor> online_, own_;
  size_t parameters_ = 0;  // How many of those come before the buffers.
};

}  // namespace wick::detail
