#pragma once
#include <wick/core/state.h>

#include <filesystem>

namespace wick::detail {

/// Throws if this build cannot write such a file.
void check_writes_npz();
/// Writes tensors as numpy.savez_compressed does. The file appears whole or not at all.
void save_npz(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace wick::detail
