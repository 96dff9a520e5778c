// Runs an operator that has no kernel, through LibTorch's dispatcher.
#include <wick/graph/detail/steps.h>

#include <wick/core/detail/host.h>
#include <wick/graph/detail/watch.h>

namespace wick::detail::graph {
namespace {

struct TypedValue {
  Value value;
  torch::Dtype dtype;

  /// A tensor over the memory of a plan.
  torch::Tensor in(const Bindings& bindings) const {
    if (value.numel() == 0) return host_empty(value.sizes, dtype);
    return torch::from_blob(bindings.buffers[value.buffer] + value.offset * c10::elementSize(dtype),
                            value.sizes, value.strides, dtype);
  }

  torch::Tensor copy_of(const torch::Tensor& tensor) const {
    return host_empty({value.offset + value.span()}, dtype)
        .as_strided(value.sizes, value.strides, value.offset)
        .copy_(tensor);
  }

  /// Has the plan read the tensor as this value.
  void bind(torch::Tensor tensor, Bindings& bindings) const {
    TORCH_CHECK(tensor.sizes() == c10::IntArrayRef(value.sizes), "An operator gave the shape ",
                tensor.sizes(), ", and ", c10::IntArrayRef(value.sizes),
                " when it was recorded. Leave this part uncompiled.");
    if (Layout::of(tensor) != value) tensor = copy_of(tensor);
    bindings.buffers[value.buffer] = static_cast<std::byte*>(tensor.storage().mutable_data());
    bindings.results[value.buffer] = std::move(tensor);
  }
};

struct OperatorStep {
  std::shared_ptr<const Call> call;
  std::vector<TypedValue> operands, results;

  void operator()(const Block& block) const {
    const at::AutoDispatchBelowADInplaceOrView without_autograd;
    const TypedValue *operand = operands.data(), *result = results.data();
    const auto next_tensor = [&](const Argument& argument, const Place& /*place*/) {
      torch::Tensor tensor = operand++->in(block.bindings);
      if (!argument.is_written) return tensor;
      tensor = result->copy_of(tensor);
      result++->bind(tensor, block.bindings);
      return tensor;
    };

    torch::jit::Stack stack = stack_of(*call, next_tensor);
    std::get<c10::OperatorHandle>(call->op).callBoxed(stack);
    for_each_result(*call, stack, [&](const Place& /*place*/, torch::Tensor tensor) {
      result++->bind(std::move(tensor), block.bindings);
    });
  }
};

}  // namespace

Step make_operator_step(const Graph& graph, const Node& node) {
  OperatorStep step{node.call};
  for (const Value& operand : node.operands)
    step.operands.push_back({operand, graph.dtype(operand)});
  for (const Value& result : node.results) step.results.push_back({result, graph.dtype(result)});
  return step;
}

}  // namespace wick::detail::graph
