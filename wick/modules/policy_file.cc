#include <wick/modules/policy_file.h>

#include <wick/core/safetensors.h>
#include <wick/modules/detail/architecture.h>

namespace wick {

void save_policy(const std::filesystem::path& path, Policy& policy, const EnvSpec& spec) {
  Safetensors file{state_dict(policy),
                   {{"format", "pt"},
                    {"wick.kind", "policy"},
                    {"wick.version", "1"},
                    {"wick.specs", detail::describe_specs(spec)},
                    {"wick.architecture", detail::describe_policy(policy)}}};
  for (const auto& weight : policy.named_parameters()) {
    TORCH_CHECK_VALUE(
        weight.value().cpu().isfinite().all().item<bool>(), "The policy's \"", weight.key(),
        "\" is not finite after the last update, so it was not saved. Try a lower learning rate.");
  }
  save_safetensors(path, file);
}

}  // namespace wick
