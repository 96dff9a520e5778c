#pragma once
#include <wick/core/module.h>
#include <wick/core/spec.h>
#include <wick/core/tensor_dict.h>

#include <torch/nn/modules/container/sequential.h>

namespace wick {

/// A module that reads some keys of a batch and writes others.
class TensorDictModule : public Module {
 public:
  /// The batch, with `out_keys` set.
  virtual TensorDict forward(TensorDict batch) = 0;
  /// The last of the `out_keys`, which is what an actor or a critic reads.
  torch::Tensor output(const TensorDict& batch) { return forward(batch).at(out_keys_.back()); }

  const Keys& in_keys() const { return in_keys_; }
  const Keys& out_keys() const { return out_keys_; }
  /// What it remembers between steps: it reads each key, and writes the new value under "next".
  virtual CompositeSpec state_spec() const { return {}; }

  /// If all that it does is to run keyed modules in order: those. Stages that two networks begin
  /// with can then be run once for both.
  virtual std::span<const std::shared_ptr<TensorDictModule>> chained_stages() const { return {}; }
  /// If all that it does is to give its `in_keys` to one module: that.
  virtual const torch::nn::Module* wrapped_module() const { return nullptr; }

 protected:
  TensorDictModule(Keys in_keys, Keys out_keys);

 private:
  Keys in_keys_, out_keys_;
};

namespace detail {

using Tensors = c10::SmallVector<torch::Tensor, 3>;
/// Calls a module whose type has been forgotten.
using ModuleCall = Tensors (*)(torch::nn::Module& module, const Tensors& inputs,
                               int64_t batch_dims);

torch::Tensor join_features(const Tensors& inputs, int64_t batch_dims);

template <class Result>
Tensors to_tensors(const Result& result) {
  if constexpr (std::convertible_to<Result, torch::Tensor>) {
    return {result};
  } else {
    Tensors all;
    std::apply([&](const auto&... parts) { (all.append(to_tensors(parts)), ...); }, result);
    return all;
  }
}

template <class M>
Tensors call_module(torch::nn::Module& erased, const Tensors& in, int64_t batch_dims) {
  M& module = dynamic_cast<M&>(erased);
  // Sequential's forward takes any number of arguments, but its first layer is unlikely to.
  if constexpr (!std::derived_from<M, torch::nn::SequentialImpl>) {
    if constexpr (requires { module.forward(in[0], in[1]); }) {
      if (in.size() == 2) return to_tensors(module.forward(in[0], in[1]));
    }
    if constexpr (requires { module.forward(in[0], in[1], in[2]); }) {
      if (in.size() == 3) return to_tensors(module.forward(in[0], in[1], in[2]));
    }
  }
  if constexpr (requires { module.forward(in[0]); }) {
    return to_tensors(module.forward(join_features(in, batch_dims)));
  } else {
    TORCH_CHECK_VALUE(false, erased.name(), " has no forward for ", in.size(),
                      " tensors. Give it as many in_keys as it has arguments.");
  }
}

}  // namespace detail

/// Any torch::nn module, reading and writing keys.
///
/// If its `forward` takes a tensor for each of the `in_keys` (up to three), it gets them so;
/// otherwise it gets them joined along the last dimension. It returns a tensor, or a tuple with
/// one for each of the `out_keys`. The wrapper adds no level to the names of saved weights.
class Keyed final : public TensorDictModule {
 public:
  WICK_BUILT_IN

  template <std::derived_from<torch::nn::Module> M>
  Keyed(std::shared_ptr<M> module, Keys in_keys, Keys out_keys)
      : Keyed(std::move(module), &detail::call_module<M>, std::move(in_keys), std::move(out_keys)) {
  }
  Keyed(std::shared_ptr<torch::nn::Module> module, detail::ModuleCall call, Keys in_keys,
        Keys out_keys);

  TensorDict forward(TensorDict batch) override;
  const std::shared_ptr<torch::nn::Module>& module() const { return module_; }
  const torch::nn::Module* wrapped_module() const override { return module_.get(); }
  void expose(State& state) override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;

  std::shared_ptr<torch::nn::Module> module_;
  detail::ModuleCall call_;
};

template <std::derived_from<torch::nn::Module> M>
std::shared_ptr<Keyed> keyed(std::shared_ptr<M> module, Keys in_keys, Keys out_keys) {
  return std::make_shared<Keyed>(std::move(module), std::move(in_keys), std::move(out_keys));
}
template <class M>
std::shared_ptr<Keyed> keyed(const torch::nn::ModuleHolder<M>& module, Keys in_keys,
                             Keys out_keys) {
  return keyed(module.ptr(), std::move(in_keys), std::move(out_keys));
}

/// Keyed modules run in order. When an actor's and a critic's sequences begin with the same
/// modules, those are a shared trunk.
class Sequence final : public TensorDictModule {
 public:
  WICK_BUILT_IN

  using Stages = std::vector<std::shared_ptr<TensorDictModule>>;
  /// Stages are named 0, 1, ... unless `names` are given.
  explicit Sequence(Stages stages, std::vector<std::string> names = {});

  TensorDict forward(TensorDict batch) override;
  const Stages& stages() const { return stages_; }
  std::span<const std::shared_ptr<TensorDictModule>> chained_stages() const override {
    return stages_;
  }
  CompositeSpec state_spec() const override;

 private:
  std::shared_ptr<Module> rebuild(Cloner& cloner) const override;
  Stages stages_;
};

inline std::shared_ptr<Sequence> sequence(Sequence::Stages stages) {
  return std::make_shared<Sequence>(std::move(stages));
}

/// What actors and critics are built from: a TensorDictModule, or a module of plain tensors, which
/// then reads the keys in their options.
class Network {
 public:
  // NOLINTBEGIN(*-explicit-*): one parameter type takes every kind of module.
  template <std::derived_from<torch::nn::Module> M>
  Network(std::shared_ptr<M> module) : module_(std::move(module)) {
    if constexpr (!std::derived_from<M, TensorDictModule>) call_ = &detail::call_module<M>;
  }
  template <class M>
  Network(const torch::nn::ModuleHolder<M>& module) : Network(module.ptr()) {}
  // NOLINTEND(*-explicit-*)

  const std::shared_ptr<torch::nn::Module>& module() const { return module_; }
  /// The module with these keys, unless it has keys of its own.
  std::shared_ptr<TensorDictModule> reading(Keys in_keys, Key out_key = "output") const;
  /// The same for a module of plain tensors, which may have several results.
  std::shared_ptr<Keyed> keyed(Keys in_keys, Keys out_keys) const;

 private:
  std::shared_ptr<torch::nn::Module> module_;
  detail::ModuleCall call_ = nullptr;
};

}  // namespace wick
