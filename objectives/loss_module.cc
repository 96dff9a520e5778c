#include <wick/objectives/loss_module.h>

#include <wick/core/checks.h>
#include <wick/graph/detail/compiler.h>
#include <wick/modules/detail/fused_mlp.h>
#include <wick/objectives/detail/loss_terms.h>
#include <wick/objectives/detail/target.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace wick {
namespace {

bool has_fused_mlp(const torch::nn::Module& module) {
  if (const auto* mlp = dynamic_cast<const MLP*>(&module)) return detail::is_fusable(*mlp);
  return std::ranges::any_of(module.children(),
                             [](const auto& child) { return has_fused_mlp(*child); });
}

/// A copy that lives as long as the program, so that a GearReport can be kept.
std::string_view lasting(std::string_view text) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> texts;
  const std::scoped_lock lock(mutex);
  const auto found = texts.find(text);
  return found == texts.end() ? *texts.emplace(text).first : *found;
}

/// The losses below `loss`, in containers too, but not those that they hold in turn.
std::vector<LossModule*> inner_losses(const LossModule& loss) {
  const auto is_loss = [](const Module& module) {
    return dynamic_cast<const LossModule*>(&module) != nullptr;
  };
  std::vector<LossModule*> inner;
  for (const auto& module : find_modules(loss, is_loss))
    inner.push_back(static_cast<LossModule*>(module.get()));
  return inner;
}

/// Joins the group of that name and period, if there is one. Names must differ.
void add_group(std::vector<ParameterGroup>& groups, ParameterGroup group) {
  const auto same = std::ranges::find(groups, group.name, &ParameterGroup::name);
  if (same == groups.end()) {
    groups.push_back(std::move(group));
  } else if (same->period == group.period) {
    std::ranges::copy(group.parameters, std::back_inserter(same->parameters));
  } else {
    group.name += c10::str("_every_", group.period);
    add_group(groups, std::move(group));
  }
}

}  // namespace

LossModule::LossModule() : compiler_(std::make_unique<detail::graph::Compiler>(*this)) {}
LossModule::~LossModule() = default;

TensorDict LossModule::backward(const TensorDict& batch) {
  TORCH_CHECK_VALUE(batch.numel() > 0, "The batch has no steps: its size is ", batch.batch_size(),
                    ".");
  if (streams_.empty()) {
    list_streams(streams_);
    stream_owners_ = modules(false);
  }
  TensorDict terms =
      compiler_->call({.batch = batch,
                       .function = [this](const TensorDict& steps) { return forward(steps); },
                       .streams = streams_,
                       .objective = total_loss},
                      [&] { return backward_by_autograd(batch); });
  if (compiler_->refusal().empty()) {
    const std::string shortfall = compiler_->shortfall();
    const char* const at_best = detail::graph::device_of(batch).is_cpu()
                                    ? "every operator has a kernel"
                                    : "it is replayed as a CUDA graph";
    last_gear_ = {Gear::kDirect, shortfall.empty() ? at_best : lasting(shortfall)};
  }
  return terms;
}

void LossModule::list_streams(std::vector<Rng*>& streams) {
  if (std::ranges::count(streams, &rng_) == 0) streams.push_back(&rng_);
  for (LossModule* inner : inner_losses(*this)) inner->list_streams(streams);
}

std::vector<std::string> LossModule::operators_without_kernel() const {
  const auto names = compiler_->operators_without_kernel();
  return {names.begin(), names.end()};
}

TensorDict LossModule::backward_by_autograd(const TensorDict& batch) {
  last_gear_ = {has_fused_mlp(*this) ? Gear::kFused : Gear::kReference,
                lasting(compiler_->refusal())};
  check_batch_device(batch);
  const torch::AutoGradMode with_grad(true);
  const TensorDict terms = forward(batch);
  const torch::Tensor total = total_loss(terms);
  TORCH_CHECK_VALUE(
      total.requires_grad() || trainable_parameters().empty(), "No term of ", name(),
      " depends on a parameter. Look for a detach() or a NoGradGuard in its forward.");
  if (total.requires_grad()) total.backward();
  return terms.detach();
}

void LossModule::after_update(const TensorDict& terms) {
  const torch::NoGradGuard no_grad;
  c10::SmallVector<const LossModule*, 4> finished;
  finish_update(terms, finished);
}

// A loss that two others hold is still updated once.
void LossModule::finish_update(const TensorDict& terms,
                               c10::SmallVector<const LossModule*, 4>& finished) {
  if (std::ranges::count(finished, this) > 0) return;
  finished.push_back(this);
  ++updates_;
  for (const detail::Target& target : targets_) {
    if (updates_ % target.rule().period == 0) target.move_towards_online(target.rule().tau);
  }
  if (!noisy_layers_) {
    noisy_layers_ = find_modules(*this, &Module::has_weight_noise);
    inner_losses_ = inner_losses(*this);
  }
  for (LossModule* inner : inner_losses_) inner->finish_update(terms, finished);
  for (const auto& layer : *noisy_layers_) {
    if (layer->is_training()) layer->resample_weight_noise(rng_);
  }
  adapt(terms);
}

void LossModule::sync_targets() {
  for (const detail::Target& target : targets_) target.move_towards_online(1);
  for (LossModule* inner : inner_losses(*this)) inner->sync_targets();
}

void LossModule::seed(uint64_t seed) {
  rng_ = Rng(seed, "loss");
  for (LossModule* inner : inner_losses(*this)) inner->seed(seed = derive_seed(seed, "inner"));
}

void LossModule::train(bool on) {
  Module::train(on);
  for (const detail::Target& target : targets_) target.module().eval();
}

std::shared_ptr<torch::nn::Module> LossModule::add_target(
    const std::shared_ptr<torch::nn::Module>& network, std::shared_ptr<torch::nn::Module> copy,
    const TargetRule& rule, std::string name) {
  TORCH_CHECK_VALUE(network, "register_target was given a null network.");
  for (const auto& child : named_children()) {
    if (name.empty() && child.value() == network) name = "target_" + child.key();
  }
  if (name.empty()) name = "target" + std::to_string(targets_.size());
  if (!copy) copy = detail::Target::clone_of(network);
  targets_.emplace_back(*network, copy, rule);
  return register_module(std::move(name), std::move(copy));
}

std::vector<torch::Tensor> LossModule::trainable_parameters() const {
  std::vector<torch::Tensor> all = unique_parameters(*this);
  std::erase_if(all, [](const torch::Tensor& parameter) { return !parameter.requires_grad(); });
  return all;
}

std::vector<ParameterGroup> LossModule::parameter_groups() const {
  std::vector<ParameterGroup> groups;
  std::vector<torch::Tensor> rest = trainable_parameters();
  for (const LossModule* inner : inner_losses(*this)) {
    for (ParameterGroup& group : inner->parameter_groups()) {
      if (group.name == "all") continue;
      // A weight that two losses share stays with the first.
      std::erase_if(group.parameters, [&](const torch::Tensor& wanted) {
        return std::erase_if(
                   rest, [&](const torch::Tensor& other) { return other.is_same(wanted); }) == 0;
      });
      if (!group.parameters.empty()) add_group(groups, std::move(group));
    }
  }
  if (groups.empty() || !rest.empty()) groups.push_back({"all", std::move(rest)});
  return groups;
}

std::vector<std::string> LossModule::coefficient_names() const {
  std::vector<std::string> names;
  names.reserve(coefficients_.size());
  for (const auto& [name, value] : coefficients_) names.push_back(name);
  for (const LossModule* inner : inner_losses(*this)) {
    for (const std::string& name : inner->coefficient_names()) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

const torch::Tensor& LossModule::coefficient(std::string_view name) const {
  const auto found =
      std::ranges::find(coefficients_, name, [](const auto& c) -> auto& { return c.first; });
  if (found == coefficients_.end()) {
    for (const LossModule* inner : inner_losses(*this)) {
      if (std::ranges::count(inner->coefficient_names(), name) > 0) return inner->coefficient(name);
    }
  }
  TORCH_CHECK_VALUE(found != coefficients_.end(), "The loss has no coefficient \"", name,
                    "\", only [", c10::Join(", ", coefficient_names()), "].");
  return found->second;
}

void LossModule::set_coefficient(std::string_view name, double value) {
  coefficient(name).fill_(value);
  for (LossModule* inner : inner_losses(*this)) {
    if (std::ranges::count(inner->coefficient_names(), name) > 0)
      inner->set_coefficient(name, value);
  }
}

bool LossModule::squares_td_error() const {
  return std::ranges::any_of(inner_losses(*this), &LossModule::squares_td_error);
}

void LossModule::expose(State& state) {
  Module::expose(state);
  state.add("rng", rng_);
  state.add("updates", updates_);
}

torch::Tensor LossModule::register_parameter(std::string name, torch::Tensor tensor,
                                             bool requires_grad) {
  torch::Tensor registered =
      Module::register_parameter(std::move(name), std::move(tensor), requires_grad);
  place_coefficients();
  return registered;
}

torch::Tensor LossModule::register_coefficient(const std::string& name, double value) {
  return register_coefficient(name, torch::full({}, value, torch::kDouble));
}

torch::Tensor LossModule::register_coefficient(const std::string& name,
                                               const torch::Tensor& values) {
  const auto options =
      parameter_options(*this).value_or(torch::dtype(torch::kFloat).device(torch::kCPU));
  coefficients_.emplace_back(name, register_buffer(name, values.detach().to(options, false, true)));
  return coefficients_.back().second;
}

void LossModule::place_coefficients() {
  const auto options = parameter_options(*this);
  if (!options) return;
  for (const auto& [name, value] : coefficients_) value.set_data(value.to(*options));
}

torch::Tensor LossModule::noise(const TensorDict& batch, const char* name,
                                const torch::Tensor& like) {
  const Key key = Key("noise") / name;
  const torch::Tensor* given = batch.find(key);
  if (!given) return normal_like(like, rng_);
  TORCH_CHECK_VALUE(given->sizes() == like.sizes(), "Key \"", key, "\": expected shape ",
                    like.sizes(), ", found ", given->sizes(), ".");
  return given->detach();
}

void LossModule::check_batch_device(const TensorDict& batch) const {
  if (const auto weights = parameter_options(*this)) check_device(batch, weights->device());
}

std::vector<ParameterGroup> groups_by_child(const LossModule& loss,
                                            const std::vector<ParameterGroup>& first) {
  std::vector<ParameterGroup> groups = first;
  for (const auto& child : loss.named_children())
    groups.push_back({child.key(), child.value()->parameters()});
  for (const auto& own : loss.named_parameters(false)) groups.push_back({own.key(), {own.value()}});

  std::set<const void*> taken;
  for (ParameterGroup& group : groups) {
    std::erase_if(group.parameters, [&](const torch::Tensor& parameter) {
      return !parameter.requires_grad() || !taken.insert(parameter.unsafeGetTensorImpl()).second;
    });
  }
  std::erase_if(groups, [](const ParameterGroup& group) { return group.parameters.empty(); });
  return groups;
}

torch::Tensor total_loss(const TensorDict& terms) {
  torch::Tensor total;
  for (const auto& [key, term] : terms) {
    if (!detail::is_loss_term(key)) continue;
    TORCH_CHECK_VALUE(term.numel() == 1, "The term \"", key, "\" has shape ", term.sizes(),
                      ". Reduce it to one number before taking its gradient.");
    total = total.defined() ? total + term : term;
  }
  TORCH_CHECK_VALUE(total.defined(), "The loss returned ", terms.keys(),
                    ", and no key among them starts with \"loss\".");
  return total;
}

}  // namespace wick
