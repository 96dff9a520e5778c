#include <wick/objectives/detail/direct_pass.h>

#include <wick/kernels/elementwise.h>
#include <wick/kernels/squashed.h>

#include <torch/csrc/autograd/function.h>

#include <algorithm>

namespace wick::detail {
namespace {

bool has_hooks(const torch::Tensor& parameter) {
  namespace impl = torch::autograd::impl;
  if (!impl::hooks(parameter).empty() || impl::post_acc_grad_hooks(parameter)) return true;
  const auto accumulator = impl::try_get_grad_accumulator(parameter);
  return accumulator && !(accumulator->pre_hooks().empty() && accumulator->post_hooks().empty());
}

/// Rounded up to whole cache lines.
size_t lined(size_t floats) { return (floats + 15) / 16 * 16; }

}  // namespace

kernels::Buffer& DirectBlock::next_buffer() {
  if (used_ == buffers_.size()) buffers_.emplace_back();
  return buffers_[used_++];
}

kernels::Matrix DirectBlock::infer(const DirectNetwork& network, kernels::ConstMatrix first,
                                   kernels::ConstMatrix second) {
  const kernels::Matrix output = scratch(network.plain.out_features());
  kernels::mlp_infer(network.plain.layers, network.plain.input(first, second, next_buffer()),
                     output);
  return output;
}

DirectBlock::Pass DirectBlock::forward(const DirectNetwork& network, kernels::ConstMatrix first,
                                       kernels::ConstMatrix second) {
  const kernels::ConstMatrix input = network.plain.input(first, second, next_buffer());
  const kernels::Matrix output = scratch(network.plain.out_features());
  kernels::Buffer& saved = next_buffer();
  kernels::mlp_forward(network.plain.layers, input, saved, output);
  return {network, input, output, scratch(output.cols), saved};
}

void DirectBlock::backward(const Pass& pass) {
  c10::SmallVector<kernels::LayerGrad, 6> grads;
  for (size_t i = 0; i < pass.network.slots.size(); i += 2) {
    grads.push_back({grad(pass.network.slots[i]), grad(pass.network.slots[i + 1]), true});
  }
  kernels::mlp_backward(pass.network.plain.layers, pass.input, pass.saved, pass.output,
                        pass.d_output, grads);
}

void DirectBlock::backward_to_second(const Pass& pass, kernels::Matrix d_second) {
  kernels::mlp_backward(pass.network.plain.layers, pass.input, pass.saved, pass.output,
                        pass.d_output, {}, {d_second, pass.input.cols - d_second.cols});
  if (const StandardAction* units = pass.network.plain.units)
    kernels::divide_columns(d_second, elements(units->radius()).data());
}

void DirectPass::begin(const TensorDict& batch) {
  batch_ = &batch;
  refusal_ = nullptr;
  networks_.clear();
  parameters_.clear();
  if (!std::ranges::all_of(batch, [](const auto& entry) { return entry.value.is_cpu(); })) {
    refuse("the batch is not on the CPU");
  }
}

std::nullopt_t DirectPass::refuse(const char* reason) {
  if (!refusal_) refusal_ = reason;
  return std::nullopt;
}

int DirectPass::bind(const torch::Tensor& parameter) {
  if (!is_plain_float(parameter)) refuse("a parameter is not CPU float32");
  if (!parameter.requires_grad()) return -1;
  const auto tied =
      std::ranges::find_if(parameters_, [&](const auto* p) { return p->is_same(parameter); });
  if (tied != parameters_.end()) return static_cast<int>(tied - parameters_.begin());

  if (!parameter.is_leaf() || has_hooks(parameter)) {
    refuse("a parameter has a hook, or is not a leaf");
  } else if (const torch::Tensor& grad = parameter.grad(); grad.defined()) {
    if (!is_plain_float(grad) || grad.requires_grad() || grad.sizes() != parameter.sizes()) {
      refuse("a gradient is not a plain float32 tensor");
    }
  }
  parameters_.push_back(&parameter);
  return static_cast<int>(parameters_.size() - 1);
}

const DirectNetwork* DirectPass::bind(const TensorDictModule& network, size_t outputs,
                                      bool trained) {
  auto plain = PlainNetwork::match(network);
  if (!plain || (outputs > 0 && plain->out_features() != outputs)) {
    refuse("a network is not a plain MLP");
    return nullptr;
  }
  DirectNetwork& bound = networks_.emplace_back(DirectNetwork{std::move(*plain), {}});
  for (const Linear* layer : bound.plain.linears) {
    if (trained) bound.slots.append({bind(layer->weight()), bind(layer->bias())});
  }
  return &bound;
}

kernels::ConstMatrix DirectPass::input(const DirectNetwork* network, size_t second_width,
                                       const Key* prefix) {
  if (!network) return {};
  const auto rows = network->plain.first_input(*batch_, second_width, prefix);
  if (!rows) refuse("a network's input is not a contiguous float32 vector without a gradient");
  return rows.value_or(kernels::ConstMatrix());
}

const int64_t* DirectPass::choices(const Key& key, size_t count, bool one_hot, int64_t start) {
  const int64_t* stored =
      one_hot ? checked(plain_vectors<int64_t>(*batch_, key, count)) : column<int64_t>(key);
  if (!stored) return nullptr;
  if (one_hot) {
    choices_.resize(rows());
    for (int64_t& choice : choices_) {
      choice = std::max_element(stored, stored + count) - stored;
      stored += count;
    }
    return choices_.data();
  }
  if (start != 0) {
    choices_.assign(stored, stored + rows());
    for (int64_t& choice : choices_) choice -= start;
    stored = choices_.data();
  }
  if (std::any_of(stored, stored + rows(),
                  [&](int64_t c) { return static_cast<size_t>(c) >= count; })) {
    refuse("an action is out of range");
  }
  return stored;
}

const bool* DirectPass::mask(const Key& key, size_t count, const bool* exempt) {
  if (!batch_->find(key)) return nullptr;
  const bool* legal = checked(plain_vectors<bool>(*batch_, key, count));
  for (size_t r = 0; legal && r < rows(); ++r) {
    if (exempt && exempt[r]) continue;
    if (std::count(legal + r * count, legal + (r + 1) * count, true) == 0)
      refuse("no action is legal");
  }
  return legal;
}

size_t DirectPass::count_shards() const {
  // A thread must have enough to do to pay for handing over weights and gradients.
  constexpr size_t kMinRows = 32, kMinMultiplications = 300'000;
  size_t weights = 0;
  for (const DirectNetwork& network : networks_) {
    for (const kernels::Layer& layer : network.plain.layers)
      weights += layer.weight.rows * layer.weight.cols;
  }
  const size_t useful = std::min(rows() / kMinRows, rows() * weights / kMinMultiplications);
  return std::clamp<size_t>(useful, 1, thread_count());
}

void DirectPass::prepare_gradients() {
  spare_grads_.resize(std::max(spare_grads_.size(), parameters_.size()));
  for (size_t slot = 0; slot < parameters_.size(); ++slot) {
    const torch::Tensor& parameter = *parameters_[slot];
    torch::Tensor &grad = parameter.mutable_grad(), &spare = spare_grads_[slot];
    if (!grad.defined()) {
      if (!spare.defined() || !is_unshared(spare) || !is_plain_float(spare) ||
          spare.sizes() != parameter.sizes() || spare.requires_grad()) {
        spare = host_empty(parameter.sizes());
      }
      std::ranges::fill(elements(spare), 0.0F);
      grad = spare;
    }
    mark_written(grad);
  }
}

void DirectPass::run_blocks(size_t shards, c10::function_ref<void(DirectBlock&, size_t)> body) {
  TORCH_INTERNAL_ASSERT(!refusal_, "gear 3 ran after refusing");
  prepare_gradients();
  while (blocks_.size() < shards) blocks_.push_back(std::make_unique<DirectBlock>());
  c10::SmallVector<std::span<float>, 32> grads;
  size_t total = 0;
  for (const torch::Tensor* parameter : parameters_) {
    total += lined(grads.emplace_back(elements(parameter->grad())).size());
  }

  const size_t count = rows();
  parallel_for(shards, [&](size_t shard) {
    DirectBlock& block = *blocks_[shard];
    block.grads_.clear();
    float* own = shard == 0 ? nullptr : block.own_grads_.reserve(total);
    if (own) std::fill_n(own, total, 0.0F);
    for (const std::span<float> grad : grads) {
      block.grads_.push_back(own ? std::exchange(own, own + lined(grad.size())) : grad.data());
    }
    const size_t begin = count * shard / shards, size = count * (shard + 1) / shards - begin;
    const size_t pieces = (size + kernels::kBlockRows - 1) / kernels::kBlockRows;
    for (size_t piece = 0; piece < pieces; ++piece) {
      block.first_ = begin + size * piece / pieces;
      block.rows_ = begin + size * (piece + 1) / pieces - block.first_;
      block.used_ = 0;
      body(block, shard);
    }
  });

  for (size_t shard = 1; shard < shards; ++shard) {
    for (size_t slot = 0; slot < grads.size(); ++slot) {
      kernels::add({blocks_[shard]->grads_[slot], grads[slot].size()}, grads[slot]);
    }
  }
}

}  // namespace wick::detail
