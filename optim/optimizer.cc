#include <wick/optim/optimizer.h>

#include <wick/core/detail/host.h>
#include <wick/core/device.h>
#include <wick/core/execution.h>
#include <wick/core/module.h>
#include <wick/kernels/elementwise.h>

#include <algorithm>
#include <cmath>

namespace wick {
namespace {

/// The gradients, with a tied parameter's listed once.
std::vector<torch::Tensor> gradients_of(const std::vector<torch::Tensor>& parameters) {
  std::vector<torch::Tensor> grads;
  grads.reserve(parameters.size());
  for (const torch::Tensor& parameter : parameters) {
    const torch::Tensor& grad = parameter.grad();
    const auto same = [&](const torch::Tensor& other) { return other.is_same(grad); };
    if (grad.defined() && std::ranges::none_of(grads, same)) grads.push_back(grad);
  }
  return grads;
}

}  // namespace

Optimizer::Optimizer(const std::vector<torch::Tensor>& parameters, double lr,
                     std::vector<std::string> moments)
    : parameters_(unique_tensors(parameters)),
      moment_names_(std::move(moments)),
      moments_(moment_names_.size()),
      steps_(parameters_.size()) {
  set_lr(lr);
  for (const torch::Tensor& parameter : parameters_) {
    TORCH_CHECK_VALUE(
        parameter.defined() && parameter.is_leaf() && parameter.is_floating_point(),
        "An optimizer takes only floating leaf tensors, such as a module's parameters.");
    for (auto& all : moments_) all.push_back(torch::zeros(parameter.sizes(), parameter.options()));
  }
}

void Optimizer::set_lr(double lr) {
  TORCH_CHECK_VALUE(lr >= 0 && std::isfinite(lr),
                    "The learning rate must be finite and not negative, ", "found ", lr, ".");
  lr_ = lr;
}

void Optimizer::follow_parameter(size_t index) {
  const torch::Tensor& parameter = parameters_[index];
  for (auto& all : moments_) {
    torch::Tensor& moment = all[index];
    TORCH_CHECK_VALUE(moment.sizes() == parameter.sizes(), "A parameter changed shape from ",
                      moment.sizes(), " to ", parameter.sizes(), ". Make a new optimizer.");
    if (moment.device() != parameter.device() || moment.dtype() != parameter.dtype()) {
      moment = moment.to(parameter.device(), parameter.scalar_type());
    }
  }
}

void Optimizer::step() {
  const torch::NoGradGuard no_grad;
  c10::SmallVector<Cohort, 1> cohorts;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const torch::Tensor& parameter = parameters_[i];
    const torch::Tensor& grad = parameter.grad();
    if (!grad.defined()) continue;
    TORCH_CHECK_VALUE(grad.layout() == torch::kStrided && grad.sizes() == parameter.sizes(),
                      "Wick's optimizers need dense gradients of their parameter's shape, ",
                      parameter.sizes(), ". Use one of LibTorch's for sparse ones.");
    follow_parameter(i);
    const int64_t step = ++steps_[i];
    auto* cohort = std::ranges::find_if(cohorts, [&](const Cohort& c) {
      return c.step == step && c.weights[0].device() == parameter.device() &&
             c.weights[0].dtype() == parameter.dtype();
    });
    if (cohort == cohorts.end()) {
      cohort = &cohorts.emplace_back(
          Cohort{step, {}, {}, {moments_.size(), std::vector<torch::Tensor>()}});
      cohort->weights.reserve(parameters_.size());
      cohort->grads.reserve(parameters_.size());
      for (auto& all : cohort->moments) all.reserve(parameters_.size());
    }
    cohort->weights.push_back(parameter);
    cohort->grads.push_back(grad);
    for (size_t m = 0; m < moments_.size(); ++m) cohort->moments[m].push_back(moments_[m][i]);
  }
  for (const Cohort& cohort : cohorts) update(cohort);
}

torch::Tensor Optimizer::moments_are_finite() const {
  torch::Tensor finite = torch::ones({}, torch::kBool);
  for (const auto& all : moments_) {
    for (const torch::Tensor& moment : all) {
      if (detail::is_plain_float(moment) && kernels::all_finite(detail::elements(moment))) continue;
      finite = to_device(finite, moment.device()).logical_and(moment.isfinite().all());
    }
  }
  return finite;
}

void Optimizer::zero_grad() {
  for (const torch::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
}

void Optimizer::expose(State& state) {
  state.add("lr", lr_);
  state.add("steps", steps_);
  for (size_t i = 0; i < parameters_.size(); ++i) {
    follow_parameter(i);
    for (size_t m = 0; m < moments_.size(); ++m) {
      state.add(std::to_string(i) + "." + moment_names_[m], moments_[m][i]);
    }
  }
}

torch::Tensor clip_grad_norm(const std::vector<torch::Tensor>& parameters, double max_norm) {
  TORCH_CHECK_VALUE(max_norm > 0, "clip_grad_norm needs a positive norm, found ", max_norm, ".");
  constexpr double kGuard = 1e-6;  // LibTorch's, against dividing by zero.
  const torch::NoGradGuard no_grad;
  const std::vector<torch::Tensor> grads = gradients_of(parameters);
  if (grads.empty() || (fast_path() && std::ranges::all_of(grads, detail::is_plain_float))) {
    double squares = 0;
    for (const torch::Tensor& grad : grads)
      squares += kernels::sum_of_squares(detail::elements(grad));
    const double norm = std::sqrt(squares), factor = max_norm / (norm + kGuard);
    for (size_t i = 0; !(factor >= 1) && i < grads.size(); ++i) {
      kernels::scale(static_cast<float>(factor), detail::elements(grads[i]));
      detail::mark_written(grads[i]);
    }
    return detail::host_scalar(static_cast<float>(norm));
  }
  std::vector<torch::Tensor> norms = at::_foreach_norm(grads, 2);
  for (torch::Tensor& each : norms) each = each.to(grads[0].device());
  const torch::Tensor norm = torch::stack(norms).norm();
  const torch::Tensor factor = (max_norm / (norm + kGuard)).clamp_max(1);
  if (std::ranges::all_of(grads,
                          [&](const auto& grad) { return grad.device() == norm.device(); })) {
    at::_foreach_mul_(grads, factor);
  } else {
    for (const torch::Tensor& grad : grads) grad.mul_(factor.to(grad.device()));
  }
  return norm;
}

void clip_grad_value(const std::vector<torch::Tensor>& parameters, double limit) {
  TORCH_CHECK_VALUE(limit > 0, "clip_grad_value needs a positive limit, found ", limit, ".");
  const torch::NoGradGuard no_grad;
  for (const torch::Tensor& grad : gradients_of(parameters)) grad.clamp_(-limit, limit);
}

}  // namespace wick
