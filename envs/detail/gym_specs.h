#pragma once
// Specs from the JSON in which wick_bridge describes spaces.
#include <wick/envs/env.h>

#include <nlohmann/json.hpp>

namespace wick::detail {

Key gym_key(const nlohmann::json& entry);
EnvSpec gym_env_spec(const nlohmann::json& env);

}  // namespace wick::detail
