#include <wick/objectives/detail/loss_checks.h>

#include <algorithm>
#include <unordered_set>

namespace wick::detail {
namespace {

/// Tells whether a tensor has been written to. The version shows a write that these numbers hide,
/// such as a clamp with nothing out of range; the copy shows one through a pointer.
class WriteWatch {
 public:
  explicit WriteWatch(torch::Tensor tensor)
      : tensor_(std::move(tensor)), copy_(tensor_.detach().clone()), version_(tensor_._version()) {}
  bool written() const { return tensor_._version() != version_ || !same_elements(tensor_, copy_); }

 private:
  torch::Tensor tensor_, copy_;
  int64_t version_;
};

Storages storages_in(const Operations& log) {
  Storages storages;
  for (const Operation& operation : log) {
    for (const torch::Tensor& t : operation.inputs) storages.emplace(storage_id(t), t.storage());
    for (const torch::Tensor& t : operation.outputs) storages.emplace(storage_id(t), t.storage());
  }
  return storages;
}

}  // namespace

Storages check_inputs(const LossProbe& probe, Findings& findings) {
  LossModule& loss = probe.loss();
  const TensorDict batch = probe.rewind();
  std::vector<std::pair<WriteWatch, std::string>> watches;
  for (const auto& [key, leaf] : batch) {
    watches.emplace_back(WriteWatch(leaf),
                         c10::str("forward changes the batch's \"", key,
                                  "\". Use operators that are not in place, or clone() it first."));
  }
  for (const std::string& name : loss.coefficient_names()) {
    watches.emplace_back(
        WriteWatch(loss.coefficient(name)),
        c10::str("forward changes the coefficient \"", name, "\". Change it in adapt() instead."));
  }
  Operations log;
  const TensorDict output = logged_forward(loss, batch, log);
  TORCH_CHECK_VALUE(!summed_terms(output).empty(), "check_loss: the loss returned ", output.keys(),
                    ", and no key among them starts with \"loss\".");
  for (const auto& [watch, finding] : watches) {
    if (watch.written()) findings.push_back(finding);
  }
  return storages_in(log);
}

std::vector<StrayTensor> stray_tensors(const LossModule& loss, const Storages& before_move,
                                       const Operations& log) {
  std::unordered_set<const void*> settled;
  for (const torch::Tensor& tensor : parameters_and_buffers(loss)) {
    if (tensor.defined() && tensor.has_storage()) settled.insert(storage_id(tensor));
  }
  std::vector<StrayTensor> strays;
  for (const Operation& operation : log) {
    for (const torch::Tensor& input : operation.inputs) {
      const void* id = storage_id(input);
      if (!before_move.contains(id) || !settled.insert(id).second) continue;
      if (operation.places_input && input.is_same(operation.inputs[0])) continue;
      strays.push_back({input, operation_text(operation)});
    }
  }
  return strays;
}

void report_strays(const std::vector<StrayTensor>& strays, Findings& findings) {
  for (const StrayTensor& stray : strays) {
    findings.push_back(c10::str(
        "A ", stray.tensor.scalar_type(), " tensor ", stray.tensor.sizes(), ", read by ",
        stray.reader, ", is not registered, so it stays behind on to(). Register it with ",
        stray.tensor.requires_grad() ? "register_module or register_parameter"
                                     : "register_coefficient, register_buffer or register_target",
        ", or set allow_unregistered."));
  }
}

int64_t distinctive_size(const Operations& log) {
  std::unordered_set<int64_t> sizes;
  for (const Operation& operation : log) {
    for (const auto& shape : operation.shapes) sizes.insert(shape.begin(), shape.end());
  }
  sizes.erase(0);
  int64_t candidate = 7;
  while (std::ranges::any_of(sizes, [&](int64_t size) { return size % candidate == 0; })) {
    ++candidate;
  }
  return candidate;
}

void check_row_pairs(const Operations& log, int64_t rows, Findings& findings) {
  // A multiple counts, since the rows may have been flattened together with time or agents.
  const auto counts_rows = [rows](int64_t size) { return size > 0 && size % rows == 0; };
  const auto pairs_rows = [&](const std::vector<int64_t>& shape) {
    return std::ranges::count_if(shape, counts_rows) > 1;
  };
  for (const Operation& operation : log) {
    const auto shape = std::ranges::find_if(operation.shapes, pairs_rows);
    const auto inherits = [&](const torch::Tensor& in) { return pairs_rows(in.sizes().vec()); };
    if (shape == operation.shapes.end() || std::ranges::any_of(operation.inputs, inherits)) {
      continue;
    }
    findings.push_back(c10::str("On ", rows, " rows, ", operation_text(operation),
                                " broadcasts to ", c10::IntArrayRef(*shape),
                                ", pairing each row with every other. Read numbers with "
                                "wick::per_step and squeeze(-1) outputs, or set allow_row_pairs."));
  }
}

}  // namespace wick::detail
