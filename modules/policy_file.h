#pragma once
#include <wick/envs/env.h>
#include <wick/modules/policy.h>

#include <filesystem>

// Policies and weights in .safetensors files. The format is in docs/reference/files.md.
namespace wick {

/// Writes a policy's weights and input statistics, named as PyTorch would, with the specs and a
/// description of its architecture. `Policy::load` reads it.
void save_policy(const std::filesystem::path& path, Policy& policy, const EnvSpec& spec);

/// The specs of the environment that a saved policy was made for.
EnvSpec load_policy_spec(const std::filesystem::path& path);

/// Copies a file's tensors into a module: a saved policy's, or a PyTorch state dict written by the
/// `safetensors` package, in any floating type. Names and shapes must all match, or nothing
/// changes.
void load_weights(torch::nn::Module& module, const std::filesystem::path& path);

}  // namespace wick
