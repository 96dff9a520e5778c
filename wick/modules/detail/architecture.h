#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <string>

// Specs and architectures as the JSON that a policy file carries.
namespace wick::detail {

std::string describe_specs(const EnvSpec& spec);
/// A module that is not built in is described only by its name.
std::string describe_policy(const Policy& policy);

}  // namespace wick::detail
