#pragma once
#include <wick/core/fields.h>
#include <wick/optim/optimizer.h>

#include <memory>
#include <variant>

// Each takes the steps of LibTorch's optimizer of the same name, with the same defaults.
namespace wick {

namespace detail {

template <class Options>
Fields adam_fields(Options& options, const char* decay_help) {
  return {{"lr", options.lr, kNotNegative, "The learning rate."},
          {"beta1", options.beta1, kUnderOne, "The decay of the gradient's running mean."},
          {"beta2", options.beta2, kUnderOne, "The decay of its square's."},
          {"eps", options.eps, kPositive, "Added to the denominator."},
          {"amsgrad", options.amsgrad, "Divide by the largest second moment so far."},
          {"weight_decay", options.weight_decay, kNotNegative, decay_help}};
}

}  // namespace detail

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  bool amsgrad = false;
  bool rectified = false;  // Makes it RAdam, which a config names as "radam".

  Fields fields() { return detail::adam_fields(*this, "Added to the gradient, times the weight."); }
};

/// Kingma and Ba 2015 (arXiv:1412.6980). In CPU float32, one pass over each tensor.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<torch::Tensor>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, false) {}
  void expose(State& state) override;

 protected:
  Adam(const std::vector<torch::Tensor>& parameters, const AdamOptions& options, bool decoupled);

 private:
  void update(const Cohort& cohort) override;
  AdamOptions options_;
  bool decoupled_;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;

  Fields fields() {
    return detail::adam_fields(*this, "Shrinks the weight, times the learning rate.");
  }
};

/// Loshchilov and Hutter 2019 (arXiv:1711.05101).
class AdamW final : public Adam {
 public:
  explicit AdamW(const std::vector<torch::Tensor>& parameters, const AdamWOptions& o = {})
      : Adam(parameters, {o.lr, o.beta1, o.beta2, o.eps, o.weight_decay, o.amsgrad}, true) {}
};

/// Liu et al. 2020 (arXiv:1908.03265), as in PyTorch: Adam with a warm-up that follows from how
/// little its second moment has seen. The first five steps use momentum alone.
class RAdam final : public Adam {
 public:
  explicit RAdam(const std::vector<torch::Tensor>& parameters, const AdamOptions& o = {})
      : Adam(parameters, {o.lr, o.beta1, o.beta2, o.eps, o.weight_decay, o.amsgrad, true}) {}
};

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;

  Fields fields() {
    return {
        {"lr", lr, kNotNegative, "The learning rate."},
        {"alpha", alpha, kUnderOne, "The decay of the squared gradient's running mean."},
        {"eps", eps, kPositive, "Added to the denominator."},
        {"momentum", momentum, kUnderOne, "The share of the last step that is kept."},
        {"centered", centered, "Divide by the gradient's deviation, not its root mean square."},
        {"weight_decay", weight_decay, kNotNegative, "Added to the gradient, times the weight."}};
  }
};

class RMSprop final : public Optimizer {
 public:
  explicit RMSprop(const std::vector<torch::Tensor>& parameters,
                   const RMSpropOptions& options = {});
  void expose(State& state) override;

 private:
  void update(const Cohort& cohort) override;
  RMSpropOptions options_;
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;

  Fields fields() {
    return {
        {"lr", lr, kNotNegative, "The learning rate."},
        {"momentum", momentum, kUnderOne, "The share of the last step that is kept."},
        {"dampening", dampening, kUnderOne, "The share of the gradient that momentum omits."},
        {"nesterov", nesterov, "Use Nesterov's momentum, which allows no dampening."},
        {"weight_decay", weight_decay, kNotNegative, "Added to the gradient, times the weight."}};
  }
};

class SGD final : public Optimizer {
 public:
  explicit SGD(const std::vector<torch::Tensor>& parameters, const SGDOptions& options = {});
  void expose(State& state) override;

 private:
  void update(const Cohort& cohort) override;
  SGDOptions options_;
};

/// The choice of an optimizer, by the type of its options.
using OptimizerOptions = std::variant<AdamOptions, AdamWOptions, RMSpropOptions, SGDOptions>;

std::unique_ptr<Optimizer> make_optimizer(const std::vector<torch::Tensor>& parameters,
                                          const OptimizerOptions& options);

}  // namespace wick
