#include <wick/modules/policy_file.h>

#include <wick/core/detail/file_format.h>
#include <wick/modules/detail/architecture.h>

namespace wick {

void save_policy(const std::filesystem::path& path, Policy& policy, const EnvSpec& spec) {
  Safetensors file{state_dict(policy), detail::kPolicyFormat.metadata()};
  file.metadata["wick.specs"] = detail::describe_specs(spec);
  file.metadata["wick.architecture"] = detail::describe_policy(policy);
  for (const auto& weight : policy.named_parameters()) {
    TORCH_CHECK_VALUE(
        weight.value().cpu().isfinite().all().item<bool>(), "The policy's \"", weight.key(),
        "\" is not finite after the last update, so it was not saved. Try a lower learning rate.");
  }
  save_safetensors(path, file);
}

}  // namespace wick
