#include <wick/modules/detail/fused_recurrence.h>

#include <wick/core/detail/host_op.h>
#include <wick/graph/detail/recurrence.h>

namespace wick::detail {
namespace {

struct SavedReference : torch::CustomClassHolder {
  explicit SavedReference(ReferenceFormula formula) : formula(std::move(formula)) {}
  ReferenceFormula formula;
};

struct FusedRecurrence : torch::autograd::Function<FusedRecurrence> {
  static constexpr size_t kInputs = 5;

  static torch::Tensor forward(torch::autograd::AutogradContext* context, at::TensorList inputs,
                               const ReferenceFormula* reference) {
    const auto [after, before, gates] =
        graph::unroll(inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]);
    torch::autograd::variable_list saved = inputs.vec();
    saved.insert(saved.end(), {after, before, gates});
    context->save_for_backward(std::move(saved));
    context->saved_data["reference"] =
        c10::IValue::make_capsule(c10::make_intrusive<SavedReference>(*reference));
    return after;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& outputs) {
    const torch::autograd::variable_list saved = context->get_saved_variables();
    torch::autograd::variable_list grads(kInputs);
    if (torch::GradMode::is_enabled()) {
      const auto capsule = context->saved_data["reference"].toCapsule();
      grads = differentiable_grads(dynamic_cast<const SavedReference&>(*capsule).formula,
                                   {saved.data(), kInputs}, outputs[0], context);
    } else {
      const graph::Unrolled steps{saved[kInputs], saved[kInputs + 1], saved[kInputs + 2]};
      const torch::Tensor& weight = saved[3];
      const auto slopes = graph::unroll_backward(outputs[0], steps, saved[2], weight);
      const torch::Tensor hidden = slopes.hidden.flatten(0, -2);
      const torch::Tensor h = steps.before.flatten(0, -2).narrow(1, 0, weight.size(1));
      grads[0] = slopes.inputs;
      grads[1] = slopes.stored;
      if (context->needs_input_grad(3)) grads[3] = hidden.t().mm(h);
      if (context->needs_input_grad(4)) grads[4] = hidden.sum(0);
    }
    grads.emplace_back();  // For the pointer.
    return grads;
  }
};

}  // namespace

bool can_fuse_recurrence(at::TensorList inputs) {
  return (fast_path() || is_recording()) && std::ranges::all_of(inputs, [](const auto& x) {
           return x.is_cpu() && x.scalar_type() == torch::kFloat && x.numel() > 0;
         });
}

torch::Tensor fused_recurrence(at::TensorList inputs, torch::Tensor (*reference)(at::TensorList)) {
  const ReferenceFormula formula = reference;
  return FusedRecurrence::apply(inputs, &formula);
}

}  // namespace wick::detail
