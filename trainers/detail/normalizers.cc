#include <wick/trainers/detail/normalizers.h>

#include <wick/modules/detail/stages.h>

#include <algorithm>

namespace wick::detail {

void Normalizers::add(torch::nn::Module& root) {
  for (const auto& child : root.children()) {
    auto* network = dynamic_cast<TensorDictModule*>(child.get());
    network ? add_network(*network) : add(*child);
  }
}

void Normalizers::add_network(TensorDictModule& network) {
  const std::vector<TensorDictModule*> stages = stages_of(network);

  Inner inner{&network};
  Keys written;
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    const Keys& in = (*stage)->in_keys();
    const bool reads_batch = in.size() == 1 && std::ranges::count(written, in[0]) == 0;
    for (const auto& module : find_modules(**stage, &Module::keeps_input_statistics)) {
      Module* normalizer = module.get();
      if (std::ranges::count(known_, normalizer) > 0) continue;
      known_.push_back(normalizer);
      if (reads_batch && (*stage)->wrapped_module() == normalizer) {
        on_keys_.push_back({in[0], normalizer});
      } else {
        inner.normalizers.push_back(normalizer);
        inner.stages.assign(stages.begin(), stage + 1);
      }
    }
    std::ranges::copy((*stage)->out_keys(), std::back_inserter(written));
  }
  if (!inner.normalizers.empty()) inner_.push_back(std::move(inner));
}

bool Normalizers::all_updated() const {
  return std::ranges::all_of(known_,
                             [](const Module* each) { return each->input_statistics_count() > 0; });
}

void Normalizers::update(const TensorDict& batch) const {
  if (empty()) return;
  const torch::Tensor* discarded = batch.find("discarded");
  const TensorDict kept = discarded ? batch[discarded->squeeze(-1).logical_not()] : batch;
  for (const auto& [key, normalizer] : on_keys_) {
    if (const torch::Tensor* values = kept.find(key)) normalizer->update_input_statistics(*values);
  }
  for (const Inner& inner : inner_) update_inner(inner, kept);
}

void Normalizers::update_inner(const Inner& inner, TensorDict batch) {
  const torch::NoGradGuard no_grad;
  const EvalScope acting(*inner.network);
  const std::vector<torch::Tensor> tensors = parameters_and_buffers(*inner.network);
  if (!tensors.empty()) batch = batch.to(tensors.front().device());
  const auto inputs = reported_inputs([&] {
    for (TensorDictModule* stage : inner.stages) {
      // A recurrent stage lists keys that it can do without.
      const bool has_inputs = std::ranges::all_of(
          stage->in_keys(), [&](const Key& key) { return batch.contains(key); });
      if (!has_inputs && (stage->state_spec().empty() || !batch.contains(stage->in_keys()[0])))
        return;
      batch = stage->forward(std::move(batch));
    }
  });
  for (const auto& [seen, values] : inputs) {
    const auto own = std::ranges::find(inner.normalizers, seen);
    if (own != inner.normalizers.end()) (*own)->update_input_statistics(values);
  }
}

}  // namespace wick::detail
