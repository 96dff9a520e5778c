#pragma once
// A run's checkpoint, for any number of ranks. Every rank makes each of these calls.
#include <wick/core/safetensors.h>

namespace wick::detail {

/// Rank 0's state goes in the main file. That is replaced last, and names the other ranks' files.
void save_own_checkpoint(const std::filesystem::path& folder, Safetensors contents);
/// This rank's state.
Safetensors load_own_checkpoint(const std::filesystem::path& folder);
/// Throws unless the run that wrote this main file had as many ranks as there are now.
void check_same_ranks(const Safetensors& main);

}  // namespace wick::detail
