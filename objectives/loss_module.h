#pragma once
#include <wick/core/execution.h>
#include <wick/core/fields.h>
#include <wick/core/module.h>
#include <wick/core/random.h>
#include <wick/core/tensor_dict.h>

#include <optional>

namespace wick {

namespace detail {

class LossProbe;
class Target;
namespace graph {
class Compiler;
}
}  // namespace detail

/// Parameters that share an optimizer.
struct ParameterGroup {
  std::string name;
  std::vector<torch::Tensor> parameters;
  int64_t period = 1;  // They step on every period-th update.
};

/// How a target network follows its original: every `period` updates, it moves a share `tau` of
/// the way. A tau of 1 is a hard update.
struct TargetRule {
  double tau = 1;
  int64_t period = 1;

  Fields fields() {
    return {{"tau", tau, kPositiveFraction, "The share of the way that a target network moves."},
            {"period", period, kPositive, "Updates between its moves."}};
  }
};

/// The gear that a backward pass ran in, and why not a higher one. In gear 3, `reason` lists the
/// operators that had no kernel.
struct GearReport {
  Gear gear = Gear::kReference;
  std::string_view reason;
};

/// The base of every loss. A custom one needs only `forward`.
///
/// A loss has no device of its own: it is wherever its parameters are, and never moves a batch.
/// One that holds others, at any depth, passes on `after_update`, seeds and coefficients to them.
class LossModule : public Module {
 public:
  LossModule();
  ~LossModule() override;

  /// Returns the terms to minimise, whose keys start with "loss", and detached diagnostics. It
  /// changes neither the batch nor a coefficient.
  virtual TensorDict forward(const TensorDict& batch) = 0;

  /// Adds the gradient of the summed terms to the parameters' own, and returns what `forward`
  /// would, detached. A built-in loss does so by a plan, and after `compile()` any other.
  virtual TensorDict backward(const TensorDict& batch);
  const GearReport& last_gear() const { return last_gear_; }
  /// Those that the last plan ran through LibTorch's dispatcher, such as "aten::cumsum".
  std::vector<std::string> operators_without_kernel() const;

  /// Call it after each optimizer step, with that step's terms. It moves the targets that are due,
  /// resamples noisy layers, and adapts state such as a KL penalty's weight.
  void after_update(const TensorDict& terms);
  /// Makes every target equal to its original now, as after loading weights into those.
  void sync_targets();
  /// Targets stay in evaluation mode.
  void train(bool on = true) override;

  /// The keys that `forward` reads, so that minibatches can leave out the rest. Empty means all.
  virtual Keys in_keys() const { return {}; }

  /// Whether the td_error that it reports is a square. By default, whether an inner loss's is.
  virtual bool squares_td_error() const;

  /// What an optimizer should take: each parameter that needs a gradient, once.
  std::vector<torch::Tensor> trainable_parameters() const;
  /// By default the groups of any inner losses, and the rest as "all".
  virtual std::vector<ParameterGroup> parameter_groups() const;

  /// Coefficients are buffers: they move with `to`, are saved, and may be changed at any time.
  std::vector<std::string> coefficient_names() const;
  const torch::Tensor& coefficient(std::string_view name) const;
  /// Sets it in this loss and in every inner one that has it.
  void set_coefficient(std::string_view name, double value);

  /// Restarts the loss's own random stream.
  void seed(uint64_t seed);
  void expose(State& state) override;

  // As in torch::nn::Module, but coefficients that were registered earlier join the new weights.
  template <class M>
  auto register_module(std::string name, M module) {
    auto registered = Module::register_module(std::move(name), std::move(module));
    place_coefficients();
    return registered;
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): LibTorch's is not virtual.
  torch::Tensor register_parameter(std::string name, torch::Tensor tensor,
                                   bool requires_grad = true);

  /// A buffer beside the parameters, or on the CPU while there are none.
  torch::Tensor register_coefficient(const std::string& name, double value);
  torch::Tensor register_coefficient(const std::string& name, const torch::Tensor& values);

  /// A frozen copy of `network` that the loss owns and updates. It keeps tied weights tied, and is
  /// named "target_" and the name under which the network was registered, unless `name` is given.
  /// The network is a wick::Module or a torch::nn::Cloneable.
  template <std::derived_from<torch::nn::Module> M>
  std::shared_ptr<M> register_target(const std::shared_ptr<M>& network, const TargetRule& rule,
                                     const std::string& name = {}) {
    return std::dynamic_pointer_cast<M>(add_target(network, nullptr, rule, name));
  }
  /// The same for any module, given a function that builds another like it.
  template <std::derived_from<torch::nn::Module> M, std::invocable Factory>
  std::shared_ptr<M> register_target(const std::shared_ptr<M>& network, const TargetRule& rule,
                                     Factory make, const std::string& name = {}) {
    std::shared_ptr<M> copy = make();
    TORCH_CHECK_VALUE(copy, "The target's factory returned null.");
    add_target(network, copy, rule, name);
    return copy;
  }

 protected:
  /// Standard-normal noise shaped as `like`: the batch's "noise.<name>", or else a fresh draw.
  torch::Tensor noise(const TensorDict& batch, const char* name, const torch::Tensor& like);
  Rng& rng() { return rng_; }

  /// Throws, naming the key and both devices, unless the batch is where the parameters are.
  void check_batch_device(const TensorDict& batch) const;

  /// Adapts state that depends on the last update, such as a KL penalty's weight.
  virtual void adapt(const TensorDict& /*terms*/) {}

 private:
  friend class detail::LossProbe;

  TensorDict backward_by_autograd(const TensorDict& batch);
  void list_streams(std::vector<Rng*>& streams);
  void place_coefficients();
  void finish_update(const TensorDict& terms, c10::SmallVector<const LossModule*, 4>& finished);
  std::shared_ptr<torch::nn::Module> add_target(const std::shared_ptr<torch::nn::Module>& network,
                                                std::shared_ptr<torch::nn::Module> copy,
                                                const TargetRule& rule, std::string name);

  std::vector<std::pair<std::string, torch::Tensor>> coefficients_;
  Rng rng_{0, "loss"};
  GearReport last_gear_;
  std::vector<detail::Target> targets_;
  std::optional<std::vector<std::shared_ptr<Module>>> noisy_layers_;  // Found at the first update.
  std::vector<LossModule*> inner_losses_;                             // Likewise.
  int64_t updates_ = 0;
  std::vector<Rng*> streams_;  // Its own and its inner losses', found at the first backward pass.
  std::vector<std::shared_ptr<torch::nn::Module>> stream_owners_;  // In case one is replaced.
  std::unique_ptr<detail::graph::Compiler> compiler_;
};

/// For `parameter_groups`: the `first` groups, then one for each child and for each parameter of
/// the loss's own, under its name. A weight that two would share stays with the earlier.
std::vector<ParameterGroup> groups_by_child(const LossModule& loss,
                                            const std::vector<ParameterGroup>& first = {});

/// The sum of the terms whose keys start with "loss".
torch::Tensor total_loss(const TensorDict& terms);

}  // namespace wick
