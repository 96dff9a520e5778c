#pragma once
#include <wick/core/state.h>

#include <span>
#include <vector>

namespace wick {

/// The base of Wick's optimizers. Their state follows each parameter to any device or type, and
/// is saved with their options.
class Optimizer : public Stateful {
 public:
  /// Updates every parameter that has a gradient.
  void step();
  /// Removes the gradients, as LibTorch's optimizers do.
  void zero_grad();

  /// False once a huge gradient has overflowed a moment, after which its weight never moves again.
  /// It is a bool beside the parameters: nothing is read back from the device.
  torch::Tensor moments_are_finite() const;

  double lr() const { return lr_; }
  void set_lr(double lr);
  /// Each once, however often it was given.
  const std::vector<torch::Tensor>& parameters() const { return parameters_; }

  void expose(State& state) override;

 protected:
  /// Each parameter gets a tensor of zeros for every name in `moments`.
  Optimizer(const std::vector<torch::Tensor>& parameters, double lr,
            std::vector<std::string> moments);

  /// Parameters of one device and type that are on the same step, counted from 1.
  struct Cohort {
    int64_t step;
    std::vector<torch::Tensor> weights, grads;
    std::vector<std::vector<torch::Tensor>> moments;  // [name][parameter]
  };
  virtual void update(const Cohort& cohort) = 0;

 private:
  void follow_parameter(size_t index);

  std::vector<torch::Tensor> parameters_;
  double lr_ = 0;
  std::vector<std::string> moment_names_;
  std::vector<std::vector<torch::Tensor>> moments_;  // [name][parameter]
  std::vector<int64_t> steps_;
};

/// Scales the gradients so that their joint L2 norm is at most `max_norm`. Returns the norm that
/// they had, as a tensor beside them: nothing is read back from the device.
torch::Tensor clip_grad_norm(const std::vector<torch::Tensor>& parameters, double max_norm);

/// Clamps every element of the gradients to ±limit.
void clip_grad_value(const std::vector<torch::Tensor>& parameters, double limit);

}  // namespace wick
