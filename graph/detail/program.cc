#include <wick/graph/detail/program.h>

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

Program::Program(const Rehearsal& rehearsal, const Request& request)
    : plan_(lower(rehearsal.recording.tape, request.capacity(), Nodes::kTuned), thread_count(),
            request.repeats),
      model_(rehearsal.results),
      parameters_(rehearsal.parameters),
      outputs_(plan_.outputs().size()),
      capacity_(request.capacity()) {
  const std::vector<OutsideTensor>& outside = rehearsal.recording.tape.outside;
  for (const int storage : plan_.written()) {
    written_.push_back(std::ranges::find(outside, storage, [](const auto& used) {
                         return used.place.storage;
                       })->tensor);
  }
  takes_any_rows_ =
      plan_.treats_rows_alike() && std::ranges::all_of(model_, [&](const auto& entry) {
        return entry.value.dim() > 0 && entry.value.size(0) == capacity_;
      });
}

void Program::bind(const Request& request, const std::vector<OutsideTensor>& outside) {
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
