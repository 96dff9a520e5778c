#include <wick/core/module.h>

#include <c10/util/ScopeExit.h>
#include <torch/utils.h>

#include <algorithm>
#include <unordered_set>

namespace wick {
namespace {

void move_module(torch::nn::Module& module, std::optional<torch::Device> device,
                 std::optional<torch::Dtype> dtype, bool non_blocking) {
  TORCH_CHECK_VALUE(!dtype || c10::isFloatingType(*dtype),
                    "Module::to needs a floating type, found ", *dtype, ".");
  const torch::NoGradGuard no_grad;
  const auto moved = [&](const torch::Tensor& tensor) {
    const bool cast = dtype && tensor.is_floating_point();
    return tensor.to(device.value_or(tensor.device()), cast ? *dtype : tensor.scalar_type(),
                     non_blocking);
  };
  // Distinct tensors on the same memory, as in a clone of tied weights, move together. Keeping
  // the old data alive stops its address from being used again meanwhile.
  struct Move {
    torch::Tensor from, to;
  };
  std::unordered_map<const void*, Move> moves;
  for (const torch::Tensor& tensor : unique_tensors(parameters_and_buffers(module))) {
    if (!tensor.defined()) continue;
    Move& move = moves[tensor.const_data_ptr()];
    if (!move.from.defined() || move.from.sizes() != tensor.sizes() ||
        move.from.strides() != tensor.strides() || move.from.dtype() != tensor.dtype() ||
        move.from.device() != tensor.device()) {
      move.from = tensor.detach();
      move.to = moved(move.from);
    }
    if (move.to.is_same(move.from)) continue;
    const torch::Tensor grad = tensor.is_leaf() ? tensor.grad() : torch::Tensor();
    tensor.set_data(move.to);
    if (grad.defined()) tensor.mutable_grad() = moved(grad);
  }
}

/// Lets a plain LibTorch module stand in a State.
class ExposedModule final : public Stateful {
 public:
  explicit ExposedModule(torch::nn::Module& module) : module_(module) {}
  void expose(State& state) override { expose_module(module_, state); }

 private:
  torch::nn::Module& module_;
};

void expose_members(torch::nn::Module& module, State& state) {
  for (const auto& tensors : {module.named_parameters(false), module.named_buffers(false)}) {
    for (const auto& item : tensors) {
      if (item.value().defined()) state.add(item.key(), item.value());
    }
  }
  for (const auto& child : module.named_children()) {
    ExposedModule exposed(*child.value());
    state.add(child.key(), exposed);
  }
}

void collect_modules(const torch::nn::Module& parent,
                     const std::function<bool(const Module&)>& test,
                     std::vector<std::shared_ptr<Module>>& found) {
  for (const auto& child : parent.children()) {
    const auto own = std::dynamic_pointer_cast<Module>(child);
    if (!own || !test(*own)) {
      collect_modules(*child, test, found);
    } else if (std::ranges::count(found, own) == 0) {
      found.push_back(own);
    }
  }
}

thread_local detail::ReportedInputs* watched_inputs = nullptr;

}  // namespace

void Module::to(torch::Device device, torch::Dtype dtype, bool non_blocking) {
  move_module(*this, Device(device).get(), dtype, non_blocking);
}
void Module::to(torch::Dtype dtype, bool non_blocking) {
  move_module(*this, std::nullopt, dtype, non_blocking);
}
void Module::to(torch::Device device, bool non_blocking) {
  move_module(*this, Device(device).get(), std::nullopt, non_blocking);
}

std::shared_ptr<torch::nn::Module> Module::clone(const std::optional<torch::Device>& device) const {
  auto copy = Cloner().copy(*this);
  if (device) copy->to(*device);
  return copy;
}

std::shared_ptr<Module> Module::rebuild(Cloner& /*cloner*/) const { return nullptr; }

void Module::compile(bool on) {
  compile_setting_ = on;
  for (const auto& descendant : modules(false)) {
    if (auto* own = dynamic_cast<Module*>(descendant.get())) own->compile_setting_ = on;
  }
}

void Module::report_input(const torch::Tensor& input) const {
  if (watched_inputs) watched_inputs->emplace_back(this, input);
}

detail::ReportedInputs detail::reported_inputs(c10::function_ref<void()> forward) {
  ReportedInputs inputs;
  const auto stop_watching = c10::make_scope_exit(
      [outer = std::exchange(watched_inputs, &inputs)] { watched_inputs = outer; });
  forward();
  return inputs;
}

std::vector<std::shared_ptr<Module>> find_modules(const torch::nn::Module& root,
                                                  const std::function<bool(const Module&)>& test) {
  std::vector<std::shared_ptr<Module>> found;
  collect_modules(root, test, found);
  return found;
}

bool is_built_in(const torch::nn::Module& module) {
  const auto* own = dynamic_cast<const Module*>(&module);
  return own && own->built_in_type() == typeid(module);
}

void Module::expose(State& state) { expose_members(*this, state); }

void expose_module(torch::nn::Module& module, State& state) {
  auto* own = dynamic_cast<Stateful*>(&module);
  own ? own->expose(state) : expose_members(module, state);
}

torch::Tensor Cloner::operator()(const torch::Tensor& tensor) {
  if (!tensor.defined()) return tensor;
  torch::Tensor& copy = tensors_[tensor.unsafeGetTensorImpl()];
  if (!copy.defined()) copy = tensor.detach().clone().set_requires_grad(tensor.requires_grad());
  return copy;
}

void Cloner::share(const std::shared_ptr<torch::nn::Module>& module) {
  modules_[module.get()] = module;
  for (const torch::Tensor& tensor : parameters_and_buffers(*module))
    tensors_[tensor.unsafeGetTensorImpl()] = tensor;
}

/// Parents first, since `train` also reaches their children, which the two may share.
static void copy_modes(const torch::nn::Module& from, torch::nn::Module& to) {
  const auto originals = from.modules(false), copies = to.modules(false);
  std::vector<bool> modes;
  for (const auto& each : originals) modes.push_back(each->is_training());
  if (to.is_training() != from.is_training()) to.train(from.is_training());
  for (size_t i = 0; i < std::min(modes.size(), copies.size()); ++i) {
    if (copies[i]->is_training() != modes[i]) copies[i]->train(modes[i]);
  }
}

std::shared_ptr<torch::nn::Module> Cloner::copy(const torch::nn::Module& module) {
  if (const auto done = modules_.find(&module); done != modules_.end()) return done->second;
  std::shared_ptr<torch::nn::Module> copy;
  if (const auto* own = dynamic_cast<const Module*>(&module)) {
    copy = own->rebuild(*this);
    const torch::nn::Module* made = copy.get();
    TORCH_CHECK_VALUE(made && typeid(*made) == typeid(module), module.name(),
                      " cannot be cloned. Override rebuild() in it, or give a factory instead.");
    dynamic_cast<Module&>(*copy).compile_setting_ = own->compile_setting_;
  } else {
    copy = module.clone();
  }
  // A copy that made tensors of its own takes the originals' values, and their ties.
  const auto originals = parameters_and_buffers(module), copies = parameters_and_buffers(*copy);
  TORCH_CHECK_VALUE(originals.size() == copies.size(), "The clone of ", module.name(), " has ",
                    copies.size(), " tensors, and the original has ", originals.size(), ".");
  for (size_t i = 0; i < originals.size(); ++i) {
    if (!originals[i].defined()) continue;
    const torch::Tensor shared = (*this)(originals[i]);
    if (!copies[i].is_same(shared)) copies[i].set_data(shared.detach());
    copies[i].set_requires_grad(originals[i].requires_grad());
  }
  copy_modes(module, *copy);
  return modules_[&module] = copy;
}

std::vector<torch::Tensor> parameters_and_buffers(const torch::nn::Module& module) {
  std::vector<torch::Tensor> tensors = module.parameters();
  for (const torch::Tensor& buffer : module.buffers()) tensors.push_back(buffer);
  return tensors;
}

std::vector<torch::Tensor> unique_tensors(const std::vector<torch::Tensor>& tensors) {
  std::unordered_set<const void*> seen;
  std::vector<torch::Tensor> unique;
  for (const torch::Tensor& tensor : tensors) {
    if (seen.insert(tensor.unsafeGetTensorImpl()).second) unique.push_back(tensor);
  }
  return unique;
}

std::vector<torch::Tensor> unique_parameters(const torch::nn::Module& module) {
  return unique_tensors(module.parameters());
}

std::optional<torch::TensorOptions> parameter_options(const torch::nn::Module& module) {
  if (const auto own = module.parameters(false); !own.empty()) return own[0].options();
  for (const auto& child : module.children()) {
    if (const auto options = parameter_options(*child)) return options;
  }
  return std::nullopt;
}

EvalScope::EvalScope(torch::nn::Module& module) : modes_{{&module, module.is_training()}} {
  for (const auto& part : module.modules(false))
    modes_.emplace_back(part.get(), part->is_training());
  module.eval();
}

EvalScope::~EvalScope() {
  for (const auto& [module, training] : modes_) {
    if (module->is_training() != training) module->train(training);
  }
}

FreezeScope::FreezeScope(const std::vector<torch::Tensor>& parameters) {
  for (const torch::Tensor& parameter : parameters) {
    if (parameter.requires_grad()) frozen_.push_back(parameter.set_requires_grad(false));
  }
}

FreezeScope::~FreezeScope() {
  for (const torch::Tensor& parameter : frozen_) parameter.set_requires_grad(true);
}

}  // namespace wick
