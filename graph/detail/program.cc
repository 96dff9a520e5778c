#include <wick/graph/detail/program.h>

#include <wick/core/detail/host.h>
#include <wick/graph/detail/device_program.h>
#include <wick/graph/detail/kernel_program.h>

#include <algorithm>

namespace wick::detail::graph {

std::unique_ptr<Program> Program::make(const Rehearsal& rehearsal, const Request& request) {
  if (request.device().is_cpu()) return std::make_unique<KernelProgram>(rehearsal, request);
  const c10::InferenceMode for_any_later_call(false);
  return std::make_unique<DeviceProgram>(rehearsal, request);
}

Program::Program(const Rehearsal& rehearsal, const Request& request)
    : model_(rehearsal.results),
      outputs_(rehearsal.recording.tape.results.size()),
      capacity_(request.capacity()),
      rows_(capacity_),
      parameters_(rehearsal.parameters) {}

void Program::expect_writes(const Tape& tape, const std::vector<int>& storages) {
  const auto storage_of = [](const OutsideTensor& used) { return used.place.storage; };
  for (const int storage : storages) {
    written_.push_back(std::ranges::find(tape.outside, storage, storage_of)->tensor);
    outputs_.emplace_back();
  }
}

void Program::commit() {
  const torch::Tensor* output = outputs_.data() + (model_.end() - model_.begin());
  for (const torch::Tensor& parameter : parameters_) {
    const torch::Tensor& gradient = *output++;
    if (!gradient.defined()) continue;
    torch::Tensor& total = parameter.mutable_grad();
    if (total.defined()) {
      const torch::NoGradGuard no_grad;
      total = total.is_sparse() ? gradient + total : total.add_(gradient);
    } else {
      total = gradient;
    }
  }
  for (const torch::Tensor& tensor : written_) {
    const torch::Tensor& contents = *output++;
    if (!tensor.is_cpu()) {
      whole_storage(tensor).copy_(contents);
      continue;
    }
    std::copy_n(bytes(contents), std::min(contents.nbytes(), tensor.storage().nbytes()),
                static_cast<std::byte*>(tensor.storage().mutable_data()));
    mark_written(tensor);
  }
}

torch::Tensor Program::output(size_t index) const {
  return rows_ == capacity_ ? outputs_[index] : outputs_[index].narrow(0, 0, rows_);
}

TensorDict Program::results() const {
  Shape batch_size(model_.batch_size());
  if (rows_ != capacity_ && !batch_size.empty()) batch_size[0] = rows_;
  size_t index = 0;
  return model_.apply([&](const torch::Tensor& /*recorded*/) { return output(index++); },
                      batch_size);
}

std::vector<torch::Tensor> Program::outputs() const {
  std::vector<torch::Tensor> all;
  while (all.size() + written_.size() < outputs_.size()) all.push_back(output(all.size()));
  return all;
}

}  // namespace wick::detail::graph
