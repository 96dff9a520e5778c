#include <wick/modules/keyed.h>

#include <wick/core/checks.h>

#include <algorithm>

namespace wick {
namespace {

/// The keys that the stages read before any of them has written them.
Keys external_inputs(const Sequence::Stages& stages) {
  Keys inputs, known;
  for (const auto& stage : stages) {
    TORCH_CHECK_VALUE(stage, "A Sequence was given a null stage.");
    for (const Key& key : stage->in_keys()) {
      if (std::ranges::count(known, key) == 0) inputs.push_back(known.emplace_back(key));
    }
    known.insert(known.end(), stage->out_keys().begin(), stage->out_keys().end());
  }
  return inputs;
}

Keys all_outputs(const Sequence::Stages& stages) {
  Keys outputs;
  for (const auto& stage : stages) {
    if (!stage) continue;
    for (const Key& key : stage->out_keys()) {
      std::erase(outputs, key);
      outputs.push_back(key);
    }
  }
  return outputs;
}

}  // namespace

TensorDictModule::TensorDictModule(Keys in_keys, Keys out_keys)
    : in_keys_(std::move(in_keys)), out_keys_(std::move(out_keys)) {
  TORCH_CHECK_VALUE(!in_keys_.empty() && !out_keys_.empty(),
                    "A keyed module needs at least one key to read and one to write.");
}

torch::Tensor detail::join_features(const Tensors& inputs, int64_t batch_dims) {
  if (inputs.size() == 1) return inputs[0];
  Tensors columns;
  for (const torch::Tensor& input : inputs) {
    columns.push_back(input.dim() == batch_dims ? input.unsqueeze(-1) : input);
  }
  return torch::cat(at::TensorList(columns), -1);
}

Keyed::Keyed(std::shared_ptr<torch::nn::Module> module, detail::ModuleCall call, Keys in_keys,
             Keys out_keys)
    : TensorDictModule(std::move(in_keys), std::move(out_keys)),
      module_(std::move(module)),
      call_(call) {
  TORCH_CHECK_VALUE(module_, "A keyed module was given a null module.");
  register_module("module", module_);
}

TensorDict Keyed::forward(TensorDict batch) {
  detail::Tensors inputs, outputs;
  for (const Key& key : in_keys()) inputs.push_back(required(batch, key, "whatever writes it"));
  try {
    outputs = call_(*module_, inputs, batch.dim());
  } catch (const c10::Error&) {
    // LibTorch's own message for mixed devices names no key.
    if (const auto weights = parameter_options(*module_)) {
      check_device(batch.select(in_keys()), weights->device());
    }
    throw;
  }
  TORCH_CHECK_VALUE(outputs.size() == out_keys().size(), module_->name(), " returned ",
                    outputs.size(), " tensors, for the keys ", out_keys(), ".");
  for (size_t i = 0; i < outputs.size(); ++i) batch.set(out_keys()[i], outputs[i]);
  return batch;
}

void Keyed::expose(State& state) { expose_module(*module_, state); }

std::shared_ptr<Module> Keyed::rebuild(Cloner& cloner) const {
  return std::make_shared<Keyed>(cloner(module_), call_, in_keys(), out_keys());
}

Sequence::Sequence(Stages stages, std::vector<std::string> names)
    : TensorDictModule(external_inputs(stages), all_outputs(stages)), stages_(std::move(stages)) {
  TORCH_CHECK_VALUE(names.empty() || names.size() == stages_.size(), "A Sequence of ",
                    stages_.size(), " stages was given ", names.size(), " names.");
  for (size_t i = 0; i < stages_.size(); ++i) {
    register_module(names.empty() ? std::to_string(i) : std::move(names[i]), stages_[i]);
  }
}

TensorDict Sequence::forward(TensorDict batch) {
  for (const auto& stage : stages_) batch = stage->forward(std::move(batch));
  return batch;
}

CompositeSpec Sequence::state_spec() const {
  CompositeSpec all;
  for (const auto& stage : stages_) {
    for (const auto& [key, spec] : stage->state_spec()) {
      TORCH_CHECK_VALUE(!all.find(key), "Two stages keep their state under \"", key,
                        "\". Rename one.");
      all.set(key, spec);
    }
  }
  return all;
}

std::shared_ptr<Module> Sequence::rebuild(Cloner& cloner) const {
  Stages copies = stages_;
  for (auto& stage : copies) stage = cloner(stage);
  return std::make_shared<Sequence>(std::move(copies), named_children().keys());
}

std::shared_ptr<TensorDictModule> Network::reading(Keys in_keys, Key out_key) const {
  TORCH_CHECK_VALUE(module_, "The network is null.");
  if (!call_) return std::dynamic_pointer_cast<TensorDictModule>(module_);
  return keyed(std::move(in_keys), {std::move(out_key)});
}

std::shared_ptr<Keyed> Network::keyed(Keys in_keys, Keys out_keys) const {
  TORCH_CHECK_VALUE(call_, "This network has keys of its own, so it cannot be given others.");
  return std::make_shared<Keyed>(module_, call_, std::move(in_keys), std::move(out_keys));
}

}  // namespace wick
