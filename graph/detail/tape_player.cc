#include <wick/graph/detail/tape_player.h>

#include <wick/core/detail/transfer.h>
#include <wick/graph/detail/watch.h>

#include <algorithm>
#include <ranges>

namespace wick::detail::graph {
namespace {

torch::Tensor tensor_at(const Place& place, const TapePlayer::Memory& memory) {
  if (place.storage < 0) return {};
  const torch::Tensor& tensor = memory[place.storage];
  const Layout& layout = place.layout;
  if (Layout::of(tensor) == layout) return tensor;
  return tensor.as_strided(layout.sizes, layout.strides, layout.offset);
}

/// An operator's result, with the strides that the rest of the tape expects.
torch::Tensor laid_out(const torch::Tensor& result, const Layout& layout, int64_t storage_size) {
  TORCH_CHECK(result.sizes() == c10::IntArrayRef(layout.sizes), "An operator gave the shape ",
              result.sizes(), ", and ", c10::IntArrayRef(layout.sizes),
              " when it was recorded. Leave this part uncompiled.");
  if (Layout::of(result) == layout) return result;
  return result.new_empty({storage_size})
      .as_strided(layout.sizes, layout.strides, layout.offset)
      .copy_(result);
}

bool changes_any(const Call& call, const std::vector<bool>& storages) {
  const auto is_one = [&](const Place& place) {
    return place.storage >= 0 && storages[place.storage];
  };
  const auto writes_one = [&](const Argument& argument) {
    return argument.is_written && std::ranges::any_of(argument.tensors, is_one);
  };
  return std::ranges::any_of(call.results, is_one) ||
         std::ranges::any_of(call.arguments, writes_one);
}

bool must_run(const Call& call) {
  const auto* op = std::get_if<c10::OperatorHandle>(&call.op);
  return op ? has_effects(*op) : std::get<HostOp>(call.op).is_check;
}

}  // namespace

TapePlayer::TapePlayer(const Tape& tape, torch::Device device)
    : device_(device),
      storages_(tape.storages),
      results_(tape.results),
      is_needed_(tape.storages.size()) {
  for (int i = 0; i < std::ssize(storages_); ++i) {
    if (storages_[i].kind != Storage::Kind::kOutside || !storages_[i].is_written) continue;
    written_.push_back(i);
    is_needed_[i] = true;
  }
  for (const Place& result : results_) {
    if (result.storage >= 0) is_needed_[result.storage] = true;
  }
  keep_needed_calls(tape);

  for (size_t i = 0; i < storages_.size(); ++i) {
    torch::Tensor& contents = storages_[i].contents;
    contents = is_needed_[i] && contents.defined() ? transfer(contents, device) : torch::Tensor();
  }
  for (Step& step : steps_) {
    const auto* check = std::get_if<HostOp>(&step.call.op);
    if (!check) continue;
    auto flag = std::ranges::find(flags_, check->fault, &Flag::message);
    if (flag == flags_.end())
      flag = flags_.insert(
          flag, {check->fault, torch::ones({}, torch::dtype(torch::kBool).device(device))});
    step.held = flag->held;
  }
}

void TapePlayer::keep_needed_calls(const Tape& tape) {
  for (const Call& call : std::views::reverse(tape.calls)) {
    const bool is_operator = std::holds_alternative<c10::OperatorHandle>(call.op);
    if (!must_run(call) && !(is_operator && changes_any(call, is_needed_))) continue;
    Step step{call};
    const auto use = [&](const Place& place) {
      if (place.storage < 0 || is_needed_[place.storage]) return;
      is_needed_[place.storage] = true;
      step.last_uses.push_back(place.storage);
    };
    for (const Argument& argument : call.arguments) std::ranges::for_each(argument.tensors, use);
    std::ranges::for_each(call.results, use);
    steps_.push_back(std::move(step));
  }
  std::ranges::reverse(steps_);
}

std::vector<torch::Tensor> TapePlayer::play(Memory memory) const {
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  for (size_t i = 0; i < storages_.size(); ++i) {
    const Storage& storage = storages_[i];
    if (storage.contents.defined()) memory[i] = storage.contents;
    if (storage.is_written && memory[i].defined()) memory[i] = whole_storage(memory[i]).clone();
  }
  for (const Step& step : steps_) {
    if (step.held.defined()) {
      step.held.logical_and_(tensor_at(step.call.arguments[0].tensors[0], memory).all());
    } else {
      call_operator(step.call, memory);
    }
    for (const int storage : step.last_uses) memory[storage].reset();
  }
  std::vector<torch::Tensor> outputs;
  outputs.reserve(results_.size() + written_.size());
  for (const Place& result : results_) outputs.push_back(tensor_at(result, memory));
  for (const int storage : written_) outputs.push_back(memory[storage]);
  return outputs;
}

// What the function did on the CPU, such as scaling a number before it is uploaded, is done on the
// device here. An upload is then only a copy.
void TapePlayer::call_operator(const Call& call, Memory& memory) const {
  torch::jit::Stack stack = stack_of(call, [&](const Argument& /*argument*/, const Place& place) {
    return tensor_at(place, memory);
  });
  for (c10::IValue& argument : stack) {
    if (argument.isDevice()) argument = device_;
  }
  const auto& op = std::get<c10::OperatorHandle>(call.op);
  if (op.operator_name().name == "aten::_pin_memory") {
    stack = {stack[0].toTensor().clone()};
  } else {
    op.callBoxed(stack);
  }
  for_each_result(call, stack, [&](const Place& place, const torch::Tensor& tensor) {
    memory[place.storage] = laid_out(tensor, place.layout, storages_[place.storage].size);
  });
}

}  // namespace wick::detail::graph
