#include <wick/objectives/detail/loss_checks.h>
#include <wick/objectives/detail/loss_terms.h>

#include <algorithm>

namespace wick::detail {
namespace {

bool may_be_unused(const std::string& name, const CheckLossOptions& options) {
  return std::ranges::any_of(options.unused, [&](const std::string& unused) {
    return name == unused || name.starts_with(unused + ".");
  });
}

/// For each piece of memory, the parts of the batch that its contents were computed from.
class StepSources {
 public:
  StepSources(const TensorDict& batch, const Key& next, const Operations& log) {
    for (const auto& [key, leaf] : batch) {
      if (!key.is_under(next)) {
        sources_[storage_id(leaf)] = kThisStep;
      } else if (batch.contains(key.below(next))) {  // An observation, and not a reward or a flag.
        sources_[storage_id(leaf)] = kNextStep;
      }
    }
    for (const Operation& operation : log) follow(operation);
  }

  bool is_from_next_alone(const torch::Tensor& tensor) const {
    return sources_.at(storage_id(tensor)) == kNextStep;
  }

 private:
  void follow(const Operation& operation) {
    unsigned joined = 0;
    for (const torch::Tensor& input : operation.inputs) joined |= sources_[storage_id(input)];
    // A view keeps the sources of its base, whatever lent it a shape.
    for (const torch::Tensor& output : operation.outputs) {
      unsigned& own = sources_.try_emplace(storage_id(output), joined).first->second;
      if (operation.name.ends_with('_')) own |= joined;
    }
  }

  static constexpr unsigned kThisStep = 1, kNextStep = 2;
  std::unordered_map<const void*, unsigned> sources_;
};

}  // namespace

void check_parameter_gradients(const LossProbe& probe, const CheckLossOptions& options,
                               Findings& findings) {
  const TensorDict terms = probe.terms();
  const NamedParameters parameters = probe.parameters();
  std::vector<bool> reached(parameters.tensors.size());
  for (const auto& [key, term] : terms) {
    const std::vector<torch::Tensor> gradients = term_gradients(term, parameters.tensors);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined()) continue;
      reached[i] = true;
      if (probe.is_in_target(parameters.tensors[i])) {
        findings.push_back(c10::str("\"", key, "\" sends a gradient into the target weight \"",
                                    parameters.names[i],
                                    "\". Leave targets frozen, and run them under NoGradGuard."));
      } else if (!gradients[i].to_dense().isfinite().all().item<bool>()) {
        findings.push_back(c10::str("The gradient of \"", key, "\" for \"", parameters.names[i],
                                    "\" is not finite. Look for a square root of 0, or for an "
                                    "infinity in the branch that where() leaves out."));
      }
    }
  }
  for (size_t i = 0; i < reached.size(); ++i) {
    const std::string& name = parameters.names[i];
    if (reached[i] || probe.is_in_target(parameters.tensors[i]) || may_be_unused(name, options)) {
      continue;
    }
    findings.push_back(c10::str("\"", name, "\" gets no gradient from ", terms.keys(),
                                ". Look for a detach(), a NoGradGuard, or a term whose key does "
                                "not start with \"loss\"; or freeze it, or list it in unused."));
  }
}

void check_target_keys(const LossProbe& probe, const CheckLossOptions& options,
                       Findings& findings) {
  for (const Key& target : options.target_keys) {
    const torch::Tensor* given = probe.batch().find(target);
    if (!given || !given->requires_grad()) continue;
    const TensorDict batch = probe.rewind();
    const torch::Tensor& leaf = batch.at(target);
    leaf.set_requires_grad(true);
    for (const auto& [key, term] : summed_terms(probe.loss().forward(batch))) {
      if (!term_gradients(term, {leaf})[0].defined()) continue;
      findings.push_back(c10::str("\"", key, "\" sends a gradient into the batch's target \"",
                                  target, "\". Read it with wick::per_step, which detaches it."));
    }
  }
}

void check_next_step(const LossProbe& probe, const CheckLossOptions& options, Findings& findings) {
  const TensorDict batch = probe.rewind();
  Operations log;
  const TensorDict terms = summed_terms(logged_forward(probe.loss(), batch, log));
  const StepSources sources(batch, options.next_key, log);
  std::vector<torch::Tensor> values;
  std::vector<const Operation*> makers;
  for (const Operation& operation : log) {
    for (const torch::Tensor& output : operation.outputs) {
      if (!output.requires_grad() || !sources.is_from_next_alone(output)) continue;
      values.push_back(output);
      makers.push_back(&operation);
    }
  }
  for (const auto& [key, term] : terms) {
    const std::vector<torch::Tensor> gradients = term_gradients(term, values);
    const auto first =
        std::ranges::find_if(gradients, [](const torch::Tensor& g) { return g.defined(); });
    if (first == gradients.end()) continue;
    findings.push_back(
        c10::str("\"", key, "\" sends a gradient into a target computed from \"", options.next_key,
                 "\", back to ", operation_text(*makers[first - gradients.begin()]),
                 ". Compute it under NoGradGuard, or set allow_learning_from_next."));
  }
}

void check_backward(const LossProbe& probe, const CheckLossOptions& options, Findings& findings) {
  const TensorDict output = probe.loss().forward(probe.rewind());
  const auto is_unreduced = [](const TensorDict::Entry& entry) {
    return is_loss_term(entry.key) && entry.value.numel() != 1;
  };
  if (std::any_of(output.begin(), output.end(), is_unreduced)) return;
  const torch::Tensor total = total_loss(output);
  if (!total.requires_grad()) return;
  const NamedParameters parameters = probe.parameters();
  const std::vector<torch::Tensor> expected = term_gradients(total, parameters.tensors);

  // Starting from ones shows a backward that overwrites gradients instead of adding to them.
  const TensorDict batch = probe.rewind();
  for (const torch::Tensor& weight : parameters.tensors) {
    weight.mutable_grad() = torch::ones_like(weight);
  }
  probe.loss().backward(batch);
  for (size_t i = 0; i < expected.size(); ++i) {
    const torch::Tensor& weight = parameters.tensors[i];
    const torch::Tensor zero = torch::zeros_like(weight);
    const torch::Tensor added = (weight.grad().defined() ? weight.grad().to_dense() : zero) - 1;
    const torch::Tensor wanted = expected[i].defined() ? expected[i].to_dense() : zero;
    const double norm = wanted.norm().item<double>(), gap = (added - wanted).norm().item<double>();
    if (!std::isfinite(norm) || gap <= options.tolerance * norm + 1e-10) continue;
    findings.push_back(c10::str("backward disagrees with forward for \"", parameters.names[i],
                                "\": by ", gap, ", in a gradient of norm ", norm,
                                ". It must add the gradient of the summed terms to the "
                                "parameter's own."));
  }
}

}  // namespace wick::detail
