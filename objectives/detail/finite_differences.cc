#include <wick/objectives/detail/loss_checks.h>

#include <torch/csrc/autograd/edge.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <array>
#include <limits>
#include <unordered_set>

namespace wick::detail {
namespace {

/// Makes a run compute the function that autograd differentiates. Every operand that autograd
/// takes for a constant gets the value that it had in the first run, which fills `values`. Masks
/// and indices are among them, so no branch that they choose can change either.
class ConstantHolder {
 public:
  explicit ConstantHolder(std::vector<torch::Tensor>& values) : values_(values) {}

  void hold_inputs(const Operations& log) {
    const Operation& now = log.back();
    close_earlier_stretches(log);
    for (const torch::Tensor& input : now.inputs) {
      if (!now.grad_mode && !earlier_.contains(input.unsafeGetTensorImpl())) continue;
      if (!input.requires_grad() || !torch::autograd::impl::gradient_edge(input).is_valid()) {
        hold(input);
      }
    }
  }

 private:
  // The forward of a custom autograd function runs without gradients, yet is differentiated. So
  // within one stretch of such operators values flow freely, and only what enters it is held.
  void close_earlier_stretches(const Operations& log) {
    const Operation& now = log.back();
    while (log[start_].grad_mode != now.grad_mode || log[start_].nodes_made != now.nodes_made) {
      for (const torch::Tensor& output : log[start_].outputs) {
        earlier_.insert(output.unsafeGetTensorImpl());
      }
      ++start_;
    }
  }

  void hold(const torch::Tensor& input) {
    if (next_ == values_.size()) values_.push_back(input.detach().clone());
    const torch::Tensor& value = values_[next_++];
    const bool fits = value.sizes() == input.sizes() && value.dtype() == input.dtype();
    // Not copy_: a detached tensor shares its memory with one that must keep moving.
    if (fits && !same_elements(value, input)) input.set_data(value.clone());
  }

  std::vector<torch::Tensor>& values_;
  std::unordered_set<const void*> earlier_;
  size_t start_ = 0, next_ = 0;
};

/// A term's derivative along one direction.
struct TermSlope {
  Key term;
  double by_autograd;
  double allowed_error;
  double by_differences = 0;
  bool agrees = false;
};

/// Compares the terms' gradients with central differences, at the probe's weights.
class SlopeComparer {
 public:
  SlopeComparer(const LossProbe& probe, const CheckLossOptions& options)
      : probe_(probe), options_(options), parameters_(probe.parameters()) {
    for (const auto& [key, term] : run(probe.rewind(), [] {})) {
      gradients_.emplace_back(key, term_gradients(term, parameters_.tensors));
    }
  }

  void check(Rng& rng, Findings& findings) {
    for (size_t i = 0; i < parameters_.tensors.size(); ++i) check_parameter(i, rng, findings);
  }

 private:
  // A wrong gradient is wrong along almost every direction, and a kink spoils only a rare one.
  void check_parameter(size_t index, Rng& rng, Findings& findings) {
    std::unordered_map<std::string, int64_t> misses;
    for (int64_t i = 0; i < options_.directions; ++i) {
      const torch::Tensor direction = normal_like(parameters_.tensors[index], rng);
      for (const TermSlope& slope : disagreements(index, direction)) {
        if (++misses[slope.term.str()] != options_.directions / 2 + 1) continue;
        findings.push_back(c10::str(
            "The gradient of \"", slope.term, "\" for \"", parameters_.names[index],
            "\" disagrees with finite differences: along a random direction it is ",
            slope.by_autograd, ", and they give ", slope.by_differences, ". Look for ",
            options_.allow_stop_gradients ? "" : "a detach(), a NoGradGuard, ",
            "a wrong custom backward, a number taken out with item(), or a cast to float32."));
      }
    }
  }

  std::vector<TermSlope> disagreements(size_t index, const torch::Tensor& direction) {
    std::vector<TermSlope> open;
    for (const auto& [term, gradients] : gradients_) {
      if (!gradients[index].defined()) continue;
      const torch::Tensor gradient = gradients[index].to_dense();
      const double slope = (gradient * direction).sum().item<double>();
      if (!std::isfinite(slope)) continue;
      open.push_back({term, slope, options_.tolerance * gradient.norm().item<double>()});
    }
    // A shorter step clears a nearby kink, and a longer one the rounding of large values.
    for (const double step : std::array{1e-6, 1e-8, 1e-4}) {
      if (open.empty()) break;
      const TensorDict up = run_moved(parameters_.tensors[index], step * direction);
      const TensorDict down = run_moved(parameters_.tensors[index], -step * direction);
      for (TermSlope& slope : open) {
        const double high = up.at(slope.term).item<double>();
        const double rounding = 16 * std::numeric_limits<double>::epsilon() * (1 + std::abs(high));
        slope.by_differences = (high - down.at(slope.term).item<double>()) / (2 * step);
        slope.agrees = std::abs(slope.by_differences - slope.by_autograd) <=
                       slope.allowed_error + rounding / step;
      }
      std::erase_if(open, [](const TermSlope& slope) { return slope.agrees; });
    }
    return open;
  }

  TensorDict run_moved(const torch::Tensor& parameter, const torch::Tensor& shift) {
    const TensorDict batch = probe_.rewind();
    const torch::Tensor still = parameter.detach(), moved = still + shift;
    parameter.set_data(moved);
    // Inside a FreezeScope, the parameter is itself a constant.
    return run(batch, [&] { parameter.set_data(parameter.requires_grad() ? moved : still); });
  }

  TensorDict run(const TensorDict& batch, const std::function<void()>& before_operator) {
    if (!options_.allow_stop_gradients) return summed_terms(probe_.loss().forward(batch));
    ConstantHolder holder(constants_);
    Operations log;
    return summed_terms(logged_forward(probe_.loss(), batch, log, [&](const Operations& so_far) {
      before_operator();
      holder.hold_inputs(so_far);
    }));
  }

  const LossProbe& probe_;
  const CheckLossOptions& options_;
  NamedParameters parameters_;
  std::vector<torch::Tensor> constants_;
  std::vector<std::pair<Key, std::vector<torch::Tensor>>> gradients_;  // Of each term.
};

}  // namespace

void check_finite_differences(const LossProbe& probe, const CheckLossOptions& options,
                              Findings& findings) {
  Rng rng(options.seed, "check_loss");
  probe.rewind();
  // First weights often lie exactly on a kink: a ReLU with no bias, or two equal critics.
  for (const torch::Tensor& weight : probe.parameters().tensors) {
    weight.set_data(weight.detach() + 1e-3 * normal_like(weight, rng));
  }
  const LossProbe nearby(probe.loss(), probe.batch());
  SlopeComparer(nearby, options).check(rng, findings);
}

}  // namespace wick::detail
