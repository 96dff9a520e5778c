#include <wick/objectives/detail/operator_log.h>

#include <wick/graph/detail/watch.h>

#include <ATen/SequenceNumber.h>

#include <algorithm>

namespace wick::detail {
namespace {

/// The tensors among an operator's arguments or results, whose shapes it notes in `operation`.
std::vector<torch::Tensor> note_tensors(c10::ArrayRef<c10::IValue> values, Operation& operation) {
  std::vector<torch::Tensor> tensors;
  for (const c10::IValue& value : values) {
    for (const torch::Tensor& tensor : graph::tensors_in(value)) {
      if (!tensor.defined() || !tensor.has_storage()) continue;
      tensors.push_back(tensor);
      operation.shapes.push_back(tensor.sizes().vec());
    }
  }
  return tensors;
}

bool places_first_input(c10::ArrayRef<c10::IValue> arguments, const Operation& operation) {
  if (operation.name != "aten::to" && operation.name != "aten::type_as") return false;
  return operation.inputs.size() > 1 || std::ranges::any_of(arguments, &c10::IValue::isDevice);
}

}  // namespace

TensorDict logged_forward(LossModule& loss, const TensorDict& batch, Operations& log,
                          const OperatorHook& hook) {
  const auto on_inner_call = [&](const c10::OperatorHandle& op, torch::jit::Stack& stack,
                                 auto run) {
    run();
    note_tensors(torch::jit::last(stack, op.schema().returns().size()), log.back());
  };
  const auto on_call = [&](const c10::OperatorHandle& op, torch::jit::Stack& stack, auto run) {
    const auto arguments = torch::jit::last(stack, op.schema().arguments().size());
    Operation& operation = log.emplace_back();
    operation.name = op.operator_name().name;
    operation.inputs = note_tensors(arguments, operation);
    operation.places_input = places_first_input(arguments, operation);
    operation.grad_mode = at::GradMode::is_enabled();
    operation.nodes_made = at::sequence_number::peek();
    if (hook) hook(log);
    graph::watch_operators(graph::Depth::kKernels, on_inner_call, run);
    operation.outputs =
        note_tensors(torch::jit::last(stack, op.schema().returns().size()), operation);
  };
  TensorDict terms;
  graph::watch_operators(graph::Depth::kCalls, on_call, [&] { terms = loss.forward(batch); });
  return terms;
}

std::string operation_text(const Operation& operation) {
  std::string text = operation.name;
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    text += c10::str(i == 0 ? " of " : " and ", c10::IntArrayRef(operation.shapes[i]));
  }
  return text;
}

}  // namespace wick::detail
