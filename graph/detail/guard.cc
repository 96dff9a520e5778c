#include <wick/graph/detail/guard.h>

#include <wick/core/communicator.h>
#include <wick/core/execution.h>
#include <wick/graph/detail/graph.h>
#include <wick/graph/detail/memory_map.h>
#include <wick/graph/detail/watch.h>

#include <torch/csrc/autograd/function.h>

#include <algorithm>

namespace wick::detail::graph {
namespace {

/// Whether a gradient can be handed to it without autograd.
bool takes_plain_gradient(const torch::Tensor& parameter) {
  namespace impl = torch::autograd::impl;
  if (!parameter.is_leaf() || !impl::hooks(parameter).empty() ||
      impl::post_acc_grad_hooks(parameter))
    return false;
  const auto accumulator = impl::try_get_grad_accumulator(parameter);
  return !accumulator || (accumulator->pre_hooks().empty() && accumulator->post_hooks().empty());
}

Shape sizes_at_capacity(c10::IntArrayRef sizes, const Request& request) {
  Shape full(sizes);
  if (request.batch.dim() > 0) full[0] = request.capacity();
  return full;
}

bool same_row_shape(c10::IntArrayRef a, c10::IntArrayRef b, bool has_rows) {
  return a.size() == b.size() && std::equal(a.begin() + has_rows, a.end(), b.begin() + has_rows);
}

}  // namespace

Guard::Settings Guard::Settings::of(const Request& request) {
  return {request.variant,
          thread_count(),
          communicator().size(),
          request.objective != nullptr,
          request.repeats,
          request.any_rows,
          request.streams.size(),
          request.device(),
          kernels::map_kernel(kernels::Function::kAdd)};
}

Guard::Guard(const Request& request, const ModuleTree& modules, std::vector<OutsideTensor> outside)
    : settings_(Settings::of(request)),
      batch_size_(sizes_at_capacity(request.batch.batch_size(), request)),
      modes_(modules.modes()),
      outside_(std::move(outside)) {
  for (const auto& [key, leaf] : request.batch)
    leaves_.push_back({key, Shape(leaf.sizes()), leaf.scalar_type()});
  for (const auto& [tensor, place] : outside_)
    traits_.push_back({tensor.scalar_type(), tensor.requires_grad(), tensor.device()});
}

bool Guard::holds(const Request& request, const ModuleTree& modules) const {
  return settings_ == Settings::of(request) && batch_fits(request) && modules.has_modes(modes_) &&
         outside_fits();
}

bool Guard::batch_fits(const Request& request) const {
  const TensorDict& batch = request.batch;
  const auto fits = [&](const TensorDict::Entry& entry, const Leaf& leaf) {
    const torch::Tensor& given = entry.value;
    return entry.key == leaf.key && given.scalar_type() == leaf.dtype &&
           MemoryMap::is_ordinary(given) && given.device() == settings_.device &&
           same_row_shape(given.sizes(), leaf.sizes, batch.dim() > 0) &&
           !(settings_.with_gradients && given.requires_grad());
  };
  return sizes_at_capacity(batch.batch_size(), request) == batch_size_ &&
         std::ranges::equal(batch, leaves_, fits);
}

bool Guard::outside_fits() const {
  for (size_t i = 0; i < outside_.size(); ++i) {
    const auto& [tensor, place] = outside_[i];
    const Layout& layout = place.layout;
    if (tensor.device() != traits_[i].device || tensor.scalar_type() != traits_[i].dtype ||
        tensor.sizes() != c10::IntArrayRef(layout.sizes) ||
        tensor.strides() != c10::IntArrayRef(layout.strides) ||
        tensor.storage_offset() != layout.offset) {
      return false;
    }
    const bool shared_memory = i > 0 && outside_[i - 1].place.storage == place.storage;
    if (shared_memory && !tensor.is_alias_of(outside_[i - 1].tensor)) return false;
    if (!settings_.with_gradients) continue;
    if (tensor.requires_grad() != traits_[i].requires_grad) return false;
    if (traits_[i].requires_grad && !takes_plain_gradient(tensor)) return false;
  }
  return true;
}

bool Guard::holders_changed() {
  bool has_changed = false;
  for (size_t i = 0; i < outside_.size(); ++i) {
    const size_t holders = outside_[i].tensor.use_count();
    has_changed |= holders != std::exchange(traits_[i].holders, holders);
  }
  return has_changed;
}

std::vector<uint32_t> Guard::checksums() const {
  std::vector<uint32_t> all;
  for (const OutsideTensor& used : outside_) all.push_back(MemoryMap::checksum(used.tensor));
  return all;
}

const char* unplannable(const Request& request, const std::vector<torch::Tensor>& weights) {
  if (!can_watch()) return "another library has the dispatch keys that recording needs";
  for (const auto& [key, leaf] : request.batch) {
    if (leaf.device() != request.device()) return "the batch is on several devices";
    if (!MemoryMap::is_ordinary(leaf) || !element_of(leaf.scalar_type()))
      return "an entry of the batch is sparse, complex or of half precision";
    if (request.objective && leaf.requires_grad()) return "an entry of the batch needs a gradient";
  }
  for (const torch::Tensor& weight : weights) {
    if (!weight.defined()) continue;
    if (weight.device() != request.device()) return "a parameter is not on the batch's device";
    if (weight.is_floating_point() && weight.scalar_type() != torch::kFloat)
      return "a parameter is not float32";
    if (request.objective && weight.requires_grad() && !takes_plain_gradient(weight))
      return "a parameter has a hook, or is not a leaf";
  }
  return nullptr;
}

}  // namespace wick::detail::graph
