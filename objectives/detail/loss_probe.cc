#include <wick/objectives/detail/loss_probe.h>

#include <wick/objectives/detail/loss_terms.h>
#include <wick/objectives/detail/target.h>

#include <ATen/Context.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

namespace wick::detail {
namespace {

bool holds_tensor(const std::vector<torch::Tensor>& tensors, const torch::Tensor& wanted) {
  return std::ranges::any_of(tensors, [&](const torch::Tensor& t) { return t.is_same(wanted); });
}

}  // namespace

LossProbe::LossProbe(LossModule& loss, TensorDict batch)
    : loss_(loss),
      batch_(std::move(batch)),
      placement_(parameter_options(loss)),
      gear_(loss.last_gear()),
      state_(state_dict(loss)) {
  for (auto& entry : state_) entry.second = entry.second.clone();
  for (const torch::Tensor& tensor : unique_tensors(parameters_and_buffers(loss))) {
    if (!tensor.defined()) continue;
    tensors_.push_back({tensor, tensor.detach(), tensor.mutable_grad(), tensor.requires_grad()});
  }
  modes_.emplace_back(&loss, loss.is_training());
  for (const auto& module : loss.modules(false)) {
    modes_.emplace_back(module.get(), module->is_training());
  }
  generators_.push_back(SavedGenerator::of(torch::Device(torch::kCPU)));
  if (placement_) generators_.push_back(SavedGenerator::of(placement_->device()));
}

void LossProbe::reset_state() const {
  for (const SavedTensor& saved : tensors_) {
    saved.tensor.mutable_grad().reset();
    saved.tensor.set_data(saved.data);
    if (saved.tensor.is_leaf()) saved.tensor.set_requires_grad(saved.requires_grad);
  }
  load_state_dict(loss_, state_);
  for (const auto& [module, training] : modes_) {
    if (module->is_training() != training) module->train(training);
  }
  for (const SavedGenerator& saved : generators_) saved.restore();
  loss_.last_gear_ = gear_;
}

TensorDict LossProbe::rewind() const {
  reset_state();
  return batch_.detach().clone();
}

void LossProbe::restore() const {
  // An override of `to` may have moved more than what is registered.
  if (placement_) {
    const torch::Dtype dtype = placement_->dtype().toScalarType();
    if (c10::isFloatingType(dtype)) loss_.to(dtype);
    loss_.to(placement_->device());
  }
  reset_state();
  for (const SavedTensor& saved : tensors_) saved.tensor.mutable_grad() = saved.grad;
}

TensorDict LossProbe::terms() const { return summed_terms(loss_.forward(rewind())); }

NamedParameters LossProbe::parameters() const {
  NamedParameters found;
  for (const auto& item : loss_.named_parameters()) {
    if (!item.value().requires_grad() || holds_tensor(found.tensors, item.value())) continue;
    found.names.push_back(item.key());
    found.tensors.push_back(item.value());
  }
  return found;
}

bool LossProbe::is_in_target(const torch::Tensor& parameter) const {
  for (const auto& mode : modes_) {
    const auto* owner = dynamic_cast<const LossModule*>(mode.first);
    if (!owner) continue;
    for (const Target& target : owner->targets_) {
      if (holds_tensor(target.module().parameters(), parameter)) return true;
    }
  }
  return false;
}

TensorDict summed_terms(const TensorDict& output) {
  TensorDict terms;
  for (const auto& [key, term] : output) {
    if (is_loss_term(key)) terms.set(key, term.sum());
  }
  return terms;
}

std::vector<torch::Tensor> term_gradients(const torch::Tensor& term,
                                          const std::vector<torch::Tensor>& inputs) {
  if (inputs.empty() || !term.requires_grad()) return std::vector<torch::Tensor>(inputs.size());
  return torch::autograd::grad({term}, inputs, {}, /*retain_graph=*/true, /*create_graph=*/false,
                               /*allow_unused=*/true);
}

bool same_elements(const torch::Tensor& a, const torch::Tensor& b) {
  if (a.sizes() != b.sizes()) return false;
  return a.equal(b) || ((a == b) | (a.isnan() & b.isnan())).all().item<bool>();
}

}  // namespace wick::detail
