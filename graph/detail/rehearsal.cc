#include <wick/graph/detail/rehearsal.h>

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <ranges>

namespace wick::detail::graph {
namespace {

TensorDict with_rows(const TensorDict& batch, int64_t rows) {
  if (batch.dim() == 0 || batch.batch_size()[0] == rows) return batch;
  std::vector<int64_t> picks(rows);
  for (int64_t i = 0; i < rows; ++i) picks[i] = i % batch.batch_size()[0];
  return batch.take(picks);
}

/// The exposed state, other than the parameters, which are large and which only operators change.
NamedTensors small_state(Module& module) {
  NamedTensors state = state_dict(module);
  for (auto& [name, tensor] : state) {
    if (!tensor.requires_grad()) tensor = tensor.clone();
  }
  return state;
}

/// Puts the module back as it was `before`, and says what had changed.
std::string rewind(Module& module, const NamedTensors& before) {
  const NamedTensors after = state_dict(module);
  if (!std::ranges::equal(std::views::keys(before), std::views::keys(after)))
    return "it registers tensors as it runs";
  for (const auto& [name, tensor] : after) {
    if (tensor.requires_grad() || same_bytes(tensor.contiguous(), before.at(name).contiguous()))
      continue;
    load_state_dict(module, before);
    return "it changes \"" + name + "\" outside LibTorch's operators";
  }
  return "";
}

bool is_near(const torch::Tensor& actual, const torch::Tensor& expected, double tolerance) {
  if (!actual.defined() || !expected.defined()) return actual.defined() == expected.defined();
  if (actual.sizes() != expected.sizes()) return false;
  if (!expected.is_floating_point() || expected.numel() == 0) return actual.equal(expected);
  // Small elements come of cancelling large ones, so the largest sets the scale.
  const auto scale = expected.nan_to_num(0, 0, 0).abs().max().item<double>();
  return actual.allclose(expected, 0, tolerance * (scale + 0.1), /*equal_nan=*/true);
}

}  // namespace

Rehearsal rehearse(Module& module, const Request& request, int64_t rows, bool is_trusted) {
  std::vector<torch::Tensor> weights = unique_tensors(parameters_and_buffers(module));
  std::erase_if(weights, [](const torch::Tensor& weight) { return !weight.defined(); });
  const NamedTensors before = is_trusted ? NamedTensors() : small_state(module);

  Rehearsal rehearsal;
  for (const torch::Tensor& weight : weights) {
    if (request.objective && weight.requires_grad()) rehearsal.parameters.push_back(weight);
  }
  Keys keys;
  Shape batch_size;
  bool has_gradient = true;
  const auto function = [&](const TensorDict& batch) {
    const TensorDict results = request.function(batch);
    keys = results.keys();
    batch_size = Shape(results.batch_size());
    std::vector<torch::Tensor> all;
    for (const auto& [key, result] : results) all.push_back(result);
    if (!request.objective) return all;
    const torch::Tensor total = request.objective(results);
    has_gradient = total.requires_grad() && !rehearsal.parameters.empty();
    if (!has_gradient) return all;
    std::ranges::move(torch::autograd::grad({total}, rehearsal.parameters, {}, false, false,
                                            /*allow_unused=*/true),
                      std::back_inserter(all));
    return all;
  };

  const torch::AutoGradMode with_grad(request.objective != nullptr);
  Recording& recording = rehearsal.recording;
  recording = record(function, with_rows(request.batch, rows),
                     {.weights = weights, .streams = request.streams, .is_trusted = is_trusted});
  if (!has_gradient) recording.obstacle = "no term depends on a parameter";
  if (std::string change = is_trusted ? "" : rewind(module, before); !change.empty())
    recording.obstacle = std::move(change);
  if (!recording.obstacle.empty()) return rehearsal;

  rehearsal.results = TensorDict({}, batch_size);
  for (size_t i = 0; i < keys.size(); ++i) rehearsal.results.set(keys[i], recording.results[i]);
  return rehearsal;
}

std::string first_difference(const Module& module, const Rehearsal& expected,
                             const std::vector<torch::Tensor>& outputs, double tolerance) {
  const torch::NoGradGuard no_grad;
  const Keys keys = expected.results.keys();
  const std::vector<torch::Tensor>& wanted = expected.recording.results;
  for (size_t i = 0; i < std::min(wanted.size(), outputs.size()); ++i) {
    if (is_near(outputs[i], wanted[i], tolerance)) continue;
    if (i < keys.size()) return c10::str("\"", keys[i], "\"");
    for (const auto& named : module.named_parameters()) {
      if (named.value().is_same(expected.parameters[i - keys.size()]))
        return "the gradient of \"" + named.key() + "\"";
    }
    return "a gradient";
  }
  return "";
}

}  // namespace wick::detail::graph
