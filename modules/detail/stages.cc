#include <wick/modules/detail/stages.h>

#include <algorithm>
#include <limits>

namespace wick::detail {
namespace {

void collect_stages(TensorDictModule& network, std::vector<TensorDictModule*>& stages) {
  if (network.chained_stages().empty()) stages.push_back(&network);
  for (const auto& stage : network.chained_stages()) collect_stages(*stage, stages);
}

TensorDict run_stages(std::span<TensorDictModule* const> stages, TensorDict batch) {
  for (TensorDictModule* stage : stages) batch = stage->forward(std::move(batch));
  return batch;
}

bool has_memory(const Module& module) {
  const auto* network = dynamic_cast<const TensorDictModule*>(&module);
  return network && !network->state_spec().empty();
}

Sequence::Stages as_networks(const std::vector<std::shared_ptr<Module>>& modules) {
  Sequence::Stages networks;
  for (const auto& module : modules)
    networks.push_back(std::dynamic_pointer_cast<TensorDictModule>(module));
  return networks;
}

}  // namespace

Sequence::Stages networks_with_memory(const torch::nn::Module& root) {
  return as_networks(find_modules(root, has_memory));
}

Sequence::Stages recurrent_layers(const torch::nn::Module& root) {
  return as_networks(find_modules(root, [](const Module& module) {
    return has_memory(module) && find_modules(module, has_memory).empty();
  }));
}

std::vector<TensorDictModule*> stages_of(TensorDictModule& network) {
  std::vector<TensorDictModule*> stages;
  collect_stages(network, stages);
  return stages;
}

std::pair<torch::Tensor, torch::Tensor> outputs_of_both(TensorDictModule& first,
                                                        TensorDictModule& second,
                                                        const TensorDict& batch) {
  const auto a = stages_of(first), b = stages_of(second);
  const size_t shared = std::ranges::mismatch(a, b).in1 - a.begin();
  const TensorDict trunk = run_stages(std::span(a).first(shared), batch);
  return {run_stages(std::span(a).subspan(shared), trunk).at(first.out_keys().back()),
          run_stages(std::span(b).subspan(shared), trunk).at(second.out_keys().back())};
}

}  // namespace wick::detail
