#include <wick/config/detail/network_transfer.h>

#include <wick/modules/detail/architecture_json.h>
#include <wick/modules/detail/stages.h>
#include <wick/modules/encoders.h>
#include <wick/modules/mlp.h>
#include <wick/modules/recurrent.h>
#include <wick/modules/residual_mlp.h>
#include <wick/modules/units.h>

namespace wick::detail {
namespace {

torch::Tensor in_doubles(const torch::Tensor& tensor) {
  return tensor.detach().to(torch::kCPU, torch::kDouble, false, /*copy=*/true);
}

/// With a number for each of `width` elements.
Scaling spelt_out(const Scaling& scaling, int64_t width) {
  if (!scaling.centre.defined())
    return {torch::zeros({width}, torch::kDouble), torch::ones({width}, torch::kDouble)};
  return {in_doubles(scaling.centre).expand({width}), in_doubles(scaling.scale).expand({width})};
}

bool is_same_scaling(const Scaling& first, const Scaling& second) {
  return first.centre.equal(second.centre) && first.scale.equal(second.scale);
}

/// An MLP is told layer by layer, so that a trunk and a head are the same as one stack.
void describe_layers(const torch::nn::Module& module, std::vector<std::string>& layers) {
  Json json = layer_to_json(module);
  const auto* stack = dynamic_cast<const MLP*>(&module);
  if (!stack) {
    for (const char* free : {"out", "dropout", "keys"}) json.erase(free);
    layers.push_back(json.dump());
    return;
  }
  for (const auto& layer : stack->layers()) {
    layers.emplace_back(json.at("noisy") ? "noisy linear" : "linear");
    if (layer == stack->layers().back() && !stack->activate_last()) break;
    if (stack->norm() != Norm::kNone)
      layers.push_back(json.at("norm").get<std::string>() + " norm");
    layers.push_back(json.at("activation"));
  }
}

/// Follows a step of zeros through a network's stages, to see how the input of each is scaled.
class StageWalk {
 public:
  StageWalk(TensorDictModule& network, const EnvSpec& spec)
      : step_(spec.observation.zero({1}).update(network.state_spec().zero({1}))) {
    if (!spec.action.is_discrete()) step_.set("action", spec.action.zero({1}).reshape({1, -1}));
    step_.set("is_init", torch::ones({1, 1}, default_options().dtype(torch::kBool)));
    for (const Key& key : spec.observation.keys()) {
      origins_[key.str()] = key.str();
      if (std::ranges::count(network.in_keys(), key) > 0) weights_.observations.push_back(key);
    }
    const torch::NoGradGuard no_grad;
    const EvalScope acting(network);
    for (TensorDictModule* stage : stages_of(network)) visit(*stage);
  }

  NetworkWeights take() { return std::move(weights_); }

 private:
  void visit(TensorDictModule& stage) {
    const torch::nn::Module& module = stage.wrapped_module() ? *stage.wrapped_module() : stage;
    const bool is_recurrent = dynamic_cast<const Recurrent*>(&module) != nullptr;
    const Keys inputs = is_recurrent ? Keys{stage.in_keys()[0]} : stage.in_keys();
    const std::string first = inputs[0].str(), output = stage.out_keys().back().str();

    if (const auto* normalizer = dynamic_cast<const Normalizer*>(&module)) {
      TORCH_CHECK_VALUE(step_.at(inputs[0]).dim() == 2, "the two runs normalise \"", first,
                        "\" in different ways. Use the same edition.");
      scalings_[output] = {normalizer->mean(), normalizer->scale()};
      weights_.normalizers[origins_[first]] = const_cast<Normalizer*>(normalizer);
    } else if (const auto* units = dynamic_cast<const StandardAction*>(&module)) {
      scalings_[output] = {units->centre(), units->radius()};
    } else if (dynamic_cast<const Flatten*>(&module) || dynamic_cast<const Join*>(&module)) {
      origins_[output] = origins_[first];
      if (const auto scaling = joined_scaling(inputs)) scalings_[output] = *scaling;
    } else {
      const size_t start = weights_.parameters.size();
      if (const auto scaling = joined_scaling(inputs)) weights_.inputs[start] = *scaling;
      if (is_recurrent || dynamic_cast<const MLP*>(&module) ||
          dynamic_cast<const ResidualMLP*>(&module))
        weights_.linear_starts.insert(start);
      describe_layers(module, weights_.layers);
      std::ranges::copy(module.parameters(), std::back_inserter(weights_.parameters));
      std::ranges::copy(module.buffers(), std::back_inserter(weights_.buffers));
    }
    step_ = stage.forward(std::move(step_));
  }

  /// Nothing if none of them is scaled.
  std::optional<Scaling> joined_scaling(const Keys& keys) const {
    const auto is_scaled = [&](const Key& key) { return scalings_.contains(key.str()); };
    if (std::ranges::none_of(keys, is_scaled)) return std::nullopt;
    std::vector<torch::Tensor> centres, scales;
    for (const Key& key : keys) {
      const Scaling own =
          spelt_out(is_scaled(key) ? scalings_.at(key.str()) : Scaling(), step_.at(key).numel());
      centres.push_back(own.centre);
      scales.push_back(own.scale);
    }
    return Scaling{torch::cat(centres), torch::cat(scales)};
  }

  TensorDict step_;
  std::map<std::string, Scaling> scalings_;     // By key of the step.
  std::map<std::string, std::string> origins_;  // The observation that a key was made from.
  NetworkWeights weights_;
};

std::string shapes_in_words(const std::vector<torch::Tensor>& tensors) {
  std::vector<std::string> shapes;
  for (const torch::Tensor& tensor : tensors) {
    if (tensor.dim() > 1) shapes.push_back(c10::str(tensor.sizes()));
  }
  return c10::Join(", ", shapes);
}

void check_same_layers(const NetworkWeights& from, const NetworkWeights& to,
                       const std::string& role) {
  TORCH_CHECK_VALUE(from.observations.empty() || from.observations == to.observations, "the saved ",
                    role, " reads ", from.observations, ", and this one reads ", to.observations,
                    ". Use the same observations and network.", role, ".inputs.");
  TORCH_CHECK_VALUE(from.layers.empty() || from.layers == to.layers, "the saved ", role, " is [",
                    c10::Join(", ", from.layers), "], and this one is [",
                    c10::Join(", ", to.layers),
                    "]. Use the same network settings, such as network.activation and "
                    "network.hidden; their defaults differ between losses.");
}

/// The last two parameters are the output layer's, and may have other `rows` beyond those.
void check_same_shapes(const NetworkWeights& from, const NetworkWeights& to,
                       std::optional<int64_t> rows, const std::string& role) {
  const size_t count = to.parameters.size();
  bool fits = count >= 2 && from.parameters.size() == count &&
              std::ranges::equal(from.buffers, to.buffers, &torch::Tensor::is_same_size);
  for (size_t i = 0; fits && i < count; ++i) {
    const torch::Tensor &saved = from.parameters[i], &own = to.parameters[i];
    const bool may_differ = rows && i + 2 >= count && own.dim() == static_cast<int64_t>(count - i);
    fits = may_differ ? saved.dim() == own.dim() && std::min(saved.size(0), own.size(0)) >= *rows &&
                            saved.sizes().slice(1) == own.sizes().slice(1)
                      : saved.is_same_size(own);
  }
  TORCH_CHECK_VALUE(fits, "the saved ", role, " has weights of the shapes ",
                    shapes_in_words(from.parameters), ", and this one has ",
                    shapes_in_words(to.parameters),
                    ". Use the same network.hidden, and a task of "
                    "the same sizes.");
}

/// W (x - c) / s + b stays the same under another c and s.
void rescale_input(std::span<torch::Tensor> stage, const Scaling& from, const Scaling& to) {
  const torch::Tensor per_unit = stage[0] / from.scale;
  std::ranges::find(stage, 1, &torch::Tensor::dim)->add_(per_unit.mv(to.centre - from.centre));
  stage[0] = per_unit * to.scale;
}

void rescale_inputs(const NetworkWeights& from, const NetworkWeights& to,
                    std::vector<torch::Tensor>& values, const std::string& role) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (!from.inputs.contains(i) && !to.inputs.contains(i)) continue;
    const int64_t width = (from.inputs.contains(i) ? from : to).inputs.at(i).centre.numel();
    const auto scaling_in = [&](const NetworkWeights& network) {
      return spelt_out(network.inputs.contains(i) ? network.inputs.at(i) : Scaling(), width);
    };
    if (is_same_scaling(scaling_in(from), scaling_in(to))) continue;
    TORCH_CHECK_VALUE(to.linear_starts.contains(i), "the saved ", role,
                      " scales its inputs "
                      "differently, and this kind of network cannot make up for that. Use the same "
                      "env.normalize_observations and edition.");
    rescale_input(std::span(values).subspan(i), scaling_in(from), scaling_in(to));
  }
}

/// c + s (W h + b) stays the same under another c and s.
void rescale_output(const NetworkWeights& to, const OutputMeaning& outputs,
                    std::vector<torch::Tensor>& values, const std::string& role) {
  torch::Tensor &weight = values[values.size() - 2], &bias = values.back();
  const int64_t rows = outputs.rows.value_or(bias.numel());
  const Scaling saved = spelt_out(outputs.from, rows), own = spelt_out(outputs.to, rows);
  if (is_same_scaling(saved, own) && bias.is_same_size(to.parameters.back())) return;
  TORCH_CHECK_VALUE(!to.linear_starts.empty() && weight.dim() == 2 && bias.dim() == 1, "the saved ",
                    role,
                    "'s outputs mean something else, and this kind of network cannot make up "
                    "for that. Use the same loss and policy settings.");
  const torch::Tensor ratio = saved.scale / own.scale;
  const torch::Tensor weights = weight.slice(0, 0, rows) * ratio.unsqueeze(1);
  const torch::Tensor biases =
      bias.slice(0, 0, rows) * ratio + (saved.centre - own.centre) / own.scale;
  // Further outputs are deviations, which start at their initial value.
  weight = torch::zeros(to.parameters[values.size() - 2].sizes(), torch::kDouble);
  bias = torch::zeros(to.parameters.back().sizes(), torch::kDouble);
  weight.slice(0, 0, rows).copy_(weights);
  bias.slice(0, 0, rows).copy_(biases);
}

}  // namespace

NetworkWeights weights_of(TensorDictModule& network, const EnvSpec& spec) {
  return StageWalk(network, spec).take();
}

void copy_statistics(const NetworkWeights& from, const NetworkWeights& to) {
  for (const auto& [observation, normalizer] : to.normalizers) {
    const auto saved = from.normalizers.find(observation);
    if (saved != from.normalizers.end() && normalizer->stats().count() == 0)
      load_state_dict(*normalizer, state_dict(*saved->second));
  }
}

void copy_weights(const NetworkWeights& from, const NetworkWeights& to,
                  const OutputMeaning& outputs, const std::string& role) {
  check_same_layers(from, to, role);
  check_same_shapes(from, to, outputs.rows, role);
  std::vector<torch::Tensor> values;
  std::ranges::transform(from.parameters, std::back_inserter(values), in_doubles);
  rescale_inputs(from, to, values, role);
  rescale_output(to, outputs, values, role);

  const torch::NoGradGuard no_grad;
  for (size_t i = 0; i < values.size(); ++i)
    to.parameters[i].copy_(values[i].to(to.parameters[i].dtype()));
  for (size_t i = 0; i < to.buffers.size(); ++i) to.buffers[i].copy_(from.buffers[i]);
}

}  // namespace wick::detail
