#include <wick/modules/detail/stages.h>

#include <wick/kernels/statistics.h>
#include <wick/modules/detail/exactly.h>

#include <algorithm>
#include <limits>

namespace wick::detail {
namespace {

template <class Stage, class Visit>
void for_each_stage(Stage& network, Visit&& visit) {
  if (typeid(network) != typeid(Sequence)) return visit(network);
  for (const auto& stage : dynamic_cast<const Sequence&>(network).stages()) {
    for_each_stage<Stage>(*stage, visit);
  }
}

TensorDict run_stages(std::span<TensorDictModule* const> stages, TensorDict batch) {
  for (TensorDictModule* stage : stages) batch = stage->forward(std::move(batch));
  return batch;
}

const StandardAction* units_of(const TensorDictModule& stage) {
  const auto* keyed = exactly<Keyed>(stage);
  const auto* units =
      keyed && stage.in_keys().size() == 1 ? exactly<StandardAction>(*keyed->module()) : nullptr;
  return units && is_plain_float(units->centre()) && is_plain_float(units->radius()) ? units
                                                                                     : nullptr;
}

/// Extends `plain` by one stage, which must read `previous`, the output so far.
bool extend_chain(PlainNetwork& plain, const TensorDictModule& stage, const Key* previous) {
  if (typeid(stage) != typeid(Keyed) || stage.out_keys().size() != 1) return false;
  const Keys& in = stage.in_keys();
  if (in.size() > (plain.layers.empty() ? 2 : 1) || (previous && in[0] != *previous)) return false;
  if (!previous) plain.first_key = in.data();

  const torch::nn::Module& module = *static_cast<const Keyed&>(stage).module();
  if (typeid(module) == typeid(Normalizer) && !previous && in.size() == 1) {
    plain.normalizer = &static_cast<const Normalizer&>(module);
    return is_plain_float(plain.normalizer->mean()) && is_plain_float(plain.normalizer->scale());
  }
  if (typeid(module) != typeid(MLP)) return false;
  const auto& mlp = static_cast<const MLP&>(module);
  if (!is_fusable(mlp) || (in.size() == 2 && in[1] == in[0])) return false;
  if (!plain.layers.empty() && std::cmp_not_equal(mlp.in_features(), plain.out_features()))
    return false;
  const auto is_linear = [](const Linear& layer) { return typeid(layer) == typeid(Linear); };
  if (!std::ranges::all_of(mlp.layers(), [&](const auto& layer) { return is_linear(*layer); }))
    return false;
  if (in.size() == 2) plain.second_key = &in[1];
  append_layers(mlp, plain.layers);
  for (const auto& layer : mlp.layers()) plain.linears.push_back(layer.get());
  return true;
}

}  // namespace

std::vector<TensorDictModule*> stages_of(TensorDictModule& network) {
  std::vector<TensorDictModule*> stages;
  for_each_stage(network, [&](TensorDictModule& stage) { stages.push_back(&stage); });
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

std::optional<PlainNetwork> PlainNetwork::match(const TensorDictModule& network) {
  PlainNetwork plain;
  const Key* previous = nullptr;
  const TensorDictModule* units = nullptr;
  bool matches = true;
  for_each_stage(network, [&](const TensorDictModule& stage) {
    if (!units && plain.layers.empty() && units_of(stage)) {
      units = &stage;
      return;
    }
    matches = matches && extend_chain(plain, stage, previous);
    previous = &stage.out_keys().back();
  });
  if (!matches || plain.layers.empty()) return std::nullopt;
  if (!units) return plain;
  const Key& standard = units->out_keys().back();
  if (!plain.second_key || *plain.second_key != standard || *plain.first_key == standard)
    return std::nullopt;
  plain.second_key = units->in_keys().data();
  plain.units = units_of(*units);
  return plain;
}

std::optional<kernels::ConstMatrix> PlainNetwork::first_input(const TensorDict& batch,
                                                              size_t second_width,
                                                              const Key* prefix) const {
  if ((second_key != nullptr) != (second_width > 0) || second_width >= in_features())
    return std::nullopt;
  if (units && std::cmp_not_equal(units->centre().numel(), second_width)) return std::nullopt;
  const size_t width = in_features() - second_width;
  if (normalizer && normalizer->stats().columns() != width) return std::nullopt;
  const float* rows = prefix ? plain_vectors<float>(batch, *prefix / *first_key, width)
                             : plain_vectors<float>(batch, *first_key, width);
  if (!rows) return std::nullopt;
  return kernels::ConstMatrix{rows, static_cast<size_t>(batch.numel()), width};
}

kernels::ConstMatrix PlainNetwork::input(kernels::ConstMatrix first, kernels::ConstMatrix second,
                                         kernels::Buffer& storage) const {
  if (!normalizer && !second_key) return first;
  const kernels::Matrix joined = storage.matrix(first.rows, in_features());
  if (normalizer) {
    kernels::normalize(first, elements(normalizer->mean()).data(),
                       elements(normalizer->scale()).data(), static_cast<float>(normalizer->clip()),
                       joined);
  }
  const auto copy = [&](kernels::ConstMatrix from, size_t column) {
    copy_rows(reinterpret_cast<const std::byte*>(from.data), from.stride * sizeof(float),
              reinterpret_cast<std::byte*>(joined.data + column), joined.stride * sizeof(float),
              from.cols * sizeof(float), from.rows);
  };
  if (!normalizer) copy(first, 0);
  if (units) {
    kernels::normalize(second, elements(units->centre()).data(), elements(units->radius()).data(),
                       std::numeric_limits<float>::infinity(),
                       joined.slice_cols(first.cols, second.cols));
  } else if (second_key) {
    copy(second, first.cols);
  }
  return joined;
}

}  // namespace wick::detail
