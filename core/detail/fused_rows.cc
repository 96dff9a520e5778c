#include <wick/core/detail/fused_rows.h>

#include <wick/core/execution.h>

#include <algorithm>

namespace wick::detail {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

bool needs_grad(const torch::Tensor& tensor) { return tensor.requires_grad(); }

struct SavedSlopes : torch::CustomClassHolder {
  SavedSlopes(std::vector<float> slopes, ReferenceFormula reference)
      : slopes(std::move(slopes)), reference(std::move(reference)) {}
  std::vector<float> slopes;
  ReferenceFormula reference;
};

struct FusedRows : torch::autograd::Function<FusedRows> {
  struct Result {
    const torch::Tensor& value;
    c10::intrusive_ptr<SavedSlopes> saved;
  };

  static torch::Tensor forward(AutogradContext* context, at::TensorList inputs,
                               const Result* result) {
    context->save_for_backward(inputs.vec());
    context->saved_data["slopes"] = c10::IValue::make_capsule(result->saved);
    return result->value;
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_grads) {
    const variable_list inputs = context->get_saved_variables();
    const auto capsule = context->saved_data["slopes"].toCapsule();
    const auto& saved = dynamic_cast<const SavedSlopes&>(*capsule);
    variable_list grads(inputs.size());
    if (torch::GradMode::is_enabled()) {
      grads = differentiable_grads(saved.reference, inputs, output_grads[0], context);
    } else {
      const torch::Tensor dy = output_grads[0].contiguous();
      const size_t each = saved.slopes.size() / inputs.size(), width = each / dy.numel();
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (!context->needs_input_grad(i)) continue;
        const std::span<float> grad = elements(grads[i] = host_empty(inputs[i].sizes()));
        std::ranges::fill(grad, 0.0F);
        const size_t row_stride = grad.size() == each ? width : 0;
        const float* slope = saved.slopes.data() + i * each;
        for (size_t at = 0; const float weight : elements(dy)) {
          for (size_t a = 0; a < width; ++a) grad[at + a] += weight * *slope++;
          at += row_stride;
        }
      }
    }
    grads.emplace_back();  // For the pointer.
    return grads;
  }
};

}  // namespace

bool can_fuse(at::TensorList inputs, at::TensorList constants) {
  const auto is_usable = [](const torch::Tensor& tensor) {
    return is_plain_float(tensor) && tensor.numel() > 0;
  };
  return fast_path() && std::ranges::all_of(inputs, is_usable) &&
         std::ranges::all_of(constants, is_usable) && std::ranges::none_of(constants, needs_grad);
}

torch::Tensor with_slopes(const torch::Tensor& value, at::TensorList inputs,
                          std::vector<float> slopes, ReferenceFormula reference) {
  if (!torch::GradMode::is_enabled() || std::ranges::none_of(inputs, needs_grad)) return value;
  const FusedRows::Result result{
      value, c10::make_intrusive<SavedSlopes>(std::move(slopes), std::move(reference))};
  return FusedRows::apply(inputs, &result);
}

variable_list differentiable_grads(const ReferenceFormula& reference, at::TensorList inputs,
                                   const torch::Tensor& dy, AutogradContext* context) {
  // Through views, a tensor that is tied to two slots gets each slot's share separately.
  variable_list views, wanted, grads(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    views.push_back(inputs[i].view_as(inputs[i]));
    if (context->needs_input_grad(i) && views[i].requires_grad()) wanted.push_back(views[i]);
  }
  const FastPathScope operators_only(false);
  const variable_list found = torch::autograd::grad({reference(views)}, wanted, {dy}, true, true);
  for (size_t i = 0, next = 0; next < wanted.size(); ++i) {
    if (views[i].is_same(wanted[next])) grads[i] = found[next++];
  }
  return grads;
}

}  // namespace wick::detail
