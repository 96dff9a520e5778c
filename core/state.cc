#include <wick/core/state.h>

#include <torch/utils.h>

namespace wick {

namespace {

/// The first few names, of those that share the most levels with `wanted`.
std::string names_beside(const NamedTensors& tensors, std::string wanted) {
  constexpr size_t kShown = 24;
  std::vector<std::string> names;
  while (true) {
    const size_t dot = tensors.size() > kShown ? wanted.rfind('.') : std::string::npos;
    wanted.resize(dot == std::string::npos ? 0 : dot);
    for (const auto& [name, tensor] : tensors) {
      if (name.starts_with(wanted) && names.size() < kShown) names.push_back(name);
    }
    if (!names.empty() || wanted.empty()) break;
  }
  return c10::str("[", c10::Join(", ", names), "]",
                  names.size() < tensors.size()
                      ? c10::str(" and ", tensors.size() - names.size(), " more")
                      : "");
}

NamedTensors tensors_under(const std::string& prefix, const NamedTensors& tensors) {
  NamedTensors found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

}  // namespace

std::string State::full_name(const std::string& name) const {
  if (prefix_.empty() || name.empty()) return prefix_ + name;
  return prefix_ + "." + name;
}

void State::add(const std::string& name, const torch::Tensor& tensor) {
  TORCH_CHECK_VALUE(tensor.defined(), "The state \"", full_name(name),
                    "\" is an undefined tensor.");
  TORCH_CHECK_VALUE(variables_.emplace(full_name(name), Variable{tensor, false}).second,
                    "The state \"", full_name(name), "\" is exposed twice. Rename one.");
}

void State::add(const std::string& name, Stateful& part) {
  const std::string outer = std::exchange(prefix_, full_name(name));
  part.expose(*this);
  prefix_ = outer;
}

void State::add_memory(const std::string& name, void* data, c10::IntArrayRef sizes,
                       torch::Dtype dtype) {
  add(name, data ? torch::from_blob(data, sizes, dtype) : torch::empty(sizes, dtype));
  variables_.at(full_name(name)).borrowed = true;
}

void State::add_custom(const std::string& name, Custom custom) {
  const std::string full = full_name(name);
  const bool is_new = customs_.emplace(full.empty() ? full : full + ".", std::move(custom)).second;
  TORCH_CHECK_VALUE(is_new, "The state \"", full, "\" is exposed twice. Rename one.");
}

void State::add_check(std::function<void(const NamedTensors&)> check) {
  checks_.emplace(prefix_.empty() ? prefix_ : prefix_ + ".", std::move(check));
}

void State::mark_optional(const std::string& name) {
  for (auto& [own, variable] : variables_) {
    if (own == name || own.starts_with(name + ".")) variable.optional = true;
  }
}

void State::erase(const std::string& name) {
  const auto is_under = [prefix = full_name(name) + "."](const auto& entry) {
    return entry.first.starts_with(prefix);
  };
  std::erase_if(variables_, is_under);
  std::erase_if(customs_, is_under);
  std::erase_if(checks_, is_under);
}

NamedTensors State::tensors() const {
  NamedTensors tensors;
  for (const auto& [name, variable] : variables_) {
    tensors[name] = variable.borrowed ? variable.view.clone() : variable.view.detach();
  }
  for (const auto& [prefix, custom] : customs_) {
    for (const auto& [name, tensor] : custom.save())
      tensors[name.empty() ? prefix.substr(0, prefix.size() - 1) : prefix + name] = tensor;
  }
  return tensors;
}

void State::load(const NamedTensors& source) const {
  for (const auto& [name, variable] : variables_) {
    const auto found = source.find(name);
    if (found == source.end() && variable.optional) continue;
    TORCH_CHECK_VALUE(found != source.end(), "The saved state has no \"", name, "\", only ",
                      names_beside(source, name),
                      ". It was saved from something built differently.");
    const torch::Tensor &saved = found->second, &own = variable.view;
    TORCH_CHECK_VALUE(saved.sizes() == own.sizes(), "\"", name, "\" has shape ", saved.sizes(),
                      " in the saved state, but ", own.sizes(), " is needed here.");
    TORCH_CHECK_VALUE(
        saved.dtype() == own.dtype() || (saved.is_floating_point() && own.is_floating_point()),
        "\"", name, "\" is ", saved.dtype(), " in the saved state, but ", own.dtype(),
        " is needed here.");
  }
  std::map<std::string, NamedTensors> custom_sources;
  for (const auto& entry : source) {
    const std::string& name = entry.first;
    if (variables_.contains(name)) continue;
    const auto owner = std::find_if(customs_.rbegin(), customs_.rend(), [&](const auto& custom) {
      return (name + ".").starts_with(custom.first);
    });
    TORCH_CHECK_VALUE(
        owner != customs_.rend(), "The saved state has \"", name,
        "\", which has no place here. It was saved from something built differently.");
    custom_sources[owner->first][name.substr(std::min(owner->first.size(), name.size()))] =
        entry.second;
  }
  std::vector<std::function<void()>> commits;
  commits.reserve(customs_.size());
  for (const auto& [prefix, custom] : customs_) {
    commits.push_back(custom.prepare(custom_sources[prefix]));
  }

  for (const auto& [prefix, check] : checks_) check(tensors_under(prefix, source));

  const torch::NoGradGuard no_grad;
  for (const auto& [name, variable] : variables_) {
    if (source.contains(name)) variable.view.copy_(source.at(name));
  }
  for (const auto& commit : commits) commit();
}

NamedTensors state_dict(Stateful& object) {
  State state;
  object.expose(state);
  return state.tensors();
}

void load_state_dict(Stateful& object, const NamedTensors& source) {
  State state;
  object.expose(state);
  state.load(source);
}

}  // namespace wick
