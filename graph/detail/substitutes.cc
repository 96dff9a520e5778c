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

/// Batch norm as a function of a matrix, with its running statistics kept by plain operators.
torch::Tensor batch_norm_of_matrix(c10::ArrayRef<c10::IValue> arguments) {
  const auto tensor = [&](size_t i) {
    return arguments[i].isNone() ? torch::Tensor() : arguments[i].toTensor();
  };
  const torch::Tensor input = tensor(0), weight = tensor(1), bias = tensor(2);
  const torch::Tensor running_mean = tensor(3), running_var = tensor(4);
  const double momentum = arguments[6].toDouble(), eps = arguments[7].toDouble();
  const torch::Tensor last = input.movedim(1, -1), x = last.reshape({-1, input.size(1)});
  torch::Tensor y;
  if (arguments[5].toBool()) {
    torch::Tensor mean, rstd;
    std::tie(y, mean, rstd) = torch::native_batch_norm(x, weight, bias, {}, {}, true, 0, eps);
    const torch::NoGradGuard no_grad;
    const auto count = static_cast<double>(x.size(0));
    if (running_mean.defined()) running_mean.lerp_(mean, momentum);
    if (running_var.defined())
      running_var.lerp_((rstd.pow(-2) - eps).clamp_min(0) * (count / (count - 1)), momentum);
  } else {
    const torch::Tensor rstd = (running_var + eps).rsqrt();
    y = (x - running_mean) * (weight.defined() ? rstd * weight : rstd);
    if (bias.defined()) y = y + bias;
  }
  return y.view(last.sizes()).movedim(-1, 1).contiguous(input.suggest_memory_format());
}

/// Whether the call is an ordinary one. LibTorch has the errors for the others.
bool is_usual_batch_norm(c10::ArrayRef<c10::IValue> arguments) {
  const torch::Tensor& input = arguments[0].toTensor();
  if (input.dim() < 2 || input.numel() == 0) return false;
  for (size_t i = 1; i < 5; ++i) {
    const bool is_given = arguments[i].isTensor() && arguments[i].toTensor().defined();
    if (!is_given && i >= 3 && !arguments[5].toBool()) return false;
    if (is_given && (arguments[i].toTensor().sizes() != input.sizes().slice(1, 1) ||
                     arguments[i].toTensor().dtype() != input.dtype())) {
      return false;
    }
  }
  return true;
}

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
  } else if (name == "aten::batch_norm" && is_usual_batch_norm(torch::jit::last(stack, 9))) {
    torch::Tensor y = batch_norm_of_matrix(torch::jit::last(stack, 9));
    torch::jit::drop(stack, 9);
    stack.emplace_back(std::move(y));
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
