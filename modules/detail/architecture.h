#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <string>

// Specs and architectures as the JSON that a policy file carries.
namespace wick::detail {

std::string describe_specs(const EnvSpec& spec);
/// A module that has no registration is described only by its name.
std::string describe_policy(const Policy& policy);

/// The oldest version of the policy file whose readers understand all of either description.
int oldest_version_of(const std::string& description);
/// Whether such a description has a module that is not built in.
bool has_custom_parts(const std::string& description);
/// Whether it has one that was not registered either, so that it cannot be built.
bool has_unregistered_parts(const std::string& description);
/// Whether two policies are of one type, and have the same kinds of stage in the same order.
bool has_same_outline(const std::string& saved, const std::string& own);
/// Throws at the first difference that would give saved weights another meaning.
void check_same_architecture(const std::string& saved, const std::string& own);
EnvSpec rebuild_specs(const std::string& description);
/// The policy, with weights yet to be loaded, on the default device. It is an error for it to need
/// more than `numbers` of them, so a description cannot ask for more memory than its file holds.
std::shared_ptr<Policy> rebuild_policy(const std::string& description, int64_t numbers);

}  // namespace wick::detail
