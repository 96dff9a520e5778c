#include <wick/modules/policy_file.h>

#include <wick/core/detail/file_format.h>
#include <wick/core/safetensors.h>
#include <wick/graph/detail/compiler.h>
#include <wick/modules/detail/architecture.h>

namespace wick {
namespace {

/// Runs `read`, and names the file in its errors.
template <class Read>
auto reading_file(const std::filesystem::path& path, Read read) {
  try {
    return read();
  } catch (const c10::ValueError& error) {
    TORCH_CHECK_VALUE(false, path.string(), ": ", error.msg());
  }
}

}  // namespace

void save_policy(const std::filesystem::path& path, Policy& policy, const EnvSpec& spec) {
  for (const auto& weight : policy.named_parameters()) {
    TORCH_CHECK_VALUE(weight.value().isfinite().all().item<bool>(), "The policy's \"", weight.key(),
                      "\" is not finite, so it was not saved. Try a lower learning rate.");
  }
  const std::string specs = detail::describe_specs(spec),
                    architecture = detail::describe_policy(policy);
  NamedTensors tensors = state_dict(policy);
  // The descriptions show neither of these for every policy.
  const bool has_units = tensors.contains("locked") || tensors.contains("units.radius");
  const int version = std::max({detail::oldest_version_of(specs),
                                detail::oldest_version_of(architecture), has_units ? 2 : 1});
  Safetensors file{std::move(tensors),
                   detail::FileFormat{detail::kPolicyFormat.kind, version}.metadata()};
  file.metadata["wick.specs"] = specs;
  file.metadata["wick.architecture"] = architecture;
  save_safetensors(path, file);
}

std::shared_ptr<Policy> Policy::load(const std::filesystem::path& path, const Device& device) {
  Safetensors file = detail::kPolicyFormat.load(path);
  int64_t numbers = 0;
  for (const auto& [name, tensor] : file.tensors) numbers += tensor.numel();
  return reading_file(path, [&] {
    const DeviceScope scope(device);
    std::shared_ptr<Policy> policy =
        detail::rebuild_policy(file.metadata["wick.architecture"], numbers);
    load_state_dict(*policy, file.tensors);
    policy->eval();
    policy->plans_ = std::make_shared<detail::graph::CompilerPool>(*policy);
    return policy;
  });
}

EnvSpec load_policy_spec(const std::filesystem::path& path) {
  Safetensors file = detail::kPolicyFormat.load(path);
  return reading_file(path, [&] { return detail::rebuild_specs(file.metadata["wick.specs"]); });
}

void load_weights(torch::nn::Module& module, const std::filesystem::path& path) {
  Safetensors file = load_safetensors(path);
  if (file.metadata.contains("wick.kind")) file = detail::kPolicyFormat.load(path);
  State state;
  expose_module(module, state);
  reading_file(path, [&] { state.load(file.tensors); });
}

}  // namespace wick
