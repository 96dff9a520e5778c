#include <wick/modules/detail/batched_mlps.h>

#include <wick/modules/detail/dropout.h>
#include <wick/modules/detail/stages.h>
#include <wick/modules/mlp.h>

namespace wick::detail {
namespace {

/// The MLP that a network ends in, if it has only plain layers and at most layer norms.
const MLP* batchable_head(TensorDictModule& network) {
  const auto* head = dynamic_cast<const MLP*>(stages_of(network).back()->wrapped_module());
  if (!head || !is_built_in(*head) || head->activate_last()) return nullptr;
  const auto is_linear = [](const auto& layer) {
    return is_built_in(*layer) && !layer->has_weight_noise();
  };
  const bool has_usual_norm = head->norm() == Norm::kNone || head->norm() == Norm::kLayer;
  return has_usual_norm && std::ranges::all_of(head->layers(), is_linear) ? head : nullptr;
}

bool are_twins(const MLP& a, const MLP& b) {
  const auto sizes = [](const auto& layer) { return layer->weight().sizes(); };
  return a.activation() == b.activation() && a.norm() == b.norm() && a.dropout() == b.dropout() &&
         a.is_training() == b.is_training() &&
         std::ranges::equal(a.layers(), b.layers(), {}, sizes, sizes);
}

/// What a network's last stage reads, [*B, features].
torch::Tensor input_of_head(TensorDictModule& network, TensorDict step) {
  const std::vector<TensorDictModule*> stages = stages_of(network);
  for (size_t i = 0; i + 1 < stages.size(); ++i) step = stages[i]->forward(std::move(step));
  Tensors inputs;
  for (const Key& key : stages.back()->in_keys()) inputs.push_back(step.at(key));
  return join_features(inputs, step.dim());
}

}  // namespace

std::optional<torch::Tensor> batched_outputs(const Sequence::Stages& networks,
                                             const TensorDict& step, const torch::Tensor& members) {
  const MLP* first = batchable_head(*networks[0]);
  std::vector<std::vector<torch::Tensor>> parameters;  // Each member's, in the order of their use.
  for (const auto& network : networks) {
    const MLP* head = batchable_head(*network);
    if (!first || !head || !are_twins(*first, *head)) return std::nullopt;
    parameters.push_back(head->parameters());
  }
  const auto chosen = [&](const std::vector<torch::Tensor>& each) {
    const torch::Tensor all = torch::stack(each);
    return members.defined() ? all.index_select(0, members) : all;
  };
  size_t used = 0;
  const auto next_parameter = [&] {
    std::vector<torch::Tensor> each;
    for (const auto& own : parameters) each.push_back(own[used]);
    ++used;
    return chosen(each);
  };

  std::vector<torch::Tensor> inputs;
  for (const auto& network : networks) inputs.push_back(input_of_head(*network, step));
  torch::Tensor x = chosen(inputs).to(parameters[0][0].scalar_type());
  std::vector<int64_t> sizes = x.sizes().vec();
  TORCH_CHECK_VALUE(sizes.back() == first->in_features(), "This MLP takes ", first->in_features(),
                    " features, and its input has shape ", inputs[0].sizes(),
                    ". Set MLPOptions::in.");
  x = x.reshape({sizes[0], -1, sizes.back()});
  while (true) {
    x = torch::bmm(x, next_parameter().transpose(1, 2));
    x = x + next_parameter().unsqueeze(1);
    if (used == parameters[0].size()) break;
    if (first->dropout() > 0 && first->is_training()) x = dropout(x, first->dropout());
    if (first->norm() == Norm::kLayer) {
      x = torch::layer_norm(x, x.size(-1)) * next_parameter().unsqueeze(1);
      x = x + next_parameter().unsqueeze(1);
    }
    x = activate(x, first->activation());
  }
  sizes.back() = first->out_features();
  return x.reshape(sizes);
}

}  // namespace wick::detail
