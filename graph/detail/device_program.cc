#include <wick/graph/detail/device_program.h>

#include <wick/core/checks.h>
#include <wick/core/detail/generator.h>
#include <wick/core/detail/host.h>

namespace wick::detail::graph {

DeviceProgram::DeviceProgram(const Rehearsal& rehearsal, const Request& request)
    : Program(rehearsal, request),
      device_(request.device()),
      player_(rehearsal.recording.tape, device_),
      memory_(rehearsal.recording.tape.storages.size()),
      shortfall_(CudaGraph::why_absent(device_)) {
  const Tape& tape = rehearsal.recording.tape;
  expect_writes(tape, player_.written());
  for (int storage = 0; const auto& [key, leaf] : request.batch) {
    Shape sizes(leaf.sizes());
    if (request.batch.dim() > 0) sizes[0] = capacity_;
    if (player_.reads(storage)) memory_[storage] = leaf.new_empty(sizes);
    ++storage;
  }

  std::vector<torch::Tensor> like;
  for (const Call& call : tape.calls) {
    const auto* op = std::get_if<HostOp>(&call.op);
    if (!op || op->is_check) continue;
    host_calls_.push_back(call);
    like.push_back(host_empty(call.results[0].layout.sizes));
  }
  host_packing_ = Packing(like);
  host_results_ = torch::empty({host_packing_.bytes()}, torch::dtype(torch::kByte).device(device_));
  const std::vector<torch::Tensor> parts = host_packing_.unpack(host_results_);
  for (size_t i = 0; i < parts.size(); ++i) memory_[host_calls_[i].results[0].storage] = parts[i];
}

void DeviceProgram::bind(const Request& request, const std::vector<OutsideTensor>& outside) {
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  for (int storage = 0; const auto& [key, leaf] : request.batch) {
    if (const torch::Tensor& own = memory_[storage++]; own.defined()) own.copy_(leaf);
  }
  has_moved_ = addresses_.size() != outside.size();
  addresses_.resize(outside.size());
  for (size_t i = 0; i < outside.size(); ++i) {
    const auto& [tensor, place] = outside[i];
    if (std::exchange(addresses_[i], tensor.storage().data()) == tensor.storage().data()) continue;
    has_moved_ = true;
    memory_[place.storage] = whole_storage(tensor);
  }
  if (!has_moved_) return;
  packed_ = {};
  graph_.reset();
}

void DeviceProgram::run(const Request& request) {
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  const GeneratorShare may_draw(device_);
  upload_host_results(request);
  if (!graph_ && !has_moved_ && shortfall_.empty()) {
    try {
      GeneratorShare::alone(
          [&] { graph_ = std::make_unique<CudaGraph>(device_, [this] { play(); }); });
    } catch (const c10::Error&) {
      shortfall_ = "no CUDA graph, because an operator waits for the GPU, or memory is short";
    }
  }
  graph_ ? graph_->replay() : play();
  for (const Packed& group : packed_) {
    if (group.outputs.empty()) continue;
    const auto parts = group.packing.unpack(graph_ ? group.array.clone() : group.array);
    for (size_t i = 0; i < parts.size(); ++i) outputs_[group.outputs[i]] = parts[i];
  }
  for (const auto& [message, held] : player_.flags()) watch_flag(held, message);
}

void DeviceProgram::upload_host_results(const Request& request) {
  if (host_calls_.empty()) return;
  const torch::Tensor staged =
      torch::empty({host_packing_.bytes()}, torch::dtype(torch::kByte).pinned_memory(true));
  const std::vector<torch::Tensor> parts = host_packing_.unpack(staged);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Call& call = host_calls_[i];
    std::get<HostOp>(call.op).run(
        {.out = elements(parts[i]),
         .rng = call.stream < 0 ? nullptr : request.streams[call.stream]});
  }
  host_results_.copy_(staged, /*non_blocking=*/true);
}

void DeviceProgram::play() {
  const std::vector<torch::Tensor> outputs = player_.play(memory_);
  const auto pack = [&](size_t first, size_t end) {
    Packed group;
    std::vector<torch::Tensor> defined;
    for (size_t i = first; i < end; ++i) {
      if (!outputs[i].defined()) continue;
      group.outputs.push_back(i);
      defined.push_back(outputs[i]);
    }
    group.packing = Packing(defined);
    if (!defined.empty()) group.array = group.packing.pack(defined);
    return group;
  };
  const auto results = static_cast<size_t>(model_.end() - model_.begin());
  packed_ = {pack(0, results), pack(results, outputs.size())};
}

}  // namespace wick::detail::graph
