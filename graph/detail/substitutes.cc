#include <wick/graph/detail/substitutes.h>

#include <wick/core/checks.h>

#include <torch/csrc/autograd/custom_function.h>

namespace wick::detail::graph {
namespace {

torch::Tensor checked_one_hot(const torch::Tensor& index, int64_t count) {
  TORCH_CHECK(index.scalar_type() == torch::kLong, "one_hot needs int64 indices.");
  check_all((index >= 0) & (index < count), "one_hot was given an index outside its classes.");
  return (index.unsqueeze(-1) == torch::arange(count, index.options())).to(torch::kLong);
}

/// x.max() or x.min(), whose gradient is shared among the ties.
struct Extreme : torch::autograd::Function<Extreme> {
  static torch::Tensor forward(torch::autograd::AutogradContext* context, const torch::Tensor& x,
                               bool highest) {
    torch::Tensor extreme = highest ? x.amax() : x.amin();
    context->save_for_backward({(x == extreme) | x.isnan()});
    return extreme;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& grads) {
    const torch::Tensor ties = context->get_saved_variables()[0];
    return {torch::where(ties, grads[0] / ties.sum(), 0), {}};
  }
};

}  // namespace

void run_or_substitute(const c10::OperatorHandle& op, torch::jit::Stack& stack,
                       c10::function_ref<void()> run) {
  const auto& [name, overload] = op.operator_name();
  if (name == "aten::one_hot" && stack.back().toInt() >= 0) {
    const int64_t count = torch::jit::pop(stack).toInt();
    stack.back() = checked_one_hot(stack.back().toTensor(), count);
  } else if ((name == "aten::max" || name == "aten::min") && overload.empty() &&
             stack.back().toTensor().requires_grad()) {
    stack.back() = Extreme::apply(stack.back().toTensor(), name == "aten::max");
  } else if (name == "aten::max_pool1d") {
    static const auto with_indices =
        c10::Dispatcher::singleton().findSchemaOrThrow("aten::max_pool1d_with_indices", "");
    with_indices.callBoxed(stack);
    stack.pop_back();
  } else {
    run();
  }
}

}  // namespace wick::detail::graph
