#pragma once
#include <wick/core/device.h>
#include <wick/core/state.h>

#include <torch/nn/module.h>

#include <memory>
#include <unordered_map>

namespace wick {

class Cloner;
class Rng;

/// Declares, in the body of one of Wick's module classes, that it does nothing that a recording
/// would miss, and reads only the keys that it lists. It then runs as a plan unasked and unchecked,
/// and a critic made of such modules may be given a rollout's steps in any order. A subclass does
/// not inherit that.
#define WICK_BUILT_IN \
  const std::type_info& built_in_type() const override { return typeid(decltype(*this)); }

/// A torch::nn::Module that moves, copies and saves itself whole.
class Module : public torch::nn::Module, public Stateful {
 public:
  /// Moves every descendant's parameters, gradients and buffers. Only floating tensors are cast,
  /// and tied weights stay tied.
  void to(torch::Device device, torch::Dtype dtype, bool non_blocking = false) override;
  void to(torch::Dtype dtype, bool non_blocking = false) override;
  void to(torch::Device device, bool non_blocking = false) override;
  template <std::convertible_to<std::string_view> Name>
  void to(const Name& device) {
    to(Device(device).get());
  }
  void to(const Device& device) { to(device.get()); }
  void to(torch::DeviceType device) { to(torch::Device(device)); }

  std::shared_ptr<torch::nn::Module> clone(
      const std::optional<torch::Device>& device = std::nullopt) const override;

  /// Lets this module and its descendants run as plans, as built-in ones do unasked; or, with
  /// false, stops even those. A plan repeats the operators that it saw, so what they are must not
  /// depend on a C++ variable that changes. See docs/concepts/plans.md.
  void compile(bool on = true);
  /// What `compile` was last told, if anything.
  std::optional<bool> compile_setting() const { return compile_setting_; }
  /// Has every plan that runs this module recorded again, as after changing such a variable.
  void forget_plans() { ++plan_revision_; }
  int64_t plan_revision() const { return plan_revision_; }
  /// WICK_BUILT_IN overrides it.
  virtual const std::type_info& built_in_type() const { return typeid(Module); }

  /// Whether its weights have noise, as a NoisyLinear's do. If so, a loss has it resampled after
  /// each update, and NoisyExploration before each step.
  virtual bool has_weight_noise() const { return false; }
  virtual void resample_weight_noise(Rng& /*rng*/) {}

  /// For a module that keeps statistics of its input, as a Normalizer does: how many rows they
  /// cover. A run then updates them from each collected batch, and target networks share the
  /// module instead of copying it. Its `forward` must call `report_input`.
  virtual std::optional<int64_t> input_statistics_count() const { return std::nullopt; }
  virtual void update_input_statistics(const torch::Tensor& /*input*/) {}
  bool keeps_input_statistics() const { return input_statistics_count().has_value(); }

  /// The buffers that `forward` updates from each batch in training mode, as a BatchNorm's running
  /// statistics. With several ranks, a learner averages them after each update.
  virtual std::vector<torch::Tensor> batch_statistics() const { return {}; }

  /// Parameters and buffers, named as PyTorch would. An override adds whatever else changes.
  void expose(State& state) override;

 protected:
  /// Builds this module again from `cloner`'s copies of its tensors and children. Only a module
  /// that is cloned, as for a target network, needs it.
  virtual std::shared_ptr<Module> rebuild(Cloner& cloner) const;
  friend class Cloner;

  /// Shows the input to whoever is about to call `update_input_statistics`.
  void report_input(const torch::Tensor& input) const;

 private:
  std::optional<bool> compile_setting_;
  int64_t plan_revision_ = 0;
};

/// Makes deep copies in which whatever the originals share is shared again.
class Cloner {
 public:
  torch::Tensor operator()(const torch::Tensor& tensor);

  /// For a wick::Module or a torch::nn::Cloneable.
  template <std::derived_from<torch::nn::Module> M>
  std::shared_ptr<M> operator()(const std::shared_ptr<M>& module) {
    return module ? std::dynamic_pointer_cast<M>(copy(*module)) : nullptr;
  }
  std::shared_ptr<torch::nn::Module> copy(const torch::nn::Module& module);
  /// Copies will use this very module, instead of a copy of it.
  void share(const std::shared_ptr<torch::nn::Module>& module);

 private:
  std::unordered_map<const void*, torch::Tensor> tensors_;
  std::unordered_map<const void*, std::shared_ptr<torch::nn::Module>> modules_;
};

/// A deep copy that keeps tied weights tied, and shares nothing with the original. In LibTorch's
/// own layers, whose handles cannot be rebound, the copies share memory but not a gradient: that
/// suits a target network, but not further training.
template <std::derived_from<torch::nn::Module> M>
std::shared_ptr<M> clone(const std::shared_ptr<M>& module) {
  return Cloner()(module);
}

/// The descendants of `root` that pass `test`, each once and in order, without looking inside them.
std::vector<std::shared_ptr<Module>> find_modules(const torch::nn::Module& root,
                                                  const std::function<bool(const Module&)>& test);

/// Whether the module has exactly a type that declares WICK_BUILT_IN. Its children may not.
bool is_built_in(const torch::nn::Module& module);

/// Exposes any module: by its own `expose` if it has one, and else its parameters and buffers.
void expose_module(torch::nn::Module& module, State& state);

/// Every parameter once, where LibTorch's `parameters()` repeats tied ones.
std::vector<torch::Tensor> unique_parameters(const torch::nn::Module& module);
/// Every parameter, then every buffer, with repeats.
std::vector<torch::Tensor> parameters_and_buffers(const torch::nn::Module& module);
/// `tensors` in order, without repeats.
std::vector<torch::Tensor> unique_tensors(const std::vector<torch::Tensor>& tensors);

/// The device and type of the module's first parameter, if it has one.
std::optional<torch::TensorOptions> parameter_options(const torch::nn::Module& module);

/// While it lives, graphs that are built treat these parameters as constants.
class FreezeScope {
 public:
  explicit FreezeScope(const std::vector<torch::Tensor>& parameters);
  ~FreezeScope();
  FreezeScope(const FreezeScope&) = delete;
  FreezeScope& operator=(const FreezeScope&) = delete;

 private:
  std::vector<torch::Tensor> frozen_;
};

/// While it lives, the module and its descendants are in evaluation mode, as they will be once
/// deployed. Then each gets its own mode back.
class EvalScope {
 public:
  explicit EvalScope(torch::nn::Module& module);
  ~EvalScope();
  EvalScope(const EvalScope&) = delete;
  EvalScope& operator=(const EvalScope&) = delete;

 private:
  std::vector<std::pair<torch::nn::Module*, bool>> modes_;  // Parents come before children.
};

namespace detail {

using ReportedInputs = std::vector<std::pair<const Module*, torch::Tensor>>;
/// Runs `forward`, and returns what modules gave to `report_input` in it.
ReportedInputs reported_inputs(c10::function_ref<void()> forward);

}  // namespace detail

}  // namespace wick
