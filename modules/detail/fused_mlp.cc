#include <wick/modules/detail/fused_mlp.h>

#include <wick/core/detail/fused_rows.h>
#include <wick/core/execution.h>

#include <torch/autograd.h>

#include <algorithm>

namespace wick::detail {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

std::optional<kernels::Activation> kernel_for(Activation activation) {
  if (activation == Activation::kTanh) return kernels::Activation::kTanh;
  if (activation == Activation::kRelu) return kernels::Activation::kRelu;
  if (activation == Activation::kElu) return kernels::Activation::kElu;
  return std::nullopt;
}

kernels::Layer kernel_layer(const torch::Tensor& weight, const torch::Tensor& bias,
                            Activation activation, bool activated) {
  const auto kernel = activated ? kernel_for(activation) : std::nullopt;
  return {matrix(weight), elements(bias).data(), kernel.value_or(kernels::Activation::kIdentity)};
}

torch::Tensor empty_output(const torch::Tensor& x, int64_t features) {
  c10::DimVector sizes(x.sizes());
  sizes.back() = features;
  return host_empty(sizes);
}

/// What one forward pass leaves for its backward pass.
struct SavedPass : torch::CustomClassHolder {
  SavedPass(Activation activation, bool activate_last)
      : activation(activation), activate_last(activate_last) {}

  KernelLayers layers(at::TensorList tensors) const {
    KernelLayers all;
    for (size_t i = 0; i < tensors.size(); i += 2) {
      const bool activated = activate_last || i + 2 < tensors.size();
      all.push_back(kernel_layer(tensors[i], tensors[i + 1], activation, activated));
    }
    return all;
  }

  Activation activation;
  bool activate_last;
  kernels::Buffer hidden;
};

struct FusedMlp : torch::autograd::Function<FusedMlp> {
  // inputs: x, then each layer's weight and bias.
  static torch::Tensor forward(AutogradContext* context, at::TensorList inputs, const MLP* mlp) {
    auto pass = c10::make_intrusive<SavedPass>(mlp->activation(), mlp->activate_last());
    torch::Tensor y = empty_output(inputs[0], mlp->out_features());
    kernels::mlp_forward(pass->layers(inputs.slice(1)), matrix(inputs[0]), pass->hidden, matrix(y));
    variable_list saved = inputs.vec();
    if (pass->activate_last) saved.push_back(y);
    context->save_for_backward(std::move(saved));
    context->saved_data["pass"] = c10::IValue::make_capsule(std::move(pass));
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_grads) {
    const variable_list saved = context->get_saved_variables();
    const auto capsule = context->saved_data["pass"].toCapsule();
    const auto& pass = dynamic_cast<const SavedPass&>(*capsule);
    const at::TensorList inputs(saved.data(), saved.size() - (pass.activate_last ? 1 : 0));
    TORCH_CHECK(std::ranges::all_of(inputs, is_plain_float),
                "An MLP was moved or cast between its forward and backward passes.");

    variable_list grads(inputs.size());
    if (torch::GradMode::is_enabled()) {
      const auto reference = [&](at::TensorList all) {
        return reference_mlp(all[0], all.slice(1), pass.activation, pass.activate_last);
      };
      grads = differentiable_grads(reference, inputs, output_grads[0], context);
    } else {
      const auto target = [&](size_t i) -> float* {
        if (!context->needs_input_grad(i)) return nullptr;
        return elements(grads[i] = host_empty(inputs[i].sizes())).data();
      };
      c10::SmallVector<kernels::LayerGrad, 6> layer_grads;
      for (size_t i = 1; i < inputs.size(); i += 2)
        layer_grads.push_back({target(i), target(i + 1)});
      const kernels::ConstMatrix x = matrix(inputs[0]);
      const torch::Tensor dy = output_grads[0].contiguous();
      kernels::mlp_backward(pass.layers(inputs.slice(1)), x, pass.hidden,
                            pass.activate_last ? matrix(saved.back()) : kernels::Matrix(),
                            matrix(dy), layer_grads, {{target(0), x.rows, x.cols}});
    }
    grads.emplace_back();  // For the pointer.
    return grads;
  }
};

}  // namespace

bool is_fusable(const MLP& mlp) {
  if (!fast_path() || !kernel_for(mlp.activation())) return false;
  if (mlp.norm() != Norm::kNone || mlp.dropout() > 0) return false;
  int64_t width = mlp.in_features();
  // Shapes are checked each time because set_data can change them.
  return std::ranges::all_of(mlp.layers(), [&](const auto& layer) {
    const torch::Tensor &weight = layer->weight(), &bias = layer->bias();
    return is_plain_float(weight) && is_plain_float(bias) && weight.dim() == 2 &&
           weight.size(1) == std::exchange(width, weight.size(0)) && bias.numel() == weight.size(0);
  });
}

std::vector<torch::Tensor> layer_tensors(const MLP& mlp) {
  std::vector<torch::Tensor> tensors;
  tensors.reserve(2 * mlp.layers().size() + 1);
  for (const auto& layer : mlp.layers()) {
    auto [weight, bias] = layer->effective();
    tensors.push_back(std::move(weight));
    tensors.push_back(std::move(bias));
  }
  return tensors;
}

torch::Tensor reference_mlp(torch::Tensor x, at::TensorList tensors, Activation activation,
                            bool activate_last) {
  for (size_t i = 0; i < tensors.size(); i += 2) {
    x = torch::linear(x, tensors[i], tensors[i + 1]);
    if (activate_last || i + 2 < tensors.size()) x = activate(x, activation);
  }
  return x;
}

torch::Tensor fused_mlp(const MLP& mlp, const torch::Tensor& x) {
  std::vector<torch::Tensor> inputs = layer_tensors(mlp);
  inputs.insert(inputs.begin(), is_plain(x) ? x : x.clone(torch::MemoryFormat::Contiguous));
  if (torch::GradMode::is_enabled() &&
      std::ranges::any_of(inputs, [](const torch::Tensor& t) { return t.requires_grad(); })) {
    return FusedMlp::apply(at::TensorList(inputs), &mlp);
  }
  const KernelLayers layers =
      SavedPass(mlp.activation(), mlp.activate_last()).layers(at::TensorList(inputs).slice(1));
  torch::Tensor y = empty_output(x, mlp.out_features());
  kernels::mlp_infer(layers, matrix(inputs[0]), matrix(y));
  return y;
}

}  // namespace wick::detail
