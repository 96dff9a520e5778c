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

}  // namespace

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
