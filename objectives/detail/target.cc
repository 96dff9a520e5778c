#include <wick/objectives/detail/target.h>

#include <wick/core/detail/host.h>
#include <wick/kernels/elementwise.h>

#include <algorithm>
#include <cmath>

namespace wick::detail {

namespace {

void copy_where_not_finite(std::span<const float> from, std::span<float> to) {
  for (size_t i = 0; i < to.size(); ++i) {
    if (!std::isfinite(to[i])) to[i] = from[i];
  }
}

}  // namespace

Target::Target(const torch::nn::Module& online, std::shared_ptr<torch::nn::Module> copy,
               const TargetRule& rule)
    : copy_(std::move(copy)), rule_(rule) {
  check_fields({{"target", rule_.fields()}});
  TORCH_CHECK_VALUE(copy_ && copy_.get() != &online,
                    "A target's factory must return a new module.");
  const auto from = parameters_and_buffers(online), to = parameters_and_buffers(*copy_);
  const auto same_shape = [](const torch::Tensor& a, const torch::Tensor& b) {
    return a.defined() == b.defined() && (!a.defined() || a.sizes() == b.sizes());
  };
  TORCH_CHECK_VALUE(std::ranges::equal(from, to, same_shape), "The target of ", online.name(),
                    " has other tensors than the network. Build both in the same way.");
  const size_t parameters = online.parameters().size();
  for (size_t i = 0; i < from.size(); ++i) {
    if (!from[i].defined()) continue;
    if (from[i].is_same(to[i])) {
      TORCH_CHECK_VALUE(!from[i].requires_grad(), "The target of ", online.name(),
                        " shares a weight with the network. Give it weights of its own.");
      continue;
    }
    const auto tied = std::ranges::find_if(
        online_, [&](const torch::Tensor& seen) { return seen.is_same(from[i]); });
    to[i].set_requires_grad(false);
    if (tied != online_.end()) {
      if (const torch::Tensor& first = own_[tied - online_.begin()]; !first.is_same(to[i]))
        to[i].set_data(first);
      continue;
    }
    to[i].set_data(from[i].detach().clone());
    online_.push_back(from[i]);
    own_.push_back(to[i]);
    if (i < parameters) ++parameters_;
  }
  copy_->eval();
}

std::shared_ptr<torch::nn::Module> Target::clone_of(
    const std::shared_ptr<torch::nn::Module>& online) {
  Cloner cloner;

  for (const auto& module : find_modules(*online, &Module::keeps_input_statistics))
    cloner.share(module);
  return cloner.copy(*online);
}

void Target::move_towards_online(double tau) const {
  const torch::NoGradGuard no_grad;
  std::vector<torch::Tensor> from, to;
  for (size_t i = 0; i < own_.size(); ++i) {
    const bool is_buffer = i >= parameters_;
    if (!own_[i].is_floating_point()) {
      own_[i].copy_(online_[i]);
    } else if (tau < 1 && fast_path() && is_plain_float(own_[i]) && is_plain_float(online_[i]) &&
               own_[i].numel() == online_[i].numel()) {
      for_parts(own_[i].numel(), [&, readers = readers_of_weights()](auto part) {
        kernels::lerp(static_cast<float>(tau), part(elements(online_[i])), part(elements(own_[i])),
                      readers);
      });
      if (is_buffer) copy_where_not_finite(elements(online_[i]), elements(own_[i]));
      mark_written(own_[i]);
    } else if (tau < 1 && is_buffer) {
      const torch::Tensor moved = own_[i].lerp(online_[i], tau);
      own_[i].copy_(torch::where(moved.isfinite(), moved, online_[i]));
    } else {
      from.push_back(online_[i]);
      to.push_back(own_[i]);
    }
  }
  if (to.empty()) return;
  tau == 1 ? at::_foreach_copy_(to, from) : at::_foreach_lerp_(to, from, tau);
}

}  // namespace wick::detail
