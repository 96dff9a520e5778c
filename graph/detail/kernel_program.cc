#include <wick/graph/detail/kernel_program.h>

#include <wick/core/detail/host.h>
#include <wick/core/execution.h>
#include <wick/graph/detail/lower.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

/// Whether the last call's tensor can be written over: its owner has let go, and left it as it was.
bool is_reusable(const torch::Tensor& tensor, const Plan::Output& output) {
  return tensor.defined() && is_unshared(tensor) && is_plain(tensor, output.dtype) &&
         tensor.sizes() == c10::IntArrayRef(output.sizes) && !tensor.requires_grad() &&
         tensor.is_inference() == c10::InferenceMode::is_enabled();
}

}  // namespace

KernelProgram::KernelProgram(const Rehearsal& rehearsal, const Request& request)
    : Program(rehearsal, request),
      plan_(lower(rehearsal.recording.tape, request.capacity(), Nodes::kTuned), thread_count(),
            request.repeats) {
  expect_writes(rehearsal.recording.tape, plan_.written());
  takes_any_rows_ =
      plan_.treats_rows_alike() && std::ranges::all_of(model_, [&](const auto& entry) {
        return entry.value.dim() > 0 && entry.value.size(0) == capacity_;
      });
}

std::string KernelProgram::shortfall() const {
  const std::span<const std::string> names = operators_without_kernel();
  return names.empty() ? "" : "no kernel for " + c10::Join(", ", names);
}

void KernelProgram::bind(const Request& request, const std::vector<OutsideTensor>& outside) {
  rows_ = request.rows();
  copies_.clear();
  int storage = 0;
  for (const auto& [key, leaf] : request.batch) {
    const torch::Tensor& plain =
        leaf.is_contiguous() ? leaf : copies_.emplace_back(leaf.detach().contiguous());
    plan_.bind_input(storage++, plain.const_data_ptr());
  }
  for (const auto& [tensor, place] : outside)
    plan_.bind_input(place.storage, tensor.storage().data());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Plan::Output& wanted = plan_.outputs()[i];
    if (wanted.buffer < 0) continue;
    if (!is_reusable(outputs_[i], wanted)) outputs_[i] = host_empty(wanted.sizes, wanted.dtype);
    plan_.bind_output(i, outputs_[i].data_ptr());
  }
  plan_.prepare();
}

}  // namespace wick::detail::graph
